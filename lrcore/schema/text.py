"""The settings that turn raw text into features."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, TypeAlias

from lrcore._text import MAX_NGRAM
from lrcore.core.errors import UsageError
from lrcore.core.notes import held_notes, note
from lrcore.core.pickling import Pickled
from lrcore.core.values import checked_whole
from lrcore.core.vocabulary import Vocabulary
from lrcore.core.wording import some_of
from lrcore.schema.stop_words import ENGLISH
from lrcore.schema.unicode import fold, has_unspaced, has_width_forms, is_one_token

__all__ = [
    "MAX_NGRAM",
    "WITH_CHARACTERS",
    "TextFeatures",
    "Tokenizer",
    "count_own_tokens",
    "features_from_json",
    "features_to_json",
    "require_same_features",
    "word_rewriter",
]

Tokenizer: TypeAlias = Callable[[str], Iterable[str]]

_UNSPACED_NGRAMS = 3
# These are stored only when they are on.
_SWITCHES = ("word_edges", "turkish_case", "unspaced_ngrams", "fold_widths")


@dataclass(frozen=True, init=False, repr=False)
class TextFeatures(Pickled):
    """How raw text becomes named features. Nothing here is learnt from the data.

    Args:
        ngrams: Use runs of 1 to this many tokens, joined by `_`.
        char_ngrams: Also use runs of 1 to this many characters inside each token, after a `#`.
        stem: A Snowball language, or True for English.
        stop_words: Tokens to drop, or True for a built-in English list that keeps negations.
        tokenizer: A function from a text to its tokens, in place of the built-in rules.
        word_edges: Put `<` and `>` around each token before cutting it into character n-grams.
        turkish_case: Lower-case the letter I as Turkish does. By default, if `stem` is Turkish.
        unspaced_ngrams: Use runs of 1 to this many characters inside each token of a script that
            has no spaces, such as Chinese or Thai. It is always 0 with your own `tokenizer`.
        fold_widths: Read wide Latin letters and narrow kana as the usual ones. It is always off
            with your own `tokenizer`.
    """

    ngrams: int
    char_ngrams: int
    stem: str | None
    stop_words: frozenset[str] | None
    tokenizer: Tokenizer | None
    # These defaults also serve the pickles that lack them.
    word_edges: bool = False
    turkish_case: bool = False
    # Not compared, so that settings stored without them still equal those that the same call makes.
    unspaced_ngrams: int = field(default=0, compare=False)
    fold_widths: bool = field(default=False, compare=False)

    def __init__(
        self,
        ngrams: int = 2,
        char_ngrams: int = 0,
        stem: bool | str | None = None,
        stop_words: bool | Iterable[str] | None = None,
        tokenizer: Tokenizer | None = None,
        *,
        word_edges: bool = False,
        turkish_case: bool | None = None,
        unspaced_ngrams: int = _UNSPACED_NGRAMS,
        fold_widths: bool = True,
    ):
        if tokenizer is not None and not callable(tokenizer):
            raise UsageError(f"tokenizer must be a function from text to tokens, not {tokenizer!r}")
        language = _checked_language(stem)
        turkish_case = language == "turkish" if turkish_case is None else bool(turkish_case)
        unspaced_ngrams = checked_whole("unspaced_ngrams", unspaced_ngrams, 0, MAX_NGRAM)
        fold_widths = bool(fold_widths) and not tokenizer
        vars(self).update(
            ngrams=checked_whole("ngrams", ngrams, 1, MAX_NGRAM),
            char_ngrams=checked_whole("char_ngrams", char_ngrams, 0, MAX_NGRAM),
            stem=language,
            stop_words=_checked_stop_words(stop_words, turkish_case, fold_widths),
            tokenizer=tokenizer,
            word_edges=bool(word_edges),
            turkish_case=turkish_case,
            unspaced_ngrams=0 if tokenizer else unspaced_ngrams,
            fold_widths=fold_widths,
        )
        if self.word_edges and self.char_ngrams < 2:
            raise UsageError(
                "word_edges marks character n-grams, so it needs char_ngrams of 2 or more"
            )
        if self.stop_words and self.stop_words is not ENGLISH:
            _warn_of_idle_words(self.stop_words, is_own_tokenizer=tokenizer is not None)

    def gives_tokens_of(self, other: "TextFeatures", names: Vocabulary) -> bool:
        """Whether settings that are equal also treat alike the texts that gave these names."""
        tests = [has_unspaced] * (self.unspaced_ngrams != other.unspaced_ngrams)
        if self.fold_widths != other.fold_widths:
            if self.fold_widths:  # the names no longer show what the texts had
                return False
            tests.append(has_width_forms)
        return not any(test(names.to_buffers()[0].decode()) for test in tests)

    def __repr__(self) -> str:
        shown = {name: repr(value) for name, value in _settings(self).items() if value}
        if words := self.stop_words:
            shown["stop_words"] = "True" if words == ENGLISH else f"<{len(words):,} words>"
        for name, usual in (("unspaced_ngrams", _UNSPACED_NGRAMS), ("fold_widths", True)):
            shown.pop(name, None)
            if getattr(self, name) != usual and not self.tokenizer:
                shown[name] = repr(getattr(self, name))
        return f"TextFeatures({', '.join(f'{name}={value}' for name, value in shown.items())})"


def _settings(features: TextFeatures) -> dict[str, Any]:
    return {each.name: getattr(features, each.name) for each in fields(TextFeatures)}


def _checked_language(stem: bool | str | None) -> str | None:
    if stem is None or stem is False:
        return None
    import Stemmer

    language = "english" if stem is True else str(stem).lower()
    if language not in Stemmer.algorithms():
        raise UsageError(f"no stemmer for {stem!r}; choose from {', '.join(Stemmer.algorithms())}")
    return language


def _checked_stop_words(
    stop_words: bool | Iterable[str] | None, turkish: bool, widths: bool
) -> frozenset[str] | None:
    if stop_words is None or stop_words is False:
        return None
    if stop_words is True:
        return ENGLISH
    if isinstance(stop_words, Iterable) and not isinstance(stop_words, str):
        words = list(stop_words)
        if all(isinstance(word, str) for word in words):
            return frozenset(fold(word, turkish, widths) for word in words) or None
    raise UsageError("stop_words must be a list of words, or True for the built-in English list")


def _warn_of_idle_words(stop_words: frozenset[str], is_own_tokenizer: bool) -> None:
    """Name the stop words that no token can equal."""
    if is_own_tokenizer:
        idle = sorted(word for word in stop_words if word and word.split() != [word])
        remedy = "write _ for a space inside a token"
    else:
        idle = sorted(word for word in stop_words if word and not is_one_token(word))
        remedy = "text is split at spaces and punctuation, so list each part by itself"
    if idle:
        named = some_of(idle, 10, repr)
        note(f"these stop words can never match: {named}; {remedy}", is_warning=True)


WITH_CHARACTERS = TextFeatures(char_ngrams=4, word_edges=True)
"""What the default recipe uses in place of the default settings, when words carry too little."""


def require_same_features(
    model_features: TextFeatures | None, data_features: TextFeatures | None
) -> None:
    """Refuse data that was tokenised otherwise than the model expects, where both are known."""
    if model_features is None or data_features is None or model_features == data_features:
        return
    differing = [
        each.name
        for each in fields(TextFeatures)
        if each.compare and getattr(model_features, each.name) != getattr(data_features, each.name)
    ]
    raise UsageError(
        f"the data and the model have different text settings ({', '.join(differing)}); "
        "leave out the text options, or in Python use read(..., features=model.features)"
    )


def features_to_json(features: TextFeatures) -> dict[str, Any]:
    """Return the settings as JSON values. Of a tokeniser, only the fact that there was one."""
    return {
        "ngrams": features.ngrams,
        "char_ngrams": features.char_ngrams,
        "stem": features.stem,
        "stop_words": sorted(features.stop_words) if features.stop_words else None,
        "tokenizer": features.tokenizer is not None,
        **{name: getattr(features, name) for name in _SWITCHES if getattr(features, name)},
    }


def features_from_json(
    settings: Mapping[str, Any], tokenizer: Tokenizer | None = None
) -> TextFeatures:
    """Undo `features_to_json`. Malformed settings raise KeyError, TypeError or ValueError."""
    if settings["tokenizer"] and tokenizer is None:
        raise UsageError(
            "this model was trained with its own tokeniser; "
            "pass the same one to lrcore.load(path, tokenizer=...)"
        )
    if tokenizer is not None and not settings["tokenizer"]:
        raise UsageError("this model uses the built-in tokeniser; load it without tokenizer=")
    stored = (settings[name] for name in ("ngrams", "char_ngrams", "stem", "stop_words"))
    switches = {name: settings.get(name, False) for name in _SWITCHES}
    with held_notes():  # they were given when the model was trained
        return TextFeatures(*stored, tokenizer=tokenizer, **switches)  # type: ignore[misc]


def word_rewriter(features: TextFeatures) -> Callable[[str], str]:
    """Return a function, for one thread, that gives a token's stem, or "" for a stop word."""
    stop_words = features.stop_words or frozenset()
    stem: Callable[[str], str] = str
    if features.stem:
        import Stemmer

        stem = Stemmer.Stemmer(features.stem).stemWord

    def rewrite(word: str) -> str:
        is_dropped = stop_words and fold(word, features.turkish_case) in stop_words
        return "" if is_dropped else stem(word) or word

    return rewrite


def count_own_tokens(
    tokens: Iterable[str], features: TextFeatures, rewrite: Callable[[str], str]
) -> Counter[str]:
    """Count the features of one text, given the tokens from a user's tokeniser."""
    if isinstance(tokens, str) or not isinstance(tokens, Iterable):
        raise UsageError(f"the tokenizer must return a list of str, not {type(tokens).__name__}")
    words = []
    for token in tokens:
        if not isinstance(token, str):
            raise UsageError(f"the tokenizer must return a list of str, but it gave {token!r}")
        # Feature files part names by blanks, so a name cannot hold one.
        if word := rewrite("_".join(token.split())):
            words.append(word)
    counts = Counter(words)
    for n in range(2, features.ngrams + 1):
        counts.update("_".join(words[i : i + n]) for i in range(len(words) - n + 1))
    marked = [f"<{w}>" if w != "_" else w for w in words] if features.word_edges else words
    for n in range(1, features.char_ngrams + 1):
        whole = marked if n > 1 else words
        counts.update(f"#{word[i : i + n]}" for word in whole for i in range(len(word) - n + 1))
    return counts
