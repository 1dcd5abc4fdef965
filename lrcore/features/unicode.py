"""What the native tokeniser asks Python about characters outside ASCII."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

from lrcore.core.cached import cached_property

__all__ = ["Character", "describe", "fold", "is_one_token", "is_unspaced", "normalize"]

_CURLY_APOSTROPHE = "\N{RIGHT SINGLE QUOTATION MARK}"
_SIGMA = "\N{GREEK CAPITAL LETTER SIGMA}"  # lower-cased differently at the end of a word
_DOTTED_I = re.compile("\u0130|I\u0307")
_PLAIN_I = re.compile("I(?![\u0300-\u036f])")  # with an accent, it is the capital of i

# Python puts a run of combining marks in order in quadratic time, and cannot be interrupted.
_SAFE_TO_NORMALIZE = 10_000

# Hangul composes by rule, so the character database lists no pairs for it.
_HANGUL_LEADS = range(0x1100, 0x1113)
_HANGUL_VOWELS_AND_TAILS = range(0x1161, 0x11C3)
_PLANES_WITH_PAIRS = range(0x20000)

# How the names begin of characters in the scripts that put no spaces between words.
_UNSPACED = (
    *("CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "HALFWIDTH KATAKANA"),
    *("THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN"),
)


class Character(NamedTuple):
    """How to fold one character, and when that cannot be done without seeing its neighbours."""

    folded: bytes
    """Lower-cased. A space is " ", and a symbol has spaces around it."""
    combining_class: int
    needs_context: bool
    joins_previous: bool
    joins_next: bool
    stands_apart: bool
    """Neither composition nor casing looks back past it."""


def fold(text: str, turkish: bool = False) -> str:
    """Return the text as it is spelt in tokens."""
    if turkish:
        text = _PLAIN_I.sub("\N{LATIN SMALL LETTER DOTLESS I}", _DOTTED_I.sub("i", text))
    return unicodedata.normalize("NFC", text).lower().replace(_CURLY_APOSTROPHE, "'")


def normalize(text: bytes) -> bytes:
    """Fold UTF-8. Invalid bytes become U+FFFD."""
    decoded = text.decode(errors="replace")
    if len(decoded) > _SAFE_TO_NORMALIZE:
        decoded = _decomposed(decoded)
    return fold(decoded).encode()


def describe(code: int) -> Character:
    """Describe the character with this code point."""
    character = chr(code)
    decomposed = unicodedata.normalize("NFD", character)
    combining_class = unicodedata.combining(character)
    firsts, seconds = _COMPOSITION.pairs
    needs_context = character == _SIGMA or not unicodedata.is_normalized("NFC", character)
    joins_previous = ord(decomposed[0]) in seconds
    is_attached = joins_previous or unicodedata.combining(decomposed[0]) > 0
    return Character(
        _spelling(character).encode(),
        combining_class,
        needs_context,
        joins_previous,
        # A later mark can also compose past this mark, or with a part of this character.
        joins_next=code in firsts or combining_class > 0 or decomposed != character,
        stands_apart=not (needs_context or is_attached or _is_case_ignorable(character)),
    )


def is_one_token(folded: str) -> bool:
    """Say whether the built-in tokeniser leaves this folded text whole."""
    if len(folded) == 1:
        return not folded.isspace()
    return all(part and all(map(_is_in_words, part)) for part in folded.split("'"))


def is_unspaced(characters: Iterable[str]) -> bool:
    """Say whether most of the letters are of scripts written without spaces."""
    letters = Counter(filter(str.isalpha, characters))
    unspaced = (letter for letter in letters if unicodedata.name(letter, "").startswith(_UNSPACED))
    return 2 * sum(map(letters.__getitem__, unspaced)) > letters.total()


def _decomposed(text: str) -> str:
    """Return NFD, in n log n time whatever the text."""
    parts = "".join(unicodedata.normalize("NFD", character) for character in text)
    runs = groupby(parts, key=lambda character: unicodedata.combining(character) > 0)
    return "".join("".join(sorted(run, key=unicodedata.combining)) for _, run in runs)


def _spelling(character: str) -> str:
    if character == _CURLY_APOSTROPHE:
        return "'"
    if character.isspace():
        return " "
    return character.lower() if _is_in_words(character) else f" {character.lower()} "


def _is_case_ignorable(character: str) -> bool:
    """Say whether `str.lower` looks past this character, to see if a sigma ends its word."""
    return f"a{_SIGMA}{character}".lower()[1] != f"a{_SIGMA}{character}a".lower()[1]


def _is_in_words(character: str) -> bool:
    return unicodedata.category(character)[0] in "LMN"


class _Composition:
    @cached_property
    def pairs(self) -> tuple[set[int], set[int]]:
        """The code points that can be the first, and the second, of a pair that NFC joins."""
        firsts, seconds = set(_HANGUL_LEADS), set(_HANGUL_VOWELS_AND_TAILS)
        for character in filter(unicodedata.decomposition, map(chr, _PLANES_WITH_PAIRS)):
            parts = unicodedata.decomposition(character).split()
            is_canonical_pair = len(parts) == 2 and not parts[0].startswith("<")
            if is_canonical_pair and unicodedata.is_normalized("NFC", character):
                firsts.add(int(parts[0], 16))
                seconds.add(int(parts[1], 16))
        return firsts, seconds


_COMPOSITION = _Composition()
