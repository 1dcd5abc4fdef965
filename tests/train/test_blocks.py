"""Large corpora, with the sizes that make one large turned down to those of a test."""

import codecs
import errno
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import lrcore
from lrcore import LogisticRegression, Regression, TextFeatures
from lrcore.api.base import state_of
from lrcore.core import tape
from lrcore.data.census import unknown_words
from lrcore.data.reading import Reading
from lrcore.model.file import model_bytes

pytestmark = pytest.mark.usefixtures("small_blocks")


@pytest.fixture
def on_disk(monkeypatch):
    """on_disk() leaves no room for rows in memory."""

    def leave_no_room():
        for name in ("footprint._ROOM", "row_store._OF_TEXTS", "row_store._OF_FEATURES"):
            monkeypatch.setattr(f"lrcore.data.{name}", 1e-12)

    return leave_no_room


@pytest.fixture
def table(corpus, tmp_path):
    texts, codes = corpus(1200, 3)
    lines = [
        f"{int(code > 0)},{'abc'[code]},{code + row % 7 / 7:.2f},{int(row % 3 == 0)},"
        f"{'uvw'[(code + (row % 4 == 0)) % 3]},{row % 11 + code},{text}\n"
        for row, (text, code) in enumerate(zip(texts, codes, strict=True))
    ]
    (path := tmp_path / "rows.csv").write_text(
        "two,three,score,third,kind,size,text\n" + "".join(lines)
    )
    return path


def stored(model):
    return model_bytes(state_of(model).model)


CASES = {
    "default": ({"label": "two"}, {}),
    "three classes": ({"label": "three"}, {}),
    "several labels": ({"label": ["two", "third"]}, {}),
    "a number": ({"target": "score"}, {}),
    "several columns": ({"label": "two", "category": "kind", "number": "size"}, {}),
    "several columns of three classes": ({"label": "three", "number": "size"}, {}),
    "counts": ({"label": "two"}, {"weighting": "tfidf"}),
    "Newton's method": ({"label": "two"}, {"weighting": "tfidf", "tol": 1e-13}),
    "Newton's softmax": ({"label": "three"}, {"weighting": "binary", "tol": 1e-13}),
    "a search": ({"label": "two"}, {"penalty": [1, 10], "min_precision": 0.8}),
    "a size": ({"label": "three"}, {"max_size": 5000}),
    "groups": ({"label": "two", "group": "size"}, {"min_count": 3, "bias": False}),
}


@pytest.mark.parametrize(("columns", "settings"), CASES.values(), ids=CASES)
def test_rows_on_disk_give_the_same_model(table, on_disk, columns, settings):
    kind = Regression if "target" in columns else LogisticRegression
    held = lrcore.read(table, text="text", **columns)
    expected = kind(**settings, threads=1).fit(held)
    on_disk()
    spilt = lrcore.read(table, text="text", **columns)
    assert (held.matrix.is_large, held.matrix.is_on_disk, spilt.matrix.is_on_disk) == (1, 0, 1)
    assert held.sampled is not None
    assert stored(kind(**settings, threads=2).fit(spilt)) == stored(expected)
    assert expected.report.reason in ("tol", "stalled")
    assert expected.score(held) > 0.3


@pytest.mark.filterwarnings("ignore:the prior has only")
@pytest.mark.parametrize("threads", [1, 3])
def test_texts_on_disk_are_the_same_texts(table, on_disk, threads):
    columns = {"text": ["text", "three"], "category": "kind", "number": "size", "label": "two"}
    held = lrcore.read(table, **columns).texts
    on_disk()
    spilt = lrcore.read(table, **columns, threads=threads).texts
    assert spilt(range(1200)) == held(range(1200))
    assert spilt.sizes.tolist() == held.sizes.tolist()
    assert spilt.hashes().tolist() == held.hashes().tolist()


