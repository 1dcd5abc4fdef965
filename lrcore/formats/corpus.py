"""The shards of a corpus: which files of a folder or a pattern hold rows."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from lrcore.core.errors import InputError
from lrcore.core.wording import listed
from lrcore.storage.compression import codec
from lrcore.storage.inputs import Input
from lrcore.storage.place import Place, Stored

__all__ = ["CLUTTER", "Corpus", "find_shards", "is_hidden", "partition_of", "refuse_splits"]

CLUTTER = ("thumbs.db", "desktop.ini", "__macosx")
_PAPERS = re.compile(r"(readme|licen[cs]e|notice|manifest)(\.\w+)?|[^/]*\.(md|py|ya?ml)", re.I)
_SPLIT = re.compile(
    r"(?:^|[/_.=-])(train(?:ing)?|test(?:ing)?|val(?:id|idation)?|dev|eval)\d*(?:$|[/_.-])", re.I
)
# The log of such a table says which files count. The others hold rows that were changed or deleted.
_LOGGED = {
    "a Delta": re.compile(r"(^|/)_delta_log/"),
    "a Hudi": re.compile(r"(^|/)\.hoodie/"),
    "an Iceberg": re.compile(r"(^|/)metadata/[^/]*\.metadata\.json$"),
}
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


class Corpus(NamedTuple):
    root: Place
    shards: list[Stored]
    others: list[str]
    """The names of files beside them that hold no rows."""


def find_shards(given: Input, is_table: Callable[[str], object], any_name: bool) -> Corpus | None:
    """Return the files of a folder or a pattern, as parts of one input.

    A folder on this machine gives None unless most of its files are tables, or `any_name` will do.
    """
    if (root := given.root) is None:
        return None
    found = {file.place.relative_to(root): file for file in given.files}
    for kind, log in _LOGGED.items():
        if any(map(log.search, found)):
            reason = f"this is {kind} table, whose files also hold deleted rows"
            raise InputError(f"{reason}; export it as plain Parquet", root.name)
    names = sorted((name for name in found if not is_hidden(name)), key=_natural)
    data = [name for name in names if not _PAPERS.fullmatch(name)] or names * given.is_pattern
    tables = [name for name in data if is_table(name)]
    if not data:
        return None
    if 2 * len(tables) >= len(data):
        # Beside other tables, a .json file describes them.
        data = [name for name in tables if not name.lower().endswith(".json")] or tables
    elif not (any_name or given.is_pattern):
        if root.is_remote:
            reason = f"cannot tell the format of {listed(data, 3)}; give --format"
            raise InputError(reason, root.name)
        if 2 * len(parts := list(filter(_is_named_as_a_shard, data))) >= len(data):
            reason = (
                f"cannot tell whether each file, such as {listed(parts[:1])}, is one text or has "
                "one a line; give --format folders or --format text"
            )
            raise InputError(reason, root.name)
        return None
    return Corpus(root, [found[name] for name in data], sorted({*names} - {*data}))


def refuse_splits(names: Iterable[str], where: str) -> None:
    """Refuse to pool the files or folders of a training set with those of its test set."""
    splits = sorted({found[1].lower() for found in map(_SPLIT.search, names) if found})
    if len(splits) > 1 and any(split.startswith("train") for split in splits):
        reason = f"this holds the splits {listed(splits)}, which would be pooled"
        raise InputError(f"{reason}; name the files or the folder of the one to read", where)


def is_hidden(relative: str) -> bool:
    """Whether a path is one of those, such as _SUCCESS or .git/index, that hold no rows."""
    parts = relative.lower().split("/")
    return any(re.match(r"\.|_[^=]*$", part) or part in CLUTTER for part in parts)


def partition_of(path: str, folder: str) -> dict[str, str]:
    """Return the columns that a shard has by its place, as in `year=2024/part-0.parquet`."""
    pairs = (
        name.split("=", 1) for name in Path(path).relative_to(folder).parts[:-1] if "=" in name
    )
    return {unquote(key): "" if value == _NO_VALUE else unquote(value) for key, value in pairs}


def _is_named_as_a_shard(relative: str) -> bool:
    return bool(codec(relative) or re.search(r"(^|/)part-\d[^/]*$", relative))


def _natural(name: str) -> list[str]:
    """Sort part.2 before part.10."""
    return [part.zfill(40) if part.isdigit() else part for part in re.split(r"(\d+)", name)]
