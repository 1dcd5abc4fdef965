import bz2
import gzip
import io
import logging
import lzma
import pickle
import sys
import tracemalloc
from importlib import import_module

import pytest

from lrcore.core.errors import DataWarning, InputError, UsageError
from lrcore.data.reading import Reading, read
from lrcore.formats import source
from lrcore.schema.text import TextFeatures

SAMPLES = {
    "pairs": "+1 good 2 café 1\n-1 bad 0.5\n+1 fine 1\n",
    "svmlight": "+1 1:2 7:1\n-1 3:0.5\n+1 4:1\n",
    "text": "+1 a good café\n-1 bad, really\n+1 fine\n",
    "fasttext": "__label__+1 a good café\n__label__-1 bad, really\n__label__+1 fine\n",
}
MANY = "+1 a good film\n-1 a bad film\n" * 20


def contents(data):
    names = list(data.vocabulary)
    rows = [{n: v for n, v in zip(names, row, strict=True) if v} for row in data.to_csr().toarray()]
    return data.labels, rows


def failure(*paths, **options):
    with pytest.raises(InputError) as caught:
        read(*paths, **options)
    return caught.value


@pytest.mark.parametrize("name", SAMPLES)
def test_the_format_is_found_and_stated(save, caplog, name):
    with caplog.at_level(logging.INFO, "lrcore"):
        data = read(save(SAMPLES[name]))
    assert caplog.messages[0].endswith(f" as {name}")
    assert data.labels == ["+1", "-1", "+1"]
    assert data.schema.from_text == name.endswith("text")


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace(" ", "\t"),
        lambda text: text.replace(" ", "   "),
        lambda text: " " + text.replace("\n", " \n\n \t\n"),
        lambda text: text.rstrip(),
    ],
    ids=["bom", "crlf", "cr", "tabs", "runs", "blank lines", "no final newline"],
)
def test_ways_of_saving_change_nothing(save, name, change):
    clean = contents(read(save(SAMPLES[name])))
    assert contents(read(save(change(SAMPLES[name])))) == clean


@pytest.mark.parametrize("block_size", [1, 2, 7, 16])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_blocks_may_end_anywhere(save, monkeypatch, block_size, encoding):
    text = SAMPLES["text"].replace("\n", "\r\n")
    clean = contents(read(save(text)))
    monkeypatch.setattr(source, "BLOCK_SIZE", block_size)
    text = text.replace("\r\n", "\n") if block_size < 16 else text
    assert contents(read(save(text.encode(encoding)), encoding=encoding, format="text")) == clean


@pytest.mark.parametrize("inner", ["\r", "\x85", "\u2028", "\x0c"])
def test_other_line_breaks_never_end_a_line(save, inner):
    data = read(save(f"+1 a{inner}b{inner}c{inner}d\n-1 e\n"))
    assert data.texts([0]) == [f"a{inner}b{inner}c{inner}d"]


def test_a_no_break_space_ends_a_label_but_no_word_of_pairs(save):
    assert read(save("+1\xa0good film\n-1 bad film\n")).labels == ["+1", "-1"]
    assert list(read(save("+1 a\xa0b 1\n-1 c 1\n")).vocabulary) == ["a\xa0b", "c"]


@pytest.mark.parametrize("suffix", [".gz", ".bz2", ".xz", ".zst"])
def test_compressed_files_whole_joined_and_cut_short(save, suffix):
    zstd = import_module(source.codec("a.zst").module)
    module = {".gz": gzip, ".bz2": bz2, ".xz": lzma, ".zst": zstd}[suffix]
    packed = module.compress(MANY.encode())
    assert len(read(save(packed * 2, "a.txt" + suffix))) == 80
    assert "cannot decompress" in str(failure(save(packed[:-9], "a.txt" + suffix)))
    assert "cannot decompress" in str(failure(save(MANY, "a.txt" + suffix)))
    assert "compressed" in str(failure(save(packed)))


