import json
from itertools import product
from pathlib import Path

from lrcore import LogisticRegression, TextFeatures

STORED = Path(__file__).parents[1] / "promises"


def test_info_describes_a_model(lrcore):
    LogisticRegression(3, weighting="count").fit(["a b", "c"], ["yes", "no"]).save("m.lrc")
    facts = json.loads(lrcore("info", "m.lrc", "--json").out)
    assert (facts["task"], facts["classes"], facts["features"]) == ("two classes", ["no", "yes"], 4)
    assert (facts["size"], facts["format_version"]) == (Path("m.lrc").stat().st_size, 3)
    assert facts["settings"]["penalty"] == 3
    shown = lrcore("info", "m.lrc").out
    assert all(part in shown for part in ("2: no, yes", "ngrams=2", "penalty=3.0", "raw text"))


def test_info_gives_the_version_of_the_file(lrcore):
    for name in ("six-classes.lrc", "model.txt"):
        assert "format version  1" in lrcore("info", STORED / "version-1" / name).out


def test_info_needs_no_tokeniser_and_prints_labels_as_text(lrcore):
    model = LogisticRegression(weighting="count", features=TextFeatures(tokenizer=list))
    model.fit(list("abcdefghijkl") * 3, [f"\x1b[{n}m" for n in range(12)] * 3).save("m.lrc")
    shown = lrcore("info", "m.lrc").out
    assert "and 2 more" in shown
    assert "\x1b" not in shown


def test_train_keeps_to_max_size_and_mentions_it_for_a_large_model(lrcore):
    words = " ".join("".join(own).rjust(2000, "x") for own in product("abcdefghij", repeat=3))
    Path("long.txt").write_text(f"+1 good {words}\n-1 bad\n")
    assert "--max-size" in lrcore("train", "long.txt", "--ngrams", 3, "-o", "m.lrc").err
    assert "--max-size" not in lrcore("train", "--example", "--max-size", "4kB", "-o", "m.lrc").err
    facts = json.loads(lrcore("info", "m.lrc", "--json").out)
    assert (facts["size"] <= 4000, facts["bits"], facts["settings"]["max_size"]) == (True, 8, 4000)
    assert "such as 500kB" in lrcore("cv", "--example", "--max-size", "small", status=2).err
