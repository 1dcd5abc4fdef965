import json
import struct
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lrcore
from lrcore.core.errors import InputError, UsageError
from lrcore.core.fit_report import FitReport
from lrcore.core.vocabulary import Vocabulary
from lrcore.model.file import file_size, load_model, model_bytes, open_model, save_model
from lrcore.model.model import Model
from lrcore.model.text_file import write_text_model
from lrcore.model.weights import DenseWeights, SparseWeights, weights_of
from lrcore.schema.schema import Schema
from lrcore.schema.text import TextFeatures
from lrcore.score.fused import FusedScorer
from lrcore.targets.task import OneOfMany, SeveralLabels, TwoClasses

SAMPLES = {n: Path(__file__).with_name(f"version-{n}.lrc") for n in (1, 2)}

PLAIN = Model(
    Vocabulary(["good", "bad", "café"]),
    DenseWeights(np.array([[0.5], [-1 / 3], [1e-300]])),
    np.array([0.25]),
    TwoClasses(("-1", "+1")),
)
RICH = replace(
    PLAIN,
    task=TwoClasses(("not spam", "späm")),
    schema=Schema.named(
        {"text": "Title"},
        TextFeatures(ngrams=2, stop_words=["the", "a b"], unspaced_ngrams=0, fold_widths=False),
    ),
    presence=True,
    norm_scale=np.array([3.0, 4.0, 0.1]),
    threshold=0.625,
    settings={"penalty": 2.0},
    report=FitReport("newton", 7, 1.5, 1e-7, "tol"),
)
THREE = replace(
    RICH,
    task=OneOfMany((1, 2, 3)),
    weights=DenseWeights(np.arange(9.0).reshape(3, 3).T),
    bias=np.arange(3.0),
)
MOSTLY_ZERO = np.array([[0, 0.5, 0, -2], [0, 0, 0, 0], [0.25, 0, 0, 0]])
SPARSE = replace(
    RICH, task=OneOfMany(tuple("abcd")), weights=weights_of(MOSTLY_ZERO), bias=np.arange(4.0)
)
SMALL = replace(SPARSE, weights=weights_of(MOSTLY_ZERO, np.array([0.25, 0.5, 1, 0.125])))
MODELS = {
    "sparse": SPARSE,
    "sparse without scales": replace(SPARSE, norm_scale=None),
    "sparse and empty": replace(SPARSE, weights=weights_of(MOSTLY_ZERO * 0)),
    "sparse in 8 bits": SMALL,
    "dense in 8 bits": replace(RICH, weights=weights_of(RICH.weights.dense(), np.array([0.01]))),
    "declining": replace(THREE, min_probability=0.75),
    "three labels": replace(THREE, task=SeveralLabels((1, 2, 3)), threshold=(0.1, 0.2, 0.3)),
    "one label": replace(PLAIN, task=SeveralLabels(("spam",))),
    "rich": RICH,
    "three classes": THREE,
    "plain": PLAIN,
    "own labels": replace(PLAIN, task=TwoClasses((False, True))),
    "presence": replace(PLAIN, presence=True),
    "threshold": replace(PLAIN, threshold=-5e-324),
    "unit rows": replace(PLAIN, norm_scale=np.ones(3)),
    "no features": replace(PLAIN, vocabulary=Vocabulary(), weights=DenseWeights(np.empty((0, 1)))),
    "long name": replace(PLAIN, vocabulary=Vocabulary(["x" * 70_000, "y" * 300, "0"])),
    "blanks in names": replace(PLAIN, vocabulary=Vocabulary(["", "a b\n%20", "%"])),
    "name like the marker": replace(PLAIN, vocabulary=Vocabulary(["#lrcore{}", "a", "b"])),
    "name like a BOM": replace(PLAIN, vocabulary=Vocabulary(["\ufeffa", "a\u2028", "\xa0"])),
}


def save_text(model, path):
    with open(path, "wb") as file:
        write_text_model(model, file)


def contents(model):
    scales = [None] * len(model.vocabulary) if model.norm_scale is None else model.norm_scale
    return (
        sorted(zip(model.vocabulary, model.weights.dense().tolist(), scales, strict=True)),
        (model.bias.tolist(), model.norm_scale is None),
        (type(model.task), repr(model.classes), type(model.weights), model.min_probability),
        (model.schema, model.presence, model.threshold),
        (model.settings, model.report),
    )


def resealed(data, **changes):
    """Change a file's header and give it the right checksum."""
    (size,) = struct.unpack_from("<I", data, 12)
    header = json.dumps({**json.loads(data[16 : 16 + size]), **changes}).encode()
    body = data[:12] + struct.pack("<I", len(header)) + header + data[16 + size : -4]
    return body + struct.pack("<I", zlib.crc32(body))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model"


