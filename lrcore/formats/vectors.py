"""Tables of pretrained word vectors: a model's input embeddings, or a .vec or GloVe text file.

Only numbers and a tokeniser's settings are read. No downloaded code runs, and nothing is unpickled.
"""

import json
import re
from collections.abc import Iterator, Sequence
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lrcore.core.errors import InputError, UsageError
from lrcore.core.notes import note
from lrcore.formats.lines import NUMBER
from lrcore.formats.source import Source

__all__ = ["Vectors", "WordTable", "read_vectors"]

Vectors = NDArray[np.float32]

_MODEL_FILES = ("tokenizer.json", "model.safetensors")
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_TEXT_SUFFIXES = {".vec", ".txt", ".gz", ".bz2", ".xz", ".zst", ".zip", ".bin"}
_TABLE_NAME = re.compile("embed|wte|shared")
# A word that takes more pieces is being spelt out, and the model knows nothing of it.
_MOST_PIECES = 3
_SUITABLE = "such as distilbert/distilgpt2"


class WordTable(NamedTuple):
    """Words and their vectors. The first `n_own` are the source's own, commonest first."""

    words: list[str]
    vectors: Vectors
    n_own: int


def read_vectors(source: str, most_own: int, wanted: Sequence[str]) -> WordTable:
    """Read up to `most_own` of the source's own words, and those of `wanted` that it can give."""
    path = Path(source).expanduser()
    if path.is_dir():
        return _of_model(source, [path / name for name in _MODEL_FILES], most_own, wanted)
    if path.exists():
        return _of_text(path, most_own, {word.encode() for word in wanted})
    if not _HUB_NAME.fullmatch(source) or path.suffix in _TEXT_SUFFIXES:
        raise InputError(
            "there is no such file or folder of word vectors; to use a model from Hugging Face, "
            f"give its owner and name, {_SUITABLE}",
            source,
        )
    return _of_model(source, [_fetched(source, name) for name in _MODEL_FILES], most_own, wanted)


def _require_extra() -> None:
    if not all(map(find_spec, ("huggingface_hub", "safetensors", "tokenizers"))):
        raise UsageError('reading a model for --prior needs: pip install "lrcore[prior]"')


def _fetched(model: str, name: str) -> Path:
    """Return a file of a model on the hub. Once it is in the cache, no network is used."""
    _require_extra()
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(model, name), str):
        return Path(cached)
    note(f"downloading {name} of {model} from Hugging Face")
    try:
        return Path(hf_hub_download(model, name))
    except errors.RemoteEntryNotFoundError:
        reason = f"this model has no {name}; choose one that has, {_SUITABLE}"
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        reason = "Hugging Face has no such model, or it needs a login; check the name"
    except Exception as error:  # the libraries that it downloads with each have their own
        remedy = f"try again, or copy its {' and '.join(_MODEL_FILES)} into a folder and give that"
        response = getattr(error, "response", None) or getattr(error.__cause__, "response", None)
        if response is not None:
            reason = f"Hugging Face answered {response.status_code} {response.reason_phrase}"
        elif isinstance(error, errors.LocalEntryNotFoundError):
            reason = "Hugging Face cannot be reached"
        else:
            first_line = str(error).partition("\n")[0]
            reason = f"the download of {name} was cut short ({first_line})"
        reason = f"{reason}; {remedy}"
    raise InputError(reason, model)


def _tokenizer(file: Path) -> Any:
    """It neither pads nor cuts. Versions before 1.0, which transformers needs, differ."""
    try:
        tokenizer = import_module("tokenizers").Tokenizer.from_file(str(file))
    except Exception as error:  # which is all that those versions raise
        raise ValueError(error) from None
    if hasattr(tokenizer, "compile"):
        tokenizer.padding = tokenizer.truncation = None
        return tokenizer.compile()
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def _of_model(
    source: str, files: Sequence[Path], most_own: int, wanted: Sequence[str]
) -> WordTable:
    """A word's vector is the sum of its pieces' vectors, over the root of their number."""
    _require_extra()
    from safetensors import SafetensorError, safe_open

    for file in files:
        if not file.is_file():
            raise InputError(f"this folder has no {file.name}; a model needs one", source)
    try:
        tokenizer = _tokenizer(files[0])
        with safe_open(files[1], "numpy") as tensors:
            table = _word_table(tensors, files[1], source)
    except (ValueError, TypeError, IndexError, SafetensorError) as error:
        reason = f"this model cannot be read ({error}); choose another, {_SUITABLE}"
        raise InputError(reason, source) from None

    def pieces(words: Sequence[str]) -> list[list[int]]:
        # Some tokenisers mark the start of a word by the space before it.
        spaced = [f" {word}" for word in words]
        found = tokenizer.encode_batch(spaced, add_special_tokens=False)
        return [encoding.ids for encoding in found]

    texts = [tokenizer.decode([piece]).strip() for piece in range(len(table))]
    own = [piece for piece, ids in enumerate(pieces(texts)) if ids == [piece] and texts[piece]]
    if not own or not np.isfinite(table).all():
        raise InputError(f"this model has no usable words; choose another, {_SUITABLE}", source)
    own = own[:most_own]
    known = {texts[piece] for piece in own}
    others = [word for word in wanted if word not in known]
    # Marks, such as that for an unknown word, have no text and say nothing.
    telling = {piece for piece, text in enumerate(texts) if text}
    split = {
        word: found
        for word, ids in zip(others, pieces(others), strict=True)
        if 0 < len(found := [piece for piece in ids if piece in telling]) <= _MOST_PIECES
    }
    vectors = np.empty((len(own) + len(split), table.shape[1]), np.float32)
    vectors[: len(own)] = table[own]
    centre = vectors[: len(own)].mean(axis=0)
    vectors[: len(own)] -= centre
    for vector, ids in zip(vectors[len(own) :], split.values(), strict=True):
        vector[:] = (table[ids] - centre).sum(axis=0) / len(ids) ** 0.5
    return WordTable([*(texts[piece] for piece in own), *split], vectors, len(own))


