"""Curating gzip shards on two cores, with a tenth of the rows kept."""

import gzip
import json
import sys
from functools import partial
from importlib import import_module
from itertools import count
from pathlib import Path

import numpy as np
import pytest

import lrcore
from benchmarks import files
from benchmarks.harness.cache import CORPORA, cached_file
from benchmarks.harness.timing import Side
from benchmarks.test_filtering import (
    corpus,
    datatrove,
    decompress,
    documents,
    shard,
    small_fasttext,
)
from benchmarks.test_memory import probe
from benchmarks.workloads import reviews

SECTION = "Curating"
N_SHARDS, KEPT = 16, 0.1


def questions() -> dict[str, list[int]]:
    """Three things to learn of the training reviews, so that three models have little in common."""
    texts, labels = reviews("train")
    sizes = np.array([*map(len, texts)])
    word_sizes = sizes / [len(text.split()) for text in texts]
    return {
        "liked": list(labels),
        "long": (sizes > np.median(sizes)).astype(int).tolist(),
        "formal": (word_sizes > np.median(word_sizes)).astype(int).tolist(),
    }


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for name, labels in questions().items():
        lrcore.LogisticRegression(max_size="1MB").fit(reviews("train").texts, labels).save(
            folder / name
        )
    return {name: folder / name for name in questions()}


@pytest.fixture
def out(tmp_path):
    """Gives a new folder at each call, since removing the last one is no part of the work."""
    return partial(next, (tmp_path / f"out-{number}" for number in count()))


@pytest.fixture
def crawl(tmp_path):
    return corpus(tmp_path / "crawl", shard("jsonl", "gzip"), N_SHARDS)


def crawl_size() -> float:
    return N_SHARDS * files.megabytes(shard("jsonl"))


def cuts_of(models: dict, texts: list[str]) -> dict[str, float]:
    """Return cuts that each keep the same share of what the earlier ones leave."""
    cuts, left = {}, np.array(texts, object)
    for name, path in models.items():
        scores = lrcore.load(path, positive="1").predict_proba(left)[:, 1]
        cuts[name] = float(np.quantile(scores, 1 - KEPT ** (1 / len(models))))
        left = left[scores >= cuts[name]]
    return cuts


def curating(sources, out, models: dict, cuts: dict[str, float], run=None, rules=(), **options):
    """Return a function that runs the whole job, and checks the share kept."""
    where = [*rules, *(f"{name}>={cut!r}" for name, cut in cuts.items())]

    def work() -> None:
        curate = run or partial(lrcore.curate, threads=2)
        result = curate(sources, out(), models=models, where=where, **options)
        assert result.kept / result.rows == pytest.approx(KEPT, abs=0.01)

    return work


def kept_ids(folder: Path) -> set[str]:
    shards = (gzip.decompress(path.read_bytes()) for path in folder.glob("*.gz"))
    return {json.loads(line)["id"] for data in shards for line in data.splitlines()}


@pytest.mark.skipif(not CORPORA, reason="needs the corpora: set LRCORE_DATA")
def test_three_of_fasttext(race, record, out, tmp_path):
    # No text comes twice, and the models are opened anew for each run, as they remember words.
    texts = list(
        dict.fromkeys([*documents(), *(t.replace("<br />", "\n") for t in reviews("train").texts)])
    )
    lines = [json.dumps({"id": str(row), "text": text}) + "\n" for row, text in enumerate(texts)]
    (source := tmp_path / "crawl").mkdir()
    for number in range(2):
        (source / f"{number}.jsonl.gz").write_bytes(
            gzip.compress("".join(lines[number::2]).encode(), 6)
        )
    size, language = sum(map(len, lines)) / 1e6, CORPORA / "fasttext" / "lid.176.ftz"
    paths = {
        name: small_fasttext(name, reviews("train").texts, questions()[name])
        for name in ("liked", "formal")
    }
    cuts, opened = cuts_of(paths, texts), {}

    def reopen() -> None:
        opened["lang"] = lrcore.load(language)
        opened.update({name: lrcore.load(path, positive="1") for name, path in paths.items()})

    rules = [(language, "en", 0.65), *((paths[name], "1", cut) for name, cut in cuts.items())]
    work = curating(source, out, opened, cuts, rules=["lang=en", "lang_score>=0.65"])
    peer = datatrove(source, size, "gzip", rules)
    ours, others = race(Side(work, size, prepare=reopen), {"peer": peer})
    differing = kept_ids(tmp_path / "out-0") ^ kept_ids(tmp_path / "theirs" / "kept")
    for text in (texts[int(row)] for row in differing):
        gaps = [abs(opened[name].hypothesis(text) - cut) for name, cut in cuts.items()]
        assert min(*gaps, abs(opened["lang"].hypothesis(text).max() - 0.65)) < 2e-4
    against = "datatrove with the same three"
    record("lid.176.ftz and two fastText classifiers", ours, against, others["peer"], 12, "s/MB")


