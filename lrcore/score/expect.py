"""The format of rows to score, given what the model was trained on."""

import re
from collections.abc import Sequence

import numpy as np

from lrcore.core.errors import InputError
from lrcore.core.notes import note
from lrcore.core.values import is_number
from lrcore.core.wording import listed
from lrcore.formats import csv, pairs, svmlight
from lrcore.formats.base import Request
from lrcore.formats.choose import Inputs, evident_format
from lrcore.formats.columns import count_words, name_test
from lrcore.formats.lines import sample_lines
from lrcore.formats.source import Source
from lrcore.model.model import Model
from lrcore.score.blocks import RowCounts
from lrcore.targets.checks import COLOUR_CODE
from lrcore.targets.names import match_labels

__all__ = ["check_coverage", "detect_for"]

# Fewer lines may all look like something else by chance, as "good film" starts with a label.
_ENOUGH_LINES = 5


def detect_for(model: Model | None, source: Source, request: Request) -> str:
    """Return the format of a source that does not declare one, unless that is in doubt."""
    if evident := evident_format(source, request):
        return evident
    if model is None:
        return "csv" if csv.has_known_header(source) else "text"
    sample = sample_lines(source)
    name = _format_of(model, source, request, sample)
    if name in ("text", "pairs") and sample:
        if request.labelled:
            _require_labels(model, source, sample, name)
        else:
            _require_no_labels(model, source, sample, name)
    if name == "text" and sample and not request.labelled:
        _require_no_header(model, source, sample)
    if name == "text" and _is_features(sample, request.labelled):
        raise InputError(
            "the lines look like features, but would be scored as raw text; say which they are "
            "with --format text, --format pairs or --format svmlight",
            source.name,
        )
    return name


def _format_of(model: Model, source: Source, request: Request, sample: Sequence[bytes]) -> str:
    if not model.schema.from_text:
        if svmlight.fits(sample):
            return "svmlight"
        if pairs.fits(sample, labelled=True) or pairs.fits(sample, labelled=False):
            labelled = request.labelled or _labelled_share(model, sample) > 0.5
            # A lone word fits as a label without features, but it may as well be a text.
            if pairs.fits(sample, labelled) or model.schema.features is None:
                return "pairs"
    is_table = csv.fits(source, sample) if request.labelled else csv.has_known_header(source)
    return "csv" if is_table else "text"


def _require_labels(model: Model, source: Source, sample: Sequence[bytes], name: str) -> None:
    """A few labels that the model lacks are labels still, but many are the texts' first words."""
    n_kinds = len(set(_starts(sample, None)))
    if n_kinds > max(3, len(sample) // 4) and _labelled_share(model, sample) < 0.5:
        known = f"one of the model's labels ({listed(model.classes, 4)})"
        raise InputError(
            f"few lines start with {'a number' if model.task.is_number else known}; leave "
            f"out --labelled, or add --format {name} if their first words are labels all the same",
            source.name,
        )


def _require_no_labels(model: Model, source: Source, sample: Sequence[bytes], name: str) -> None:
    may_have_labels = not model.has_marked_labels or b"\t" in sample[0]
    if not may_have_labels or _labelled_share(model, sample) < 0.75:
        return
    # One label that is a word may start a sentence, but not two, or one such as +1 or top_up.
    starts = set(_starts([line for line in sample if line.split()[1:]], None))
    is_prose = len(starts) < 2 and all(map(str.isalnum, starts)) and b"\t" not in sample[0]
    is_pairs = name == "pairs" and not pairs.fits(sample, labelled=False)
    if len(sample) >= _ENOUGH_LINES or is_pairs or not is_prose:
        labels = "numbers, as targets would" if model.task.is_number else "the model's labels"
        raise InputError(
            f"the lines start with {labels}; add --labelled to predict, or take them off "
            f"to filter, or add --format {name} if they are not labels",
            source.name,
        )
    note(f"{source.name}: each line is scored whole; if it starts with a label, add --labelled")


def _require_no_header(model: Model, source: Source, sample: Sequence[bytes]) -> None:
    """Refuse lines of text under the usual names of columns, or under the model's own."""
    cells = re.split(r"[\t;,|]", sample[0][:2000].decode(errors="replace"))
    is_usual, own = name_test(Request(labelled=True)), {text.name for text in model.schema.texts}
    has_own = any(cell.strip(' "') in own and not is_usual(cell) for cell in filter(None, cells))
    has_own &= all(count_words(cell) <= 3 or cell.strip(' "') in own for cell in cells)
    if (has_own or all(map(is_usual, cells))) and (cells[1:] or sample[1:]):
        raise InputError(
            "this line looks like a table's header; add --format csv if it is, and --format text "
            "if it is a text to score",
            source.name,
            1,
        )


def check_coverage(inputs: Inputs, counts: RowCounts) -> None:
    """Speak up if, of more than a few rows, none had a feature that the model knows."""
    if counts.rows - counts.skipped >= 10 and not counts.informed:
        note(
            f"{', '.join(inputs.all_paths[:3])}: no row has a feature that the model knows, so "
            "all have the same score; check the model, --format and --text",
            is_warning=True,
        )


def _is_features(sample: Sequence[bytes], labelled: bool) -> bool:
    """One word and one number, as in "room 12", is a text as well."""
    first = [b" ".join(line.split(None, 200)[:200]) for line in sample[:20]]
    if len(first) < _ENOUGH_LINES or not any(b" " in line for line in first):
        return False
    are_long = 2 * sum(line.count(b" ") >= 3 for line in first) > len(first)
    return svmlight.fits(first) or (are_long and pairs.fits(first, labelled))


def _starts(sample: Sequence[bytes], separator: bytes | None) -> list[str]:
    starts = (line.split(separator, 1)[0][:200].decode(errors="replace") for line in sample)
    return [COLOUR_CODE.sub("", start).removeprefix("__label__") for start in starts]


def _labelled_share(model: Model, sample: Sequence[bytes]) -> float:
    starts = [_starts(sample, None), _starts(sample, b"\t")]
    if model.task.is_multi_label:
        starts.append([cell.partition(",")[0] for cell in starts[1]])
    if model.task.is_number:
        known = np.array(list(map(is_number, starts[0])))
    else:
        known = np.any([match_labels(each, model.classes) >= 0 for each in starts], axis=0)
    return float(known.mean()) if sample else 0.0