@pytest.mark.parametrize("save", [save_model, save_text])
@pytest.mark.parametrize("name", MODELS)
def test_a_model_comes_back_the_same(name, save, path):
    save(MODELS[name], path)
    assert contents(load_model(path)) == contents(MODELS[name])


@given(st.dictionaries(st.text(), st.floats(allow_nan=False, allow_infinity=False)))
def test_any_names_and_weights_come_back(tmp_path_factory, weights):
    path = tmp_path_factory.getbasetemp() / "any-model"
    column = np.array(list(weights.values()))[:, None]
    model = replace(PLAIN, vocabulary=Vocabulary(weights), weights=DenseWeights(column))
    for save in (save_model, save_text):
        save(model, path)
        assert contents(load_model(path)) == contents(model)


@pytest.mark.parametrize("name", MODELS)
def test_a_file_has_the_size_foretold_and_keeps_the_weights_as_they_are_stored(name, path):
    save_model(MODELS[name], path)
    assert path.stat().st_size == file_size(MODELS[name])
    assert model_bytes(load_model(path)) == path.read_bytes()


@pytest.mark.parametrize("version", SAMPLES)
def test_the_stored_sample_still_loads_and_scores(version):
    model, found = open_model(SAMPLES[version])
    assert found == version
    assert contents(model) == contents(RICH)
    margin = FusedScorer(model).text_margins("The GOOD, good and bad")
    assert margin == pytest.approx((0.5 - 1 / 3) / 5 + 0.25)


def test_the_same_model_is_still_written_as_the_stored_sample(path):
    save_model(replace(RICH, is_stored=True), path)
    assert path.read_bytes() == SAMPLES[2].read_bytes()


@pytest.mark.parametrize("data", [SAMPLES[1].read_bytes(), model_bytes(SMALL)], ids=["1", "2"])
def test_a_file_cut_short_or_with_any_byte_changed_is_refused(data, path):
    for at in range(len(data)):
        flipped = data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]
        for damaged in (data[:at], flipped, data[:at] + b"\0" + data[at:]):
            path.write_bytes(damaged)
            with pytest.raises(InputError) as caught:
                load_model(path)
            assert caught.value.path == str(path)


def test_a_later_version_says_to_upgrade(path):
    data = model_bytes(RICH)
    for later in (data[:8] + b"\6" + data[9:], b'#lrcore{"version":6} 0\n 1\n'):
        path.write_bytes(later)
        with pytest.raises(InputError, match="upgrade"):
            load_model(path)


def test_an_unaligned_header_is_read(path):
    for padding in range(8):
        path.write_bytes(resealed(model_bytes(RICH), unknown="x" * padding))
        assert load_model(path).weights.dense().flags.aligned


@pytest.mark.parametrize(
    "change",
    [
        *({"task": t} for t in ("one of many", "several labels", "other", None)),
        *({"min_probability": p} for p in (2, -1, None, [0.5])),
        *({"sections": s} for s in (None, [], [[]], ["abcd"], [[[], "u1", 0, None]])),
        *({"fields": f} for f in (None, [3], [{"name": "a", "knots": [1], "scores": [0]}])),
        *({"classes": c} for c in ([], ["a"], ["a", "a"], ["a", "b", "c"], [[], []], "ab")),
        *({"threshold": t} for t in (2, -1, float("nan"), "0.5", None, [0.5])),
        *({"text": t} for t in (None, {}, [], {"tokenizer": False, "ngrams": 10**9})),
        *({"norm": n} for n in ("other", [])),
        {"presence": "no"},
        {"settings": []},
        *({"columns": c} for c in (None, [], {"text": 1})),
        {"fit": {"solver": 1}},
    ],
    ids=str,
)
def test_a_false_header_is_refused_even_with_a_true_checksum(change, path):
    assert_damaged(resealed(model_bytes(RICH), **change), path)


def assert_damaged(data, path):
    path.write_bytes(data)
    with pytest.raises(InputError, match="damaged"):
        load_model(path)


@pytest.mark.parametrize(
    "change",
    [
        *({"n_features": n} for n in (-1, 0, 2, 4, 2**31, 10**30, 3.0, "3", None)),
        *({"length_size": n} for n in (-1, 0, 2, 3, 8, "1")),
        {"norm": "none"},
    ],
    ids=str,
)
def test_false_sizes_in_a_file_of_version_1_are_refused(change, path):
    assert_damaged(resealed(SAMPLES[1].read_bytes(), **change), path)