@pytest.mark.parametrize("start", [b"", codecs.BOM_UTF8])
@pytest.mark.parametrize("ending", [b"\n", b"\r\n", b"\r"])
def test_a_command_reads_plain_texts_again_from_their_file(table, on_disk, start, ending):
    table.write_bytes(start + table.read_bytes().replace(b"\n", ending))
    held = lrcore.read(table, text="text", label="two").texts(range(1200))
    on_disk()
    borrowed = Reading([table], text="text", label="two", borrows=True).dataset().texts
    with table.open("ab") as file:
        file.write(b"a further row")
    assert borrowed(range(1200)) == held


@pytest.mark.parametrize(
    "change", [Path.unlink, lambda path: path.write_text(path.read_text().upper())]
)
def test_only_a_command_needs_its_file_to_stay(corpus, on_disk, tmp_path, change):
    texts, codes = corpus(1200)
    path = tmp_path / "rows.txt"
    path.write_text("".join(map("__label__{} {}\n".format, codes, texts)))
    on_disk()
    own, borrowed = lrcore.read(path), Reading([path], borrows=True).dataset()
    change(path)
    assert own.texts(range(1200)) == texts
    with pytest.raises(lrcore.InputError, match=r"rows\.txt: this file changed or went"):
        borrowed.texts(range(1200))


def test_the_user_is_told_of_a_sample(table, caplog):
    with caplog.at_level("INFO", "lrcore"):
        lrcore.read(table, text="text", label="two")
    assert "features that are found in a sample of 60.0 kB" in caplog.text


def test_what_else_reads_rows_on_disk(table, on_disk, tmp_path):
    vectors = np.random.default_rng(0).normal(size=(200, 3)).round(2).astype(str)
    (prior := tmp_path / "words.vec").write_text(
        "".join(
            f"w{'abcdefghijklmnopqrst'[n % 20]}{'abcdefghij'[n // 20]} {' '.join(own)}\n"
            for n, own in enumerate(vectors)
        )
    )

    def results(out):
        data = lrcore.read(table, text="text", label="two")
        folds = lrcore.cross_validate(LogisticRegression(), data, folds=2)
        folds.write(tmp_path / out)
        first = LogisticRegression(prior=prior).fit(data)
        later = LogisticRegression(init=folds.folds[0].model).fit(data)
        valid = LogisticRegression([1, 3]).fit(data, valid=(["wab new", "wcd"], [0, 1]))
        copy = pickle.loads(pickle.dumps(data, 5))  # which leaves rows from a disk read-only
        assert (copy.to_csr() != data.to_csr()).nnz == 0
        assert stored(LogisticRegression(prior=prior).fit(copy)) == stored(first)
        assert copy.texts([0, -1]) == data.texts([0, -1])
        return folds.to_dict(), *map(stored, (first, later, valid)), valid.cost(data)

    expected = results("held")
    on_disk()
    assert results("spilt") == expected


@pytest.mark.parametrize("n_classes", [2, 3])
def test_blocks_reach_the_optimum_of_sorted_rows(corpus, monkeypatch, n_classes):
    data = lrcore.Dataset.from_texts(*corpus(1200, n_classes))
    blocks = LogisticRegression(weighting="binary").fit(data)
    monkeypatch.setattr("lrcore.core.entries._LARGE", 2**24)
    whole = LogisticRegression(weighting="binary").fit(data)
    assert blocks.report.solver == "dual"
    assert blocks.report.passes <= whole.report.passes + 3
    np.testing.assert_allclose(blocks.predict_proba(data), whole.predict_proba(data), 0, 3e-3)


