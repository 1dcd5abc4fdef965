"""What shows that a model is still fit for its rows: its record, drift, and declining."""

import csv
import json
import re
from pathlib import Path

import numpy as np
import pytest

import lrcore as library


@pytest.fixture
def files(lrcore, corpus):
    """Write train.txt and test.txt, whose three classes have some wrong labels."""
    for seed, name in enumerate(("train.txt", "test.txt")):
        texts, codes = corpus(1500, 3, seed)
        texts[::4] = [" ".join(text.split()[:3]) for text in texts[::4]]
        Path(name).write_text("".join(map("__label__c{} {}\n".format, codes, texts)))


def shares(line):
    return [float(own) / 100 for own in re.findall(r"([\d.]+)%", line)]


@pytest.mark.usefixtures("files")
def test_info_tells_of_the_training(lrcore):
    fit = json.loads(lrcore("train", "train.txt", "-o", "m.lrc", "--json").out)["held_out"]
    record = json.loads(lrcore("info", "m.lrc", "--json").out)["training"]
    assert (record["lrcore"], record["rows"]) == (library.__version__, 1500)
    assert record["held_out"]["rows"] == fit["rows"]
    assert record["held_out"]["accuracy"] == pytest.approx(fit["accuracy"], abs=1e-4)
    assert re.search(r"training rows +1,500\nheld out +rows=", lrcore("info", "m.lrc").out)

    model = library.load("m.lrc")
    model.min_probability = 0.9
    model.save("changed.lrc")
    assert "held out" not in lrcore("info", "changed.lrc").out


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize(
    "options", [[], ["--max-size", "8kB"], ["--min-count", "3"], ["--valid", "test.txt"]]
)
def test_predict_compares_the_rows_with_held_out_ones(lrcore, options):
    lrcore("train", "train.txt", "-o", "m.lrc", "--min-accuracy", "0.97", *options)
    scored = lrcore("predict", "m.lrc", "test.txt")
    declined, unknown = map(shares, scored.err.splitlines()[-2:])
    assert declined[0] == pytest.approx(scored.out.count("\tNA\t") / 1500, abs=6e-4)
    assert declined[1] == pytest.approx(declined[0], abs=0.06)  # three standard errors
    known = library.load("m.lrc").weights
    rows = [set(line.split()[1:]) for line in Path("test.txt").read_text().splitlines()]
    exact = np.mean([word not in known for words in rows for word in words])
    assert unknown == pytest.approx([exact, exact], abs=0.025)

    other = lrcore("predict", "m.lrc", stdin="nothing of the kind\n" * 9).err.splitlines()[-2:]
    assert [shares(line) for line in other] == [[1, declined[1]], [1, unknown[1]]]


@pytest.mark.usefixtures("files")
def test_a_long_first_row_does_not_stand_for_all(lrcore):
    lrcore("train", "train.txt", "-o", "m.lrc")
    odd = " ".join(f"odd{number}" for number in range(20_000))
    Path("new.txt").write_text(f"__label__c0 {odd}\n" + Path("train.txt").read_text() * 30)
    assert shares(lrcore("predict", "m.lrc", "new.txt").err.splitlines()[-1])[0] < 0.1


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("n_rows", [200, 3000])
def test_a_large_corpus_knows_its_share_of_unknown_words(corpus, n_rows):
    model = library.LogisticRegression().fit(*corpus(n_rows))
    words = [word for text in corpus(1000, seed=1)[0] for word in set(text.split())]
    exact = np.mean([word not in model.weights for word in words])
    assert model._model.record.unknown_words == pytest.approx(exact, abs=0.025)


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize("options", [[], ["--all-classes"]])
def test_sweep_finds_the_cut_for_an_accuracy(lrcore, options):
    lrcore("train", "train.txt", "-o", "m.lrc")
    lrcore("predict", "m.lrc", "test.txt", "-o", "p.tsv", *options)
    point = json.loads(lrcore("sweep", "p.tsv", "--min-accuracy", 0.98, "--json", "--out", "s").out)
    lrcore(
        "predict", "m.lrc", "test.txt", "-o", "q.tsv", "--min-probability", point["min_probability"]
    )
    found = json.loads(lrcore("eval", "q.tsv", "--json").out)
    assert (found["answered"], found["accuracy"]) == (point["answered"], point["accuracy"])
    if not options:
        assert "--min-probability 0" in lrcore("sweep", "q.tsv", "--min-accuracy=0.9", status=2).err
    with open("s/answered.csv") as file:
        curve = [(float(row["answered"]), float(row["accuracy"])) for row in csv.DictReader(file)]
    assert max(share for share, right in curve if right >= 0.98) == point["answered"] < 1
    assert (
        "give one of"
        in lrcore("sweep", "p.tsv", "--min-accuracy=.9", "--min-recall=.9", status=2).err
    )


