"""The slow and obvious reading of each kind of row, which the kernels must match exactly.

It shares no code with lrcore. A bad row gives None.
"""

import math
import re
import unicodedata
from collections import Counter

NUMBER = re.compile(rb"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
# Over one letter a character: w for a letter, mark or digit, ' for itself, s for a symbol.
TOKEN = re.compile(r"w+(?:'w+)*|[s']")
# How the names begin of the characters in scripts that put no spaces between words.
UNSPACED = (
    *("CJK", "IDEOGRAPHIC ITERATION", "IDEOGRAPHIC CLOSING", "IDEOGRAPHIC NUMBER ZERO", "BOPOMOFO"),
    *("HIRAGANA", "KATAKANA", "HALFWIDTH KATAKANA", "COMBINING KATAKANA", "HENTAIGANA", "YI "),
    *("THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN", "TAI ", "NEW TAI", "BALINESE", "JAVANESE"),
)


def kind(character):
    if character.isspace():
        return " "
    if character == "'":
        return "'"
    return "w" if unicodedata.category(character)[0] in "LMN" else "s"


def is_unspaced(character):
    return kind(character) == "w" and unicodedata.name(character, "").startswith(UNSPACED)


def usual_width(character):
    tag, _, code = unicodedata.decomposition(character).partition(" ")
    return chr(int(code, 16)) if tag in ("<wide>", "<narrow>") else character


def tokens(text):
    text = "".join(map(usual_width, text))
    text = unicodedata.normalize("NFC", text).lower().replace("\u2019", "'")
    kinds = "".join(map(kind, text))
    return [text[match.start() : match.end()] for match in TOKEN.finditer(kinds)]


def text_row(text, ngrams=1, char_ngrams=0, stem=str, stop_words=(), unspaced_ngrams=3):
    words = [stem(word) or word for word in tokens(text) if word not in stop_words]
    names = ["_".join(run) for n in range(1, ngrams + 1) for run in runs(words, n)]
    for word in words:
        longest = max(char_ngrams, unspaced_ngrams if any(map(is_unspaced, word)) else 0)
        names += ["#" + run for n in range(1, longest + 1) for run in runs(word, n)]
    return dict(Counter(names))


def runs(sequence, n):
    return [sequence[i : i + n] for i in range(len(sequence) - n + 1)]


def pairs_row(line):
    fields = line.split()
    return None if len(fields) % 2 else summed(zip(fields[::2], fields[1::2], strict=True))


def svmlight_row(line):
    fields = [f for f in line.partition(b"#")[0].split() if not re.fullmatch(rb"qid:\d+", f)]
    entries = [re.fullmatch(rb"0*(\d+):(.*)", field) for field in fields]
    return summed(entry.groups() for entry in entries) if all(entries) else None


def summed(entries):
    row = {}
    for name, value in entries:
        if not NUMBER.fullmatch(value):
            return None
        row[name] = row.get(name, 0.0) + float(value)
    if not all(map(math.isfinite, row.values())):
        return None
    return {name.decode(errors="surrogateescape"): value for name, value in row.items() if value}