def _word_table(tensors: Any, file: Path, source: str) -> Vectors:
    """Of a model's tables of embeddings, that of the words has the most rows."""
    shapes = {name: tensors.get_slice(name).get_shape() for name in tensors.keys()}  # noqa: SIM118
    tables = [
        name for name, shape in shapes.items() if len(shape) == 2 and _TABLE_NAME.search(name)
    ]
    if not tables:
        raise InputError(f"this model has no table of word vectors; choose one {_SUITABLE}", source)
    name = max(tables, key=lambda name: shapes[name][0])
    table = _floats(tensors, file, name)
    if name == "embeddings":  # in Model2Vec, pieces may share rows, and each has its own weight
        if "mapping" in shapes:
            table = table[tensors.get_tensor("mapping")]
        if "weights" in shapes:
            table = table * _floats(tensors, file, "weights")[:, None]
    return table


def _floats(tensors: Any, file: Path, name: str) -> Vectors:
    if tensors.get_slice(name).get_dtype() != "BF16":
        return np.asarray(tensors.get_tensor(name), np.float32)
    # NumPy lacks bfloat16, which is the upper half of a float32.
    with open(file, "rb") as stored:
        entry = json.loads(stored.read(int.from_bytes(stored.read(8), "little")))[name]
        start, end = entry["data_offsets"]
        halves = np.fromfile(stored, "<u2", (end - start) // 2, offset=start)
    return (halves.astype(np.uint32) << 16).view(np.float32).reshape(entry["shape"])


def _of_text(path: Path, most_own: int, wanted: set[bytes]) -> WordTable:
    """Each line is a word and its numbers. A first line of two whole numbers gives the sizes."""
    words: list[str] = []
    rows: list[Vectors] = []
    width = 0
    for number, line in _lines(path):
        if not width:
            fields = line.split()
            has_sizes = re.fullmatch(rb"\d+\s+\d+", line)
            is_blank_word = line[:1].isspace() and NUMBER.fullmatch(fields[0])
            width = int(fields[1]) if has_sizes else len(fields) - (not is_blank_word)
            if has_sizes:
                continue
        if len(words) >= most_own and line.split(maxsplit=1)[0] not in wanted:
            continue
        if line[:1].isspace() and len(line.split()) == width:
            continue  # its word is a blank, which no text has as a word
        # A few published tables have words with spaces in them.
        word, *numbers = line.rsplit(maxsplit=width)
        try:
            vector = np.array(numbers, np.float32)
        except ValueError:
            vector = np.empty(0, np.float32)
        if not len(vector) == width > 0 or not np.isfinite(vector).all():
            expected = f"a word and {width} numbers" if width > 1 else "a word and its numbers"
            reason = f"expected {expected}; --prior reads .vec and GloVe text files"
            raise InputError(reason, path, number)
        words.append(word.strip().decode(errors="replace"))
        rows.append(vector)
    if not rows:
        raise InputError("there are no word vectors in this file", path)
    vectors, n_own = np.array(rows), min(len(words), most_own)
    vectors -= vectors[:n_own].mean(axis=0)
    return WordTable(words, vectors, n_own)


def _lines(path: Path) -> Iterator[tuple[int, bytes]]:
    with Source(path) as source:
        for block in source.blocks():
            lines = map(bytes.rstrip, block.lines().to_bytes())
            yield from (
                (number, line) for number, line in enumerate(lines, block.first_line) if line
            )