@pytest.mark.usefixtures("files")
def test_results_count_the_declined_rows_of_each_class(lrcore):
    lrcore("train", "train.txt", "-o", "m.lrc", "--min-accuracy", "0.97")
    lrcore("train", "train.txt", "-o", "all.lrc")
    pairs = [
        line.split("\t")[:2] for line in lrcore("predict", "m.lrc", "test.txt").out.splitlines()
    ]
    for against in ([], ["--against", "all.lrc"]):
        found = json.loads(
            lrcore("test", "m.lrc", "test.txt", "--out", "r", "--json", *against).out
        )
        for label, own in found["per_class"].items():
            assert own["rows"] == sum(truth == label for truth, _ in pairs)
            assert own["declined"] == pairs.count([label, "NA"]) > 0
        page = Path("r/report.html").read_text("utf-8")
        assert ">Declined</th>" in page
        assert 'id="answered-plot"' in page
    theirs = found["against"]["per_class"]
    f1s = {label: [own["f1"], theirs[label]["f1"]] for label, own in found["per_class"].items()}
    ranked = sorted(f1s.items(), key=lambda item: -abs(item[1][0] - item[1][1]))
    assert list(found["changes"].items()) == ranked
    assert "Changed most" in page
    assert Path("r/answered.png").exists()


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize("known", [("c0", "c1", "c2"), ("c0", "c1")])
def test_validation_rows_of_other_labels_teach_what_to_decline(lrcore, corpus, known):
    for name in ("train.txt", "test.txt"):
        lines = Path(name).read_text().splitlines(keepends=True)
        Path(name).write_text("".join(line for line in lines if line[9:11] in known))
    Path("outside.txt").write_text(
        "".join(f"__label__other {text}\n" for text in corpus(600, 7, 5)[0])
    )

    def train(*valid):
        options = "--min-accuracy", "0.9", "--json", "--valid", "test.txt", *valid
        fit = json.loads(lrcore("train", "train.txt", "-o", "m.lrc", *options).out)
        return fit, lrcore("predict", "m.lrc", "outside.txt").out.count("\tNA\t")

    (plain, before), (taught, after) = train(), train("--valid", "outside.txt")
    assert plain["out_of_scope"] is None
    assert before < after
    rows = [line.split("\t") for line in lrcore("predict", "m.lrc", "test.txt").out.splitlines()]
    accuracy = (sum(truth == said for truth, said, _ in rows) + after) / (len(rows) + 600)
    assert taught["out_of_scope"] == {"rows": 600, "declined": after, "accuracy": accuracy}
    tested = json.loads(lrcore("test", "m.lrc", "test.txt", "outside.txt", "--json").out)
    assert tested["per_class"]["other"]["declined"] == after


@pytest.mark.parametrize("options", [[], ["--top", "1"]])
def test_a_declined_row_differs_from_a_class_that_is_called_na(lrcore, options):
    library.LogisticRegression().fit(["a", "b", "c"] * 20, ["NA", "EU", "AS"] * 20).save("m.lrc")
    out = lrcore("predict", "m.lrc", "--min-probability", 0.6, *options, stdin="a\nz\n").out
    assert [line.split("\t")[0] for line in out.splitlines()] == ["NA", ""]
