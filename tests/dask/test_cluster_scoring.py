"""A cluster scores files and collections as one machine does."""

import gzip
import os
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("distributed")

import dask.bag
import dask.dataframe
import pandas as pd

import lrcore
import lrcore.dask


@pytest.fixture(scope="module")
def model(reviews):
    return lrcore.LogisticRegression().fit(*reviews(300))


def assert_same_output(model, tmp_path, name, *paths, **options):
    ours, theirs = tmp_path / f"ours.{name}", tmp_path / f"theirs.{name}"
    summary = lrcore.dask.score_file(model, paths, ours, **options)
    assert summary == model.score_file(paths, theirs, **options)
    decode = gzip.decompress if name.endswith(".gz") else bytes
    assert decode(ours.read_bytes()) == decode(theirs.read_bytes())
    return summary


@pytest.mark.parametrize("name", ["tsv", "csv.gz", "jsonl", "parquet"])
def test_many_tables(client, model, reviews, shards, tmp_path, name):
    rows = [f"{row},{text}" for row, text in enumerate(reviews(200, seed=1)[0])]
    paths = shards(rows, [0, 90, 0, *[7] * 6], ".csv", "id,text\n")
    options = {"keep": ["id"], "all_classes": True, "digits": 5}
    assert assert_same_output(model, tmp_path, name, *paths, **options) == (200, 0)


def test_standard_output_and_no_rows(client, model, shards, tmp_path, capfdbinary):
    paths = shards(["w1 w2", "", "w3"], [2])
    lrcore.dask.score_file(model, paths)
    ours = capfdbinary.readouterr().out
    model.score_file(paths)
    assert ours == capfdbinary.readouterr().out
    assert ours.count(b"\n") == 3
    assert assert_same_output(model, tmp_path, "csv", *shards([], [0])) == (0, 0)


def test_the_first_file_settles_the_columns(client, model, shards, tmp_path):
    paths = shards(["__label__pos w1 w2", "w3 w4", "__label__neg w5"], [1, 1])
    assert_same_output(model, tmp_path, "csv", *paths)
    assert_same_output(model, tmp_path, "csv", *paths[1:])
    assert_same_output(model, tmp_path, "csv", pos=paths[1], neg=[paths[1]])


def test_the_first_shard_of_a_folder_chooses_the_text_column(client, model, reviews, tmp_path):
    texts, labels = reviews(40)
    (folder := tmp_path / "rows").mkdir()
    first = pd.DataFrame({"label": labels, "one": "w1", "two": texts})
    odd = pd.DataFrame({"label": ["pos"], "one": "w9 w8 " * 30, "two": "w2"})
    for number, frame in enumerate([first, odd]):
        frame.to_json(folder / f"{number}.jsonl", orient="records", lines=True)
    assert assert_same_output(model, tmp_path, "tsv", folder) == (41, 0)
    assert list(lrcore.dask.read(folder).rows.header.vocabulary) == list(
        lrcore.read(folder).vocabulary
    )


def test_bad_rows(client, model, shards, tmp_path):
    paths = shards(["w1", "w2"], [1, 0])
    paths[1].write_bytes(b"w3\ncaf\xe9\n")
    assert assert_same_output(model, tmp_path, "tsv", *paths, on_error="skip") == (4, 1)
    earlier = (tmp_path / "ours.tsv").read_bytes()
    with pytest.raises(lrcore.InputError, match=r"part1\.txt:2: .*--encoding"):
        lrcore.dask.score_file(model, paths, tmp_path / "ours.tsv")
    assert (tmp_path / "ours.tsv").read_bytes() == earlier
    with pytest.raises(lrcore.UsageError, match="also an input"):
        lrcore.dask.score_file(model, paths, paths[2])


def test_a_workers_warning_reaches_the_client(client, model, shards, tmp_path):
    paths = shards(["w1 w2", *["nichts Bekanntes"] * 10], [1])
    with pytest.warns(lrcore.DataWarning, match=r"part1\.txt: no row has a feature"):
        lrcore.dask.score_file(model, paths, tmp_path / "out.tsv")


def test_a_fasttext_model(client, reviews, shards, tmp_path):
    model = lrcore.load(Path(__file__).parents[1] / "model" / "version-4.lrc")
    paths = shards(texts := reviews(60)[0], [20, 20])
    assert assert_same_output(model, tmp_path, "csv", *paths, top=2) == (60, 0)
    column = dask.dataframe.from_pandas(pd.Series(texts), npartitions=2)
    found = lrcore.dask.predict_proba(model, column).compute()
    assert (found.to_numpy() == model.predict_proba(texts)).all()
    kept = lrcore.dask.filter(model, paths, tmp_path / "kept", classes="c2", top="50%").kept
    assert kept == model.filter(paths, tmp_path / "local", classes="c2", top="50%").kept


def test_a_dataframe(client, model, reviews):
    frame = pd.DataFrame({"text": [None, *reviews(39, seed=2)[0]]}, index=range(100, 140))
    wanted = frame.index.isin(range(110, 120))
    texts = dask.dataframe.from_pandas(frame.assign(drop=wanted), npartitions=4).query("~drop").text
    rows = frame.text[~wanted]
    chances = lrcore.dask.predict_proba(model, texts)
    assert list(chances.columns) == ["neg", "pos"]
    expected = pd.DataFrame(model.predict_proba(rows), rows.index, ["neg", "pos"])
    pd.testing.assert_frame_equal(chances.compute(), expected, check_exact=True)
    assert lrcore.dask.predict(model, texts).compute().tolist() == model.predict(rows).tolist()
    with pytest.raises(lrcore.UsageError, match="expected a Dask"):
        lrcore.dask.predict(model, rows)


