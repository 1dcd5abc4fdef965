from enum import IntEnum
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from lrcore.core.matrix import Matrix
from lrcore.core.types import Floats, Ids, Keys, Mask, Offsets

_Bytes: TypeAlias = bytes | bytearray | memoryview
_Spans: TypeAlias = tuple[_Bytes, Offsets, Offsets]

class JsonKind(IntEnum):
    ABSENT = 0
    NOTHING = 1
    STRING = 2
    NUMBER = 3
    BOOLEAN = 4
    ARRAY = 5
    OBJECT = 6

class JsonLine(IntEnum):
    WHOLE = 0
    EMPTY = 1
    NO_OBJECT = 2
    MALFORMED = 3
    UNFINISHED = 4
    TOO_DEEP = 5

def find_json_fields(
    spans: _Spans, paths: list[bytes]
) -> tuple[memoryview, Offsets, NDArray[np.uint8], Offsets, NDArray[np.uint8], Offsets]: ...

class LabelStyle(IntEnum):
    FIRST_WORD = 0
    PAIRS = 1
    BEFORE_TAB = 2
    SVMLIGHT = 3
    FASTTEXT = 4

class RowKind(IntEnum):
    DATA = 0
    BLANK = 1
    COMMENT = 2
    SCATTERED_LABELS = 3

class Quoting(IntEnum):
    REGULAR = 0
    STRAY = 1
    ENDLESS = 2
    IGNORED = 3

class Escape(IntEnum):
    TSV = 0
    SHEET = 1
    CSV = 2
    JSON = 3

def count_lines(data: _Bytes) -> int: ...
def split_lines(data: _Bytes, count: int) -> tuple[Offsets, Offsets]: ...
def all_utf8(data: _Bytes) -> bool: ...
def invalid_rows(spans: _Spans) -> Mask: ...
def blank_rows(spans: _Spans) -> Mask: ...
def cut_labels(spans: _Spans, style: LabelStyle) -> tuple[Offsets, NDArray[np.uint8]]: ...
def intern(spans: _Spans) -> tuple[Ids, Offsets]: ...
def has_closing_quote(data: _Bytes) -> bool: ...
def split_records(
    data: _Bytes, n_lines: int, delimiter: int, give_up: bool
) -> tuple[Offsets, NDArray[np.uint8], int, int]: ...
def split_cells(
    spans: _Spans, quoting: NDArray[np.uint8], delimiter: int, wanted: Offsets
) -> tuple[memoryview, Offsets, Offsets, Offsets]: ...
def split_json_values(data: _Bytes, in_array: bool) -> tuple[Offsets, int, bool]: ...
def flatten_lines(data: bytearray) -> int: ...
def abridge_json(data: _Bytes, most: int) -> bytes: ...
def parse_numbers(spans: _Spans) -> Floats: ...
def count_printed(spans: _Spans) -> Offsets: ...
def append_words(
    words: Matrix, first_id: int, row_values: Floats, free: Offsets, out: Matrix
) -> None: ...
def scale_numbers(
    matrix: Matrix, curve_of: Ids, bounds: Offsets, knots: Floats, scores: Floats
) -> tuple[Offsets, Ids, Floats]: ...
def format_numbers(values: Floats, digits: int, missing: bytes) -> _Spans: ...
def escape(spans: _Spans, style: Escape, literal: NDArray[np.uint8] | None) -> _Spans: ...
def encode_texts(texts: list[str | None]) -> tuple[bytes, Offsets, Offsets]: ...
def join_rows(columns: list[_Spans], glue_spans: _Spans) -> bytes: ...
def hash_rows(spans: _Spans) -> Keys: ...