def test_bad_bytes_name_their_line_and_the_option(save):
    path = save((MANY * 2000).encode() + b"+1 caf\xe9 \x81\n")
    for encoding in (None, "cp1252"):
        error = failure(path, encoding=encoding)
        assert (error.path, error.line) == (str(path), 80_001)
        assert "--encoding" in str(error)
    assert "--encoding utf-16" in str(failure(save(MANY.encode("utf-16"))))
    with pytest.raises(UsageError, match="unknown encoding"):
        read(path, encoding="hex")


def test_a_line_past_the_limit_is_refused_without_being_held(save, monkeypatch):
    monkeypatch.setattr(source, "LINE_LIMIT", 24 << 20)
    path = save(MANY.encode() + b"+1 " + b"a" * (25 << 20))
    tracemalloc.start()
    error = failure(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert error.line == 41
    assert "limit" in str(error)
    assert peak < 12 << 20
    assert read(save(MANY + "+1 " + "a " * (2 << 20) + "z\n")).texts([40])[0].endswith("a z")


def test_svmlight_comments_queries_and_bare_labels(save):
    text = "# made by a tool\n+1 qid:1234567890123456789 5:1 2:1 5:2 # note\n-1\n-1 # none\n"
    assert contents(read(save(text))) == (["+1", "-1", "-1"], [{"5": 3, "2": 1}, {}, {}])


def test_a_hash_is_data_in_pairs(save):
    assert contents(read(save("+1 #9 1 good 1 good 2\n-1\n")))[1] == [{"#9": 1, "good": 3}, {}]


@pytest.mark.parametrize(
    ("good", "bad"),
    [
        ("+1 a 1", "-1 b nan"),
        ("+1 a 1", "-1 b 1,5"),
        ("+1 a 1", "-1 b 1 c"),
        ("+1 a 1", "-1 raw words here"),
        ("+1 1:1", "-1 2:inf"),
        ("+1 1:1", "2:1 3:1"),
        ("__label__a x y", "no label"),
    ],
)
def test_a_line_that_does_not_fit_the_rest_is_named(save, good, bad):
    assert failure(save(f"{good}\n\n{bad}\n")).line == 3


def test_decimal_commas_throughout_are_not_taken_for_text(save):
    assert failure(save("+1 good 0,5\n-1 bad 1,5\n")).line == 1


def test_sentences_with_numbers_are_not_taken_for_pairs(save):
    assert read(
        save("1 worth 5 stars\n0 top 10\n0 a waste of 2 hours\n1 see it\n")
    ).schema.from_text


@pytest.mark.parametrize("rest", ["a fine film", "fine 1 film 2"])
def test_labels_before_a_tab_may_hold_spaces(save, rest):
    data = read(save(f"very good\t{rest}\nvery bad\t{rest}\n"))
    assert data.labels == ["very good", "very bad"]
    assert data.schema.from_text == (rest == "a fine film")


def test_a_tab_inside_a_sentence_does_not_make_a_label(save):
    assert read(save("+1 good\tfilm\n-1 bad film\n+1 fine film\n")).labels == ["+1", "-1", "+1"]


def test_a_fasttext_label_may_come_last(save):
    data = read(save("good film __label__a\nbad film __label__b \n"))
    assert (data.labels, data.texts([1])) == (["a", "b"], ["bad film "])


@pytest.mark.parametrize(
    "top", ["label text\n", "Reviews of May\n\n", "# one note\n# another\n", "By me\nBy us\nOn 1\n"]
)
@pytest.mark.parametrize("rows", [MANY, "pos good 1\nneg bad 1\n" * 20])
def test_lines_above_the_data_are_named(save, top, rows):
    assert failure(save(top + rows)).line == 1


def test_a_stray_label_is_named_in_its_own_file(save):
    second = save("\n+1 fine\n0 what\n", "second.txt")
    error = failure(save(MANY * 50), second)
    assert (error.path, error.line) == (str(second), 3)
    with pytest.warns(DataWarning, match="second.txt:3"):
        assert len(read(save(MANY), second).classes) == 3


def test_unlabelled_sentences_are_not_classified_by_their_first_words(save):
    assert "--pos" in str(failure(save("".join(f"word{n}x is first\n" for n in range(30)))))


def test_two_files_of_sentences(save):
    files = {"pos": save("1 star more\n\nfine\n", "p"), "neg": save("bad\n", "n")}
    data = read(**files)
    assert (data.labels, data.texts([2, 0])) == (["+1", "+1", "-1"], ["bad", "1 star more"])
    assert Reading(**files).records().rows == [b"+1 1 star more\n", b"+1 fine\n", b"-1 bad\n"]
    with pytest.raises(UsageError, match="both"):
        read(pos=files["pos"])


def test_files_that_are_named_as_shards_are_not_taken_for_one_text_each(save, tmp_path):
    for label in ("neg", "pos"):
        save(f"{label} one\n{label} two\n", f"{label}/part-00000")
    with pytest.raises(InputError, match="give --format folders or --format text"):
        read(tmp_path)
    assert [len(read(tmp_path, format=name)) for name in ("folders", "text")] == [2, 4]


def test_a_folder_for_each_class(save, tmp_path):
    for name, text in {
        "so so/a": "one\ntwo\n",
        "bad/x/b": "",
        "bad/.hidden": "?",
        "README": "?",
    }.items():
        save(text, f"set/{name}")
    data = read(tmp_path / "set")
    assert (data.labels, data.texts([0, 1])) == (["bad", "so so"], ["", "one\ntwo"])
    assert Reading(tmp_path / "set").records().rows == [b"bad\t\n", b"so so\tone two\n"]
    broken = save(b"\xe9", "set/unsorted/c")
    assert failure(tmp_path / "set").path == str(broken)
    assert len(read(tmp_path / "set", classes=["bad", "so so"])) == 2


def test_standard_input_keeps_its_texts(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(MANY.encode())))
    data = pickle.loads(pickle.dumps(read("-")))
    assert data.texts([1]) == ["a bad film"]
    with pytest.raises(UsageError, match="twice"):
        Reading("-").records()


