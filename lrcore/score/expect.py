"""The format of rows to score, given what the model was trained on."""

from collections.abc import Sequence

from lrcore.core.errors import InputError
from lrcore.core.labels import listed, match_labels
from lrcore.core.notes import note
from lrcore.io.formats import csv, pairs, svmlight
from lrcore.io.formats.base import Reader, Request
from lrcore.io.formats.choose import Inputs, evident_format
from lrcore.io.formats.lines import sample_lines
from lrcore.io.source import Source
from lrcore.model.model import Model

__all__ = ["check_coverage", "check_reading", "detect_for"]


def detect_for(model: Model, source: Source, request: Request) -> str:
    """Return the format of a source that does not declare one. Labels are never guessed at."""
    if evident := evident_format(source, request):
        return evident
    sample = sample_lines(source)
    if not model.from_text:
        if svmlight.fits(sample):
            return "svmlight"
        if pairs.fits(sample, labelled=True) or pairs.fits(sample, labelled=False):
            labelled = request.labelled or _labelled_share(model, sample) > 0.5
            # A lone word fits as a label without features, but it may as well be a text.
            if pairs.fits(sample, labelled) or model.features is None:
                return "pairs"
    return "csv" if request.labelled and csv.fits(source, sample) else "text"


def check_reading(model: Model, source: Source, reader: Reader) -> None:
    """Speak up if lines are about to be scored as something that they do not look like."""
    if reader.format not in ("text", "pairs") or not (sample := sample_lines(source)):
        return
    share = _labelled_share(model, sample)
    if reader.labelled:
        if share < 0.5:
            _warn(
                source,
                f"few lines start with one of the model's labels ({listed(model.classes, 4)}); "
                "if they have no labels, leave out --labelled",
            )
    elif share >= 0.9:
        advice = (
            "the lines start with the model's labels; if that is what they are, add --labelled "
            "to predict, or take them off to filter"
        )
        if reader.format == "pairs" and not pairs.fits(sample, labelled=False):
            raise InputError(advice, source.name)
        _warn(source, advice)
    elif reader.format == "text" and csv.has_known_header(source):
        _warn(source, "each line is scored as one text; if this is a table, add --format csv")
    if reader.format == "text" and len(sample) >= 3 and _is_features(sample, reader.labelled):
        _warn(source, "the lines are scored as raw text, but look like features; see --format")


def check_coverage(inputs: Inputs, n_scored: int, n_informed: int) -> None:
    """Speak up if, of more than a few rows, none had a feature that the model knows."""
    if n_scored >= 10 and not n_informed:
        note(
            f"{', '.join(inputs.all_paths[:3])}: no row has a feature that the model knows, so "
            "all have the same score; check the model, --format and --text",
            is_warning=True,
        )


def _is_features(sample: Sequence[bytes], labelled: bool) -> bool:
    first = sample[:20]  # every word is looked at, and this is asked of each shard
    has_words = any(len(line.split()) > 1 for line in first)
    return has_words and (svmlight.fits(first) or pairs.fits(first, labelled))


def _labelled_share(model: Model, sample: Sequence[bytes]) -> float:
    first_words, first_cells = (
        [line.split(separator, 1)[0][:200].decode(errors="replace") for line in sample]
        for separator in (None, b"\t")
    )
    known = [match_labels(starts, model.classes) >= 0 for starts in (first_words, first_cells)]
    return float((known[0] | known[1]).mean()) if sample else 0.0


def _warn(source: Source, message: str) -> None:
    note(f"{source.name}: {message}", is_warning=True)