def test_ready_made_features_go_to_disk_too(corpus, on_disk, tmp_path):
    texts, codes = corpus(1200)
    # Values first differ from 1 when earlier rows are on disk already.
    lines = (
        f"{code} " + " ".join(f"{word} {1 + (row > 1100)}" for word in sorted(set(text.split())))
        for row, (text, code) in enumerate(zip(texts, codes, strict=True))
    )
    (path := tmp_path / "rows.txt").write_text("\n".join(lines))
    held = lrcore.read(path, format="pairs")
    on_disk()
    spilt = lrcore.read(path, format="pairs")
    assert spilt.matrix.is_on_disk
    assert spilt.is_whole
    model = LogisticRegression().fit(spilt)
    assert stored(model) == stored(LogisticRegression().fit(held))
    np.testing.assert_array_equal(model.predict_proba(spilt), model.predict_proba(held))
    for settings, name in [({"l1": 1}, "l1"), ({"solver": "gd"}, "the solver gd")]:
        LogisticRegression(**settings).fit(held)
        with pytest.raises(lrcore.UsageError, match=f"{name} is not .* give --memory"):
            LogisticRegression(**settings).fit(spilt)


@pytest.mark.parametrize("n_rows", [150, 400])
def test_a_large_corpus_keeps_the_features_of_two_rows(corpus, n_rows):
    data = lrcore.Dataset.from_texts(*corpus(n_rows))
    whole = data.whole()
    rows_with = (whole.to_csr() > 0).sum(axis=0).A1
    assert data.sampled is None
    assert set(data.vocabulary) == set(whole.vocabulary.take(np.flatnonzero(rows_with > 1)))
    assert (whole.to_csr()[:, whole.vocabulary.locate(data.vocabulary)] != data.to_csr()).nnz == 0


@pytest.mark.parametrize("features", [None, TextFeatures(3, 2), TextFeatures(tokenizer=str.split)])
def test_every_row_has_the_sampled_features_whatever_the_order(corpus, features):
    texts, codes = corpus(2000)
    data = lrcore.Dataset.from_texts(texts, codes, features=features)
    whole = data.whole()
    assert 0 < data.sampled.mean() < 0.5
    assert (whole.to_csr()[:, whole.vocabulary.locate(data.vocabulary)] != data.to_csr()).nnz == 0
    other = lrcore.Dataset.from_texts(texts[::-1], codes[::-1], features=features)
    assert set(other.vocabulary) == set(data.vocabulary)


def test_the_vocabulary_does_not_grow_with_the_corpus(corpus):
    small, large = (len(lrcore.Dataset.from_texts(*corpus(n)).vocabulary) for n in (1000, 8000))
    assert large < 1.2 * small


def test_past_the_most_features_the_commonest_are_kept(corpus, monkeypatch):
    monkeypatch.setattr("lrcore.data.census.MOST_FEATURES", 400)
    for n_rows in (150, 400):
        data = lrcore.Dataset.from_texts(*corpus(n_rows))
        whole = data.whole()
        rows_with = whole.matrix.column_counts()
        kept = np.flatnonzero(rows_with >= data.fewest_rows)
        assert set(data.vocabulary) == set(whole.vocabulary.take(kept))
        assert len(kept) <= 400 < np.count_nonzero(rows_with >= data.fewest_rows - 1)
        assert data.unknown_words == pytest.approx(unknown_words(whole.vocabulary, rows_with))


def test_validation_rows_are_copies_by_their_text(corpus):
    texts, codes = corpus(2000)
    texts = [f"{text[:12]} id{row} {row} x{row}" for row, text in enumerate(texts)]
    new = [f"{text[:12]} id{row}b {row}b x{row}b" for row, text in enumerate(texts[::20])]
    valid = [*new, *texts[::200]], [*codes[::20], *codes[::200]]
    trained = state_of(LogisticRegression(1).fit(texts, codes, valid=valid)).trained
    alone = state_of(LogisticRegression(1).fit(texts, codes, valid=(new, codes[::20]))).trained
    assert trained.without_copies.rows == (alone.without_copies or alone.held_out).rows
    # About three in a hundred share a rare word with a training row, by which they are near copies.
    assert trained.without_copies.rows >= 95


def test_a_rare_class_keeps_its_words(corpus):
    texts, _ = corpus(5000)
    rare = [f"{texts[row]} only{'abcdefghij'[row // 2]}" for row in range(20)]
    data = lrcore.Dataset.from_texts([*texts[20:], *rare], [0] * 4980 + [1] * 20)
    assert all(f"only{letter}" in data.vocabulary for letter in "abcdefghij")


