"""What the native tokeniser asks Python about characters outside ASCII."""

import re
import unicodedata
from itertools import chain, groupby
from typing import NamedTuple

from lrcore.core.cached import cached_property

__all__ = ["describe", "fold", "has_unspaced", "has_width_forms", "is_one_token", "normalize"]

_CURLY_APOSTROPHE = "\N{RIGHT SINGLE QUOTATION MARK}"
_SIGMA = "\N{GREEK CAPITAL LETTER SIGMA}"  # lower-cased differently at the end of a word
_DOTTED_I = re.compile("\u0130|I\u0307")
_PLAIN_I = re.compile("I(?![\u0300-\u036f])")  # with an accent, it is the capital of i
_WIDTH_FORM = re.compile("[\uff01-\uffee]")

# Python puts a run of combining marks in order in quadratic time, and cannot be interrupted.
_SAFE_TO_NORMALIZE = 10_000

# Hangul composes by rule, so the character database lists no pairs for it.
_HANGUL_LEADS = range(0x1100, 0x1113)
_HANGUL_VOWELS_AND_TAILS = range(0x1161, 0x11C3)
# No ideograph is a pair, and syllables of Hangul go by the two ranges above.
_MAY_BE_PAIRS = range(0x3400), range(0xFB00, 0x20000)

# The blocks of the scripts that put no spaces between words. Stored models rely on this list.
# It is slow to compile, and ASCII never needs it.
_UNSPACED = (
    "[\u0e00-\u109f"  # Thai, Lao, Tibetan, Myanmar
    "\u1780-\u17ff\ua9e0-\ua9ff\uaa60-\uaa7f\U000116d0-\U000116ff"  # Khmer, more Myanmar
    "\u1950-\u19df\u1a20-\u1aaf\uaa80-\uaadf"  # Tai Le, New Tai Lue, Tai Tham, Tai Viet
    "\u1b00-\u1b7f\ua980-\ua9df\ua000-\ua48f"  # Balinese, Javanese, Yi
    "\u3005-\u3007\u3040-\u312f\u31a0-\u31bf\u31f0-\u31ff"  # kana, Bopomofo
    "\uff66-\uff9f\U0001aff0-\U0001b16f"  # halfwidth and archaic kana
    "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]"  # Han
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
    is_unspaced: bool


def fold(text: str, turkish: bool = False, widths: bool = False) -> str:
    """Return the text as it is spelt in tokens."""
    if turkish:
        text = _PLAIN_I.sub("\N{LATIN SMALL LETTER DOTLESS I}", _DOTTED_I.sub("i", text))
    text = _in_usual_widths(text) if widths else text
    return unicodedata.normalize("NFC", text).lower().replace(_CURLY_APOSTROPHE, "'")


def normalize(text: bytes, widths: bool = False) -> bytes:
    """Fold UTF-8. Invalid bytes become U+FFFD."""
    decoded = text.decode(errors="replace")
    decoded = _in_usual_widths(decoded) if widths else decoded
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
        is_unspaced=_is_in_words(character) and has_unspaced(character),
    )


def is_one_token(folded: str) -> bool:
    """Say whether the built-in tokeniser leaves this folded text whole."""
    if len(folded) == 1:
        return not folded.isspace()
    return all(part and all(map(_is_in_words, part)) for part in folded.split("'"))


def has_unspaced(text: str) -> bool:
    """Say whether any of the text is in a script that puts no spaces between words."""
    return re.search(_UNSPACED, text) is not None


def has_width_forms(text: str) -> bool:
    """Say whether the text has wide Latin letters or signs, or narrow kana or Hangul."""
    return _WIDTH_FORM.search(text) is not None


def _in_usual_widths(text: str) -> str:
    return _WIDTH_FORM.sub(lambda found: _usual_width(found[0]), text)


def _usual_width(character: str) -> str:
    _, _, code = unicodedata.decomposition(character).partition(" ")  # as in "<wide> 0041"
    return chr(int(code, 16)) if code else character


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
        for character in filter(unicodedata.decomposition, map(chr, chain(*_MAY_BE_PAIRS))):
            parts = unicodedata.decomposition(character).split()
            is_canonical_pair = len(parts) == 2 and not parts[0].startswith("<")
            if is_canonical_pair and unicodedata.is_normalized("NFC", character):
                firsts.add(int(parts[0], 16))
                seconds.add(int(parts[1], 16))
        return firsts, seconds


_COMPOSITION = _Composition()