def test_fold_files_are_refused_if_the_file_has_changed(save):
    data = read(path := save(MANY))
    assert len(Reading(path).records(data).rows) == len(data)
    save(MANY.replace("a bad film", "a sad film"))
    assert data.texts([1]) == ["a bad film"]
    with pytest.raises(InputError, match="the rows changed"):
        Reading(path).records(data)


def test_files_must_exist_have_rows_and_be_of_one_kind(save, tmp_path):
    assert "No such file" in str(failure(tmp_path / "absent.txt"))
    assert "no rows" in str(failure(save("\n \n")))
    assert "one kind" in str(failure(save(MANY), save(SAMPLES["pairs"], "b.txt")))


def test_text_settings_are_default_for_text_and_declared_for_features(save):
    data = read(save("+1 とても良い映画でした\n-1 つまらない映画でした\n"))
    assert (data.features, "#良い" in data.vocabulary) == (TextFeatures(), True)
    path, declared = save(SAMPLES["pairs"]), TextFeatures(stem=True)
    assert read(path).features is None
    assert read(path, features=declared).features == declared


def test_the_public_corpora(corpora):
    folder = corpora / "rt-polarity"
    data = read(folder / "feature.txt")
    assert (len(data), len(data.vocabulary), len(data.matrix.indices)) == (10662, 15836, 103237)
    files = {side: folder / f"rt-polarity.{side}" for side in ("pos", "neg")}
    assert len(read(**files, encoding="cp1252")) == len(read(**files, encoding="latin-1")) == 10662
    assert read(corpora / "trec/train.txt", encoding="latin-1").classes == tuple("012345")


def test_a_control_character_is_a_word_of_pairs(save):
    data = read(save("+1 \x08 1 a 2\n-1 b 1\n\x1a"))
    assert (len(data), list(data.vocabulary)) == (2, ["\x08", "a", "b"])


def test_labels_alone_are_refused(save):
    assert "labels, but no features" in str(failure(save("+1\n-1\n+1\n")))