def test_copies_neither_fill_the_sample_nor_miss_it(corpus):
    texts, codes = corpus(200)
    repeated = lrcore.Dataset.from_texts(texts * 30, codes * 30)
    assert set(repeated.vocabulary) == set(repeated.whole().vocabulary)
    texts, codes = corpus(5000)
    common = [f"error {letter}{letter}" for letter in "abcdefghij"] * 100
    data = lrcore.Dataset.from_texts(texts + common, codes + [1] * 1000)
    assert all(text.split()[1] in data.vocabulary for text in common)


def test_held_out_rows_do_not_choose_a_fold_s_features(corpus):
    """The rare class is all in the sample, so its rows alone would have had their features."""
    texts, _ = corpus(6000)
    noise = (np.random.default_rng(0).random(6000) < 0.05).astype(int)
    data = lrcore.Dataset.from_texts(texts, noise)
    result = lrcore.cross_validate(LogisticRegression(weighting="nb"), data, folds=3)
    fold, rows = result.folds[0], data.to_csr()[result.assignment.training(0) & data.sampled]
    counts = (rows > 0).sum(axis=0).A1
    assert min(counts[data.vocabulary.find(name)] for name in fold.model.weights) == 2
    assert result.mean.roc_auc == pytest.approx(0.5, abs=0.05)


@pytest.mark.filterwarnings("ignore:nothing was predicted")
def test_a_large_dataset_is_scored_with_all_its_features(corpus):
    texts, codes = corpus(2000)
    model = LogisticRegression().fit(texts[::40], codes[::40])
    data = lrcore.Dataset.from_texts(texts, codes)
    assert set(model.weights) - set(data.vocabulary)
    np.testing.assert_allclose(model.predict_proba(data), model.predict_proba(texts), 0, 1e-12)
    assert model.test(data).repeated == 50
    assert LogisticRegression().fit(data).test(texts[:9], codes[:9]).repeated == 9


def test_a_bad_number_in_a_sampled_file_is_blamed_on_its_line(table):
    lines = table.read_text().splitlines()
    for row in range(1100, 1110):
        cells = lines[row].split(",")
        table.write_text("\n".join([*lines[:row], ",".join([*cells[:5], "?!", cells[6]])]))
        with pytest.raises(lrcore.InputError, match=rf"rows\.csv:{row + 1}: .*\?!"):
            lrcore.read(table, text="text", label="two", number="size")


def test_a_budget_that_is_too_small_says_what_will_do(corpus):
    rows = corpus(2000)
    with pytest.raises(lrcore.UsageError, match=r"memory is 1\.0 MB.*--memory (\d+MB)") as error:
        LogisticRegression(memory="1MB").fit(*rows)
    model = LogisticRegression(memory=str(error.value).split("--memory ")[1].split(",")[0])
    assert stored(model.fit(*rows)) == stored(LogisticRegression().fit(*rows))
    assert pickle.loads(pickle.dumps(model)).get_params()["memory"] == model.get_params()["memory"]
    with pytest.raises(lrcore.UsageError, match="memory must be"):
        LogisticRegression(memory="lots")


def test_a_full_disk_says_how_much_is_needed(table, on_disk, monkeypatch):
    def full(**_):
        raise OSError(errno.ENOSPC, "No space left on device")

    on_disk()
    monkeypatch.setattr(tape.tempfile, "TemporaryFile", full)
    with pytest.raises(OSError, match=r"is full, and these rows need about [\d.]+ kB .* TMPDIR"):
        lrcore.read(table, text="text", label="two")


def test_a_killed_process_leaves_no_file(tmp_path):
    program = (
        "import numpy, lrcore.core.tape as t; tape = t.Tape('u1'); tape.spill();"
        "tape.append(numpy.ones(10**6)); print(t.tempfile.gettempdir(), flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-c", program], env=environment, **pipes) as process:
        assert process.stdout.readline().strip() == str(tmp_path)
        process.kill()
    assert not list(tmp_path.iterdir())
