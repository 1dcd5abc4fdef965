"""A file that is no whole classifier gets one error, in little memory."""

import struct
import tracemalloc

import pytest

import lrcore

PRUNED = {"minn": 2, "maxn": 3, "quantised": (("cutoff", 300), ("qnorm", True))}


@pytest.fixture(params=[{"wordNgrams": 2}, PRUNED], ids=["dense", "pruned"])
def whole(request, trained):
    return trained(**request.param).read_bytes()


def test_a_cut_anywhere(whole, save):
    for size in [*range(4, 120), *range(120, len(whole), 211), len(whole) - 1]:
        with pytest.raises(lrcore.InputError, match=r"cut\.bin: .*damaged"):
            lrcore.load(save(whole[:size], "cut.bin"))


@pytest.mark.parametrize("count", [-2, 2**31 - 1])
@pytest.mark.parametrize(
    "at",
    [8, 32, 36, 64, 68, 72, 84],
    ids=["dim", "loss", "kind", "entries", "words", "labels", "kept"],
)
def test_an_impossible_count(whole, save, at, count):
    path = save(whole[:at] + struct.pack("<i", count) + whole[at + 4 :], "model.bin")
    lrcore.load(save(whole, "whole.bin"))
    tracemalloc.start()
    try:
        with pytest.raises(lrcore.InputError, match="damaged"):
            lrcore.load(path)
        assert tracemalloc.get_traced_memory()[1] < 10**6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("number", ["nan", "inf", "3e38"])
def test_a_weight_that_is_no_usable_number(whole, save, number):
    with pytest.raises(lrcore.InputError, match="not finite"):
        lrcore.load(save(whole[:-4] + struct.pack("<f", float(number)), "model.bin"))


def test_two_files_in_one(whole, save):
    with pytest.raises(lrcore.InputError, match="past the end"):
        lrcore.load(save(whole * 2, "model.bin"))


def test_a_later_version(whole, save):
    with pytest.raises(lrcore.InputError, match="version 13"):
        lrcore.load(save(whole[:4] + struct.pack("<i", 13) + whole[8:], "model.bin"))


def test_word_vectors(fasttext, save, tmp_path):
    settings = {"dim": 4, "bucket": 100, "epoch": 1, "minCount": 1, "thread": 12, "verbose": 0}
    vectors = fasttext.train_unsupervised(str(save("a few words\n" * 50)), **settings)
    vectors.save_model(str(tmp_path / "vectors.bin"))
    with pytest.raises(lrcore.InputError, match="word vectors, not a classifier"):
        lrcore.load(tmp_path / "vectors.bin")


def test_one_label(trained):
    with pytest.raises(lrcore.InputError, match="only one label"):
        lrcore.load(trained(labels=1))
