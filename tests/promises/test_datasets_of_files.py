"""A Dataset pickled by an earlier release points at its file, which may have changed since."""

import json
import pickle
from pathlib import Path

import pytest

import lrcore


@pytest.fixture(params=["version-1", "version-2"])
def stored(request, tmp_path):
    """Return the texts, and a function that opens the Dataset with given ones in its file."""
    folder = Path(__file__).parent / request.param
    expected = json.loads((folder / "expected.json").read_text())

    def opened(texts):
        data = pickle.loads((folder / "dataset-of-file.pickle").read_bytes())
        data.texts.inputs.paths[:] = [str(path := tmp_path / "reviews.tsv")]
        if texts:
            rows = map("{}\t{}\n".format, expected["labels"], texts)
            path.write_text("label\ttext\n" + "".join(rows), "utf-8")
        return data

    return expected["texts"], opened


def test_its_texts_come_from_a_file_that_is_the_same(stored):
    texts, opened = stored
    assert opened(texts).texts([5, 0]) == [texts[5], texts[0]]


@pytest.mark.parametrize("change", [lambda own: own[::-1], lambda own: own[:-1], list.clear])
def test_its_texts_are_refused_once_the_file_has_changed_or_gone(stored, change):
    texts, opened = stored
    with pytest.raises(lrcore.InputError, match=r"reviews\.tsv: .* read it again"):
        opened(change(texts)).texts([0])
