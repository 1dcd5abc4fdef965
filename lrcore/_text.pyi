from collections.abc import Callable, Iterable
from enum import IntEnum
from typing import Any, final

from numpy.typing import NDArray
from typing_extensions import Buffer, Self, disjoint_base

from lrcore.core.types import Floats, Ids, Offsets

MAX_NGRAM: int

def use_loops(capsule: object) -> None: ...

class OutOfIds(Exception): ...

class Fault(IntEnum):
    NO_FAULT = 0
    MISSING_VALUE = 1
    BAD_VALUE = 2
    BAD_ENTRY = 3
    OVERFLOW = 4

@final
class Names:
    def __len__(self) -> int: ...
    def __getitem__(self, name: int, /) -> str: ...
    def append_strings(self, strings: Iterable[str]) -> None: ...
    def append_numbers(self, count: int) -> None: ...
    def append_chosen(self, other: Names, chosen: Offsets) -> None: ...
    def append_prefixed(self, other: Names, prefix: bytes) -> None: ...
    def append_under(self, other: Names, prefix: bytes, ids: Offsets) -> None: ...
    def append_packed(self, letters: Buffer, lengths: Offsets) -> bool: ...
    def mark_having(self, letters: bytes, marks: NDArray[Any]) -> None: ...
    def hash_each(self, seed: int, out: NDArray[Any]) -> None: ...
    def first_letters(self, out: NDArray[Any]) -> None: ...
    def sort(self, ids: Offsets) -> None: ...
    def pack(self, lengths: Offsets) -> bytes: ...

@disjoint_base
class Lexicon:
    def __new__(cls, names: Names | None = None, next_id: int = 0) -> Self: ...
    @staticmethod
    def of_names(names: Names) -> Lexicon: ...
    def find(self, name: bytes) -> int: ...
    def longest_run(self) -> int: ...
    def look_up(self, names: Names, ids: Ids, grow: bool) -> None: ...

@final
class FixedLexicon(Lexicon):
    @staticmethod
    def of(names: Names, longest: int) -> FixedLexicon: ...

@disjoint_base
class Sink: ...

@final
class MatrixSink(Sink):
    def __new__(cls, names: Names, presence: bool = False) -> Self: ...
    def release(self) -> tuple[Any, Any, Any | None]: ...

@final
class Linear:
    def __new__(
        cls,
        n_features: int,
        table: NDArray[Any],
        sparse: tuple[Ids, Offsets, Ids, NDArray[Any]] | None,
        steps: Floats,
        bias: Floats,
        norm_scale: Floats | None,
        presence: bool,
    ) -> Self: ...

@disjoint_base
class MarginSink(Sink):
    def __new__(cls, model: Linear) -> Self: ...

@final
class TallySink(MarginSink): ...

@final
class PresenceSink(MarginSink): ...

@final
class Folder:
    def __new__(
        cls,
        describe: Callable[[int], Any],
        normalize: Callable[[bytes], bytes],
        turkish: bool,
        fold_widths: bool,
    ) -> Self: ...

@final
class Rewriter:
    def __new__(cls, rewrite: Callable[[bytes], bytes], budget: int) -> Self: ...

@disjoint_base
class Reader:
    def __init__(self, lexicon: Lexicon, sink: Sink, grow: bool) -> None: ...
    def read(
        self, data: Any, starts: Offsets, ends: Offsets, margins: Floats | None, skip: bool
    ) -> tuple[int, int, bytes] | None: ...
    def read_dict(self, row: object) -> bool: ...
    def score(self, row: object, margins: Floats | None) -> float | Floats | None: ...
    def probability(self, row: object) -> float | None: ...

@disjoint_base
class FieldReader(Reader): ...

@final
class PairsReader(FieldReader): ...

@final
class SvmlightReader(FieldReader): ...

@final
class Tokenizer(Reader):
    def __init__(
        self,
        lexicon: Lexicon,
        sink: Sink,
        grow: bool,
        folder: Folder,
        rewriter: Rewriter | None,
        ngrams: int,
        char_ngrams: int,
        unspaced_ngrams: int,
        word_edges: bool,
    ) -> None: ...

@final
class HashedReader(FieldReader):
    def __init__(
        self,
        lexicon: Lexicon,
        table: NDArray[Any],
        n_words: int,
        n_buckets: int,
        kept: NDArray[Any] | None,
        ngrams: int,
        shortest_run: int,
        longest_run: int,
        budget: int,
    ) -> None: ...

def find_entries(data: Any, n_words: int, ends: Offsets) -> bool: ...

@final
class Merger:
    def __new__(cls, sink: MatrixSink) -> Self: ...
    def adopt(self, part: Reader) -> None: ...
    def absorb(self, part: Reader) -> None: ...