def test_a_bag(client):
    rows = [{"good": 1}, {"bad": 2}, {"dull": 1}, {}, {"good": 0.5, "bad": 1}]
    model = lrcore.LogisticRegression().fit(rows, [2, 0, 1, 1, 0])
    bag = dask.bag.from_sequence(rows, npartitions=5).filter(bool)
    chances, labels = lrcore.dask.predict_proba(model, bag), lrcore.dask.predict(model, bag)
    rows.remove({})
    expected = model.predict_proba(rows).tolist(), model.predict(rows).tolist()
    model.fit(rows, [0, 1, 0, 1])  # too late to matter
    assert (list(map(list, chances.compute())), labels.compute()) == expected


@pytest.mark.parametrize("kind", ["several labels", "declining"])
def test_answers_that_are_not_one_label(client, reviews, shards, tmp_path, kind):
    texts, labels = reviews(120, ("a", "b", "c"))
    if kind == "several labels":
        labels = [[word for word in ("w1", "w2", "w3") if word in text.split()] for text in texts]
    model = lrcore.LogisticRegression(max_size="2kB").fit(texts, labels)
    if kind == "declining":
        model.min_probability = 0.45
    expected = list(model.predict(texts))
    assert any(expected)
    assert not all(expected)
    series = dask.dataframe.from_pandas(pd.Series(texts), npartitions=3)
    for rows in (series, dask.bag.from_sequence(texts, npartitions=3)):
        assert list(lrcore.dask.predict(model, rows).compute()) == expected
    paths = shards(texts, [50, 0])
    for name, options in [("tsv", {}), ("parquet", {}), ("jsonl", {"top": 2})]:
        assert assert_same_output(model, tmp_path, name, *paths, **options) == (120, 0)


@pytest.mark.parametrize("kind", ["files", "bag", "dataframe"])
def test_each_worker_gets_the_model_once(client, reviews, shards, tmp_path, kind):
    def drops(dask_worker):
        """Dask's memory manager takes a copy away from a worker that it finds idle."""
        events = dask_worker.state.stimulus_log
        return os.getpid(), sum(type(event).__name__ == "RemoveReplicasEvent" for event in events)

    earlier = dict(client.run(drops).values())
    arrivals = tmp_path / "arrivals"

    def arrive():
        with open(arrivals, "a") as file:
            print(os.getpid(), file=file)
        return Tokenizer()

    class Tokenizer:
        def __call__(self, text):
            return text.split()

        def __reduce__(self):
            return rebuild, ()

    def rebuild():
        return arrive()

    texts, labels = reviews(120)
    features = lrcore.TextFeatures(tokenizer=Tokenizer())
    model = lrcore.LogisticRegression(features=features).fit(texts, labels)
    if kind == "files":
        lrcore.dask.score_file(model, shards(texts, [10] * 11), tmp_path / "out.tsv")
    elif kind == "bag":
        lrcore.dask.predict(model, dask.bag.from_sequence(texts, npartitions=12)).compute()
    else:
        series = dask.dataframe.from_pandas(pd.Series(texts), npartitions=12)
        lrcore.dask.predict(model, series).compute()
    pids = list(map(int, arrivals.read_text().split()))
    dropped = {pid: count - earlier[pid] for pid, count in client.run(drops).values()}
    assert dropped.keys() & pids
    assert all(pids.count(pid) <= 1 + count for pid, count in dropped.items())


MEASURED_CLIENT = """
import sys, tracemalloc
import distributed, lrcore, lrcore.dask

address, path = sys.argv[1:]
model = lrcore.LogisticRegression(weighting="nb", max_passes=3, threshold="f1")
fitted = lrcore.LogisticRegression().fit(["w1", "w2"], ["pos", "neg"])
with distributed.Client(address):
    for n_rows in (100, *{sizes}):
        with open(path, "w") as file:
            file.write("pos\\tw1\\nneg\\tw2\\n" * (n_rows // 2))
        tracemalloc.start()
        {work}
        print(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
"""


def growth(client, tmp_path, work, few, many):
    """How much higher a client's memory peaks for many rows than for few.

    The client gets a process of its own, because this one also holds the scheduler.
    """
    program = MEASURED_CLIENT.format(work=work, sizes=(few, many))
    command = [sys.executable, "-c", program, client.scheduler.address, tmp_path / "rows.txt"]
    _, lower, higher = map(int, subprocess.check_output(command).split())
    return higher - lower


def test_the_clients_memory_is_flat_in_training(client, tmp_path):
    work = "lrcore.dask.cross_validate(model, lrcore.dask.read(path), folds=2, shuffle=True)"
    assert growth(client, tmp_path, work, 100, 500_000) < 500_000, "under a byte for each row"


def test_the_clients_memory_is_flat_in_the_default_recipe(client, tmp_path):
    """The rows are copies of a few hundred, so that a sample by content would have them all."""
    # Inner folds tell words apart by how common they are, and these all differ in that.
    line = "f'{row % 2}\\tw{int((row % 4999) ** 0.5)} v{row % 3}\\n'"
    work = (
        f"file = open(path, 'w'); file.writelines({line} for row in range(n_rows)); file.close(); "
        "lrcore.dask.fit(lrcore.LogisticRegression(max_passes=3), lrcore.dask.read(path))"
    )
    assert growth(client, tmp_path, work, 50_000, 400_000) < 350_000, "under a byte for each row"


def test_the_clients_memory_is_flat_in_scoring(client, tmp_path):
    work = "lrcore.dask.score_file(fitted, path, path + '.tsv', labelled=True)"
    # The smaller run already fills the chunks in which scores travel.
    assert growth(client, tmp_path, work, 500_000, 1_500_000) < 8_000_000
    assert (tmp_path / "rows.txt.tsv").stat().st_size > 40_000_000
