"""The report's sections on classes, features and mistakes. None grows with the data."""

from collections.abc import Sequence

from lrcore.core.table import Table
from lrcore.core.types import Label
from lrcore.evaluate.report.findings import Mistake, strongest_features, word_shares
from lrcore.evaluate.report.markup import Markup, join, name_tag, table, tag
from lrcore.evaluate.scores import Metrics
from lrcore.model.model import Model
from lrcore.schema.schema import Schema

__all__ = ["class_tables", "feature_lists", "mistake_cards", "named_table"]

_TABLE_CLASSES, _PAIRS, _MATRIX_CLASSES = 20, 20, 12
_FEATURES, _SHARES = 15, 6
_HEADER_LENGTH, _TEXT_LENGTH = 80, 1200


def class_tables(metrics: Metrics) -> Markup:
    """Show each class and the confusion matrix; of many, the worst and the most confused."""
    task, confusions = metrics.tally.task, metrics.tally.confusions
    codes = [1, 0] if task.is_binary else metrics.worst(_TABLE_CLASSES)
    own, is_cut = list(metrics.per_class.values()), len(task.classes) > _TABLE_CLASSES
    parts = [named_table(metrics.class_table(codes, task.nouns[0]))]
    if not is_cut:
        return join(parts if task.is_multi_label else [*parts, _matrix(metrics, codes)])
    heading = f"The {len(codes)} of {len(own):,} with the lowest F1"
    parts = [tag("div.named", tag("h3", heading), *parts)]
    if pairs := confusions.commonest(_PAIRS):
        rows = [
            [
                name_tag(task.classes[truth]),
                name_tag(task.classes[said]),
                f"{count:,} of {own[truth].rows:,}",
            ]
            for truth, said, count in pairs
        ]
        pair_table = table(["True class", "Predicted as", "Rows"], rows)
        involved = [*dict.fromkeys(code for *pair, _ in pairs for code in pair)]
        matrix = _matrix(metrics, involved[:_MATRIX_CLASSES])
        parts.append(tag("div.named.pairs", tag("h3", "The most confused pairs"), pair_table))
        parts.append(tag("div.whole", tag("h3", "The classes of the first pairs"), matrix))
    return join([*parts, tag("p.whole", "metrics.json has the figures of all of them.")])


def named_table(found: Table) -> Markup:
    """Show a table whose first column has labels."""
    header = [title[0].upper() + title[1:] for title in found.header]
    return table(header, [[name_tag(name), *cells] for name, *cells in found.rows])


def _matrix(metrics: Metrics, codes: list[int]) -> Markup:
    labels = [metrics.classes[code] for code in codes]
    counts, totals = metrics.tally.confusions.among(codes).tolist(), metrics.tally.by_class[1]
    rows = [
        [name_tag(label), *(_heat(n, totals[code], j == i) for j, n in enumerate(counts[i]))]
        for i, (code, label) in enumerate(zip(codes, labels, strict=True))
    ]
    is_wide = sum(len(str(label)) for label in labels) > _HEADER_LENGTH
    header = ["True ↓ predicted →", *map(name_tag, labels)]
    return tag("div.heat.wide" if is_wide else "div.heat", table(header, rows))


def _heat(count: int, rows: int, is_right: bool) -> Markup:
    strength = f"--strength:{(count / max(rows, 1)) ** 0.5:.2f}"
    return tag("span.right" if is_right else "span.wrong", f"{count:,}", style=strength)


def feature_lists(models: Sequence[Model], labels: Sequence[Label]) -> Markup:
    """Show the features that speak most for each of the labels that the models know."""
    task = models[0].task
    labels = task.sides[::-1] if task.width < len(task.sides) else labels
    lists = {
        label: strongest_features(models, task.sides.index(label), _FEATURES)
        for label in labels
        if label in task.sides
    }
    scale = max((found[0].weight for found in lists.values() if found), default=1.0)
    hint = "{:+.3g} to {:+.3g} over the folds" if len(models) > 1 else ""
    panels = []
    for label, found in lists.items():
        bars = [_bar(name, mean, scale, "right", hint.format(*ends)) for name, mean, *ends in found]
        heading = tag("h3", "For ", name_tag(label))
        panels.append(tag("div", heading, *bars or [tag("p", "No feature speaks for it.")]))
    return join(panels)


def mistake_cards(mistakes: Sequence[Mistake], schema: Schema) -> Markup:
    cards = [_mistake(mistake, schema) for mistake in mistakes]
    return join(cards or [tag("p", "No row of the model's classes was predicted wrongly.")])


def _mistake(mistake: Mistake, schema: Schema) -> Markup:
    truth = join(map(name_tag, mistake.truth[:8]), ", ") or "nothing"
    remark = f"probability {mistake.probability:.4f}"
    remark = remark if mistake.error is None else f"error {mistake.error:+.4g}"
    heading = tag(
        "h3",
        tag(
            "span.tag.wrong", "missed " if mistake.missed else "predicted ", name_tag(mistake.label)
        ),
        tag("span.tag.right", "labelled ", truth),
        tag("small", f"{remark}, row {mistake.row + 1:,}"),
    )
    ranked = sorted(mistake.shares.items(), key=lambda item: -abs(item[1]))
    shown, rest = ranked[:_SHARES], ranked[_SHARES:]
    if rest:
        shown.append((f"({len(rest):,} more)", sum(share for _, share in rest)))
    shown.append(("(bias)", mistake.bias))
    scale = max(abs(share) for _, share in shown)
    bars = (_bar(name, share, scale, _side(share, mistake)) for name, share in shown)
    return tag("article", tag("div", heading, _marked_text(mistake, schema)), tag("div", *bars))


def _marked_text(mistake: Mistake, schema: Schema) -> Markup:
    if mistake.text is None:
        return Markup()
    words = word_shares(mistake.text[:_TEXT_LENGTH], mistake.shares, schema)
    scale = max((abs(share) for _, share in words), default=0.0) or 1.0
    marks = (
        tag(
            f"mark.{_side(share, mistake)}",
            word,
            title=f"{share:+.3f}",
            style=f"--strength:{abs(share) / scale:.2f}",
        )
        if word != " "
        else word
        for word, share in words
    )
    cut = "…" if len(mistake.text) > _TEXT_LENGTH else ""
    return tag("blockquote", join(marks), cut, dir="auto")


def _side(share: float, mistake: Mistake) -> str:
    return "wrong" if share * (mistake.error or 1) > 0 else "right"


def _bar(name: str, value: float, scale: float, side: str, hint: str = "") -> Markup:
    fill = tag(f"i.{side}", style=f"width:{abs(value) / (scale or 1.0):.0%}")
    number = tag("data", f"{value:+#.3g}")
    return tag("div.bar", name_tag(name), tag("span", fill), number, title=hint)