def test_three_of_our_own(race, record, models, crawl, out):
    cuts = cuts_of(models, documents())

    def one_after_another() -> None:
        source = crawl
        for name, cut in cuts.items():
            model, folder = lrcore.load(models[name], threads=2), out()
            model.filter(source, folder, min_probability=cut, score_field=name)
            source = folder

    alone = {name: cuts_of({name: path}, documents())[name] for name, path in models.items()}

    def each_on_all() -> None:
        for name, path in models.items():
            lrcore.load(path, threads=2).filter(crawl, out(), min_probability=alone[name])

    sides = {
        "in turn": Side(one_after_another, crawl_size()),
        "apart": Side(each_on_all, crawl_size()),
    }
    ours, others = race(Side(curating(crawl, out, models, cuts), crawl_size()), sides)
    whole, chain = "three runs of filter on the corpus", "three, each on what the last kept"
    record("three 1 MB models", ours, whole, others["apart"], 2, "s/MB")
    record("the same, against a chain", ours, chain, others["in turn"], None, "s/MB")


def test_one_of_our_own(race, record, models, crawl, out):
    one = {"liked": models["liked"]}
    work = Side(curating(crawl, out, one, cuts_of(one, documents())), crawl_size())
    ours, others = race(work, {"peer": Side(partial(decompress, crawl), crawl_size())})
    record("one 1 MB model", ours, "only inflating the input", others["peer"], 0.45, "s/MB")


def pages() -> list[str]:
    """Four reviews make about as much text as a page of Common Crawl has."""
    texts = documents()
    return ["\n".join(texts[start : start + 4]) for start in range(0, len(texts), 4)]


def wet_records() -> list[bytes]:
    head = (
        "WARC/1.0\r\nWARC-Type: conversion\r\nWARC-Target-URI: https://example.org/{0}\r\n"
        "WARC-Date: 2024-05-18T01:58:10Z\r\nWARC-Record-ID: <urn:uuid:{0:036}>\r\n"
        "WARC-Refers-To: <urn:uuid:{0:036}>\r\nWARC-Block-Digest: sha1:{0:032}\r\n"
        "Content-Type: text/plain\r\nContent-Length: {1}\r\n\r\n"
    )
    texts = enumerate(map(str.encode, pages()))
    return [head.format(number, len(text)).encode() + text + b"\r\n\r\n" for number, text in texts]


def test_wet(race, record, models, out, tmp_path):
    warc, one = pytest.importorskip("fastwarc.warc"), {"liked": models["liked"]}
    # As in Common Crawl's files, each record is compressed by itself.
    members = (gzip.compress(record, 6) for record in wet_records())
    path = cached_file("pages.warc.wet.gz", lambda new: new.write_bytes(b"".join(members)))
    paths = corpus(tmp_path / "crawl", path, N_SHARDS // 2)
    size = len(paths) * sum(map(len, wet_records())) / 1e6

    def read() -> None:
        for path in paths:
            for own in warc.ArchiveIterator(str(path), parse_http=False):
                own.reader.read()

    # The library holds the GIL, so a second thread would serve only one side.
    work = curating(paths, out, one, cuts_of(one, pages()), partial(lrcore.curate, threads=1))
    ours, others = race(Side(work, size), {"peer": Side(read, size)})
    against = "FastWARC only reading it"
    record("WET, one 1 MB model, one core", ours, against, others["peer"], 0.5, "s/MB")


def test_two_workers(race, record, models, crawl, out, tmp_path):
    from benchmarks.test_dask import cluster

    job = partial(curating, crawl, models=models, cuts=cuts_of(models, documents()))
    local = partial(next, (tmp_path / f"local-{number}" for number in count()))
    with cluster(2):
        work = Side(job(out, run=import_module("lrcore.dask").curate), crawl_size())
        ours, others = race(work, {"local": Side(job(local), crawl_size())})
    for name in (*(path.name for path in crawl), "_lrcore/summary.json"):
        assert (tmp_path / "out-0" / name).read_bytes() == (
            tmp_path / "local-0" / name
        ).read_bytes()
    work = "three 1 MB models, two one-thread Dask workers"
    record(work, ours, "two local threads", others["local"], 0.85, "s/MB")


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
@pytest.mark.skipif("config.getoption('prepare')", reason="nothing to prepare")
def test_memory(record, models, tmp_path):
    def write(path: Path) -> None:
        rows = ({"site": f"s{row % 200}", "text": text} for row, text in enumerate(documents()))
        path.write_bytes(gzip.compress("".join(json.dumps(row) + "\n" for row in rows).encode(), 6))

    path, peaks = cached_file("sites.jsonl.gz", write), []
    for copies in (4, 40):
        corpus(source := tmp_path / str(copies), path, copies)
        peaks.append(probe("curate", models["liked"], source, tmp_path / "kept")["peak"])
    work = "peak memory under --top with --per, a million rows"
    record(work, peaks[1], "1.1 x the peak on a tenth", 1.1 * peaks[0], 1, "bytes")