@pytest.mark.parametrize("model", [RICH, SPARSE, SMALL], ids=["dense", "sparse", "small"])
def test_no_entry_of_the_table_of_sections_is_trusted(model, path):
    data = model_bytes(model)
    sections = json.loads(data[16 : 16 + struct.unpack_from("<I", data, 12)[0]])["sections"]
    for at, (name, kind, count, size) in enumerate(sections):
        counts = (-1, count - 1, count + 1, 2**40, 10**30, float(count), None)
        sizes = (-1, 0, 10**30, "1", 8 if size is None else None)
        for false in (
            ["other", kind, count, size],
            *([name, other, count, size] for other in {"f8", "u8", "i1", "u1", "O"} - {kind}),
            *([name, kind, other, size] for other in counts),
            *([name, kind, count, other] for other in sizes),
        ):
            changed = [*sections[:at], false, *sections[at + 1 :]]
            assert_damaged(resealed(data, sections=changed), path)


@pytest.mark.parametrize("margins", [[1, 4, 0], [3, 1, 0], [1, 1, 0]])
def test_sparse_weights_outside_the_classes_or_out_of_order_are_refused(margins, path):
    weights = SparseWeights(np.array([0, 2, 2, 3]), np.array(margins, np.int32), np.ones(3), 4)
    assert_damaged(model_bytes(replace(SPARSE, weights=weights)), path)


def test_a_sparse_text_model_lists_pairs_of_a_margin_and_a_weight(path):
    save_text(replace(SPARSE, norm_scale=None), path)
    lines = [line.split() for line in path.read_text("utf-8").splitlines()[1:4]]
    pairs = [[tuple(map(float, pair.split(":"))) for pair in line[1:]] for line in lines]
    assert pairs == [[], [(0, 0.25)], [(1, 0.5), (3, -2)]]


def test_a_model_that_could_not_be_loaded_is_not_saved(path):
    save_model(PLAIN, path)
    with pytest.raises(InputError, match="not finite"):
        save_model(replace(PLAIN, bias=np.array([np.inf])), path)
    assert contents(load_model(path)) == contents(PLAIN)


@pytest.mark.parametrize("save", [save_model, save_text])
def test_a_users_tokeniser_must_be_given_again(save, path):
    save(replace(RICH, schema=Schema.named({}, TextFeatures(tokenizer=list))), path)
    assert load_model(path, list).schema.features.tokenizer is list
    with pytest.raises(UsageError, match="tokenizer="):
        load_model(path)
    for model in (RICH, PLAIN):
        save(model, path)
        with pytest.raises(UsageError, match="without tokenizer="):
            load_model(path, list)


def test_a_plain_text_model_is_only_words_and_weights(path):
    save_text(PLAIN, path)
    assert path.read_text("utf-8") == "bad -0.3333333333333333\ncafé 1e-300\ngood 0.5\n 0.25\n"


def test_the_line_of_settings_is_a_word_of_weight_zero(path):
    save_text(replace(RICH, norm_scale=np.ones(3)), path)
    lines = [line.split(" ") for line in path.read_text("utf-8").splitlines()]
    assert [float(weight) for _, weight in lines] == [0, -1 / 3, 1e-300, 0.5, 0.25]


def test_a_text_model_reads_as_an_editor_saves_it(path):
    path.write_bytes(
        "\ufeff 0.25\r\ngood\t.5\r\n\r\nbad  -0.3333333333333333 \r\ncafé 1E-300".encode()
    )
    assert contents(load_model(path)) == contents(PLAIN)


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        (b"", None, "empty"),
        (b"good 1\nbad 2\n", None, "bias"),
        (b" 1\n 2\n", None, "bias"),
        (b"good 1\ngood 2\n 0\n", None, "two lines"),
        (b"good 1\nbad nan\n 0\n", 2, "a word and its weight"),
        (b"good 1\n0.5\n", 2, "a word and its weight"),
        (b"+1 good 1 film 2\n", 1, "is this a model"),
        (b"caf\xe9 1\n 0\n", 1, "is this a model"),
        (b"#lrcore{oops 0\n 0\n", None, "damaged"),
        (b'#lrcore{"a":' + b"[" * 100_000, None, "damaged"),
    ],
    ids=range(10),
)
def test_what_is_not_a_text_model_is_refused(text, line, message, path):
    path.write_bytes(text)
    with pytest.raises(InputError, match=message) as caught:
        load_model(path)
    assert caught.value.line == line


def test_a_converted_fasttext_model_scores_as_fasttext_did():
    """It is pruned, and has a projection and a tree."""
    model = lrcore.load(Path(__file__).with_name("version-4.lrc"))
    labels, chances = model.predict_top(["w2 café unseen"], 3)
    assert labels.tolist() == [["c2", "c4", "c3"]]
    assert chances[0] == pytest.approx([0.40324, 0.36466, 0.08912], abs=1e-4)
