"""The fields that `curate` adds, and the rows that its rules keep."""

import json
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lrcore
from lrcore.api.base import state_of
from lrcore.api.estimator import estimator_of


@pytest.fixture
def models(model, languages, topics):
    return {"lang": languages, "quality": model, "topic": topics}


@pytest.fixture
def answers(model, languages, topics, texts):
    return pd.DataFrame(
        {
            "id": range(len(texts)),
            "text": texts,
            "lang": languages.predict(texts).tolist(),
            "lang_score": languages.predict_proba(texts).max(axis=1),
            "quality": model.predict_proba(texts)[:, 1],
            "topic": topics.predict(texts),
            "topic_score": topics.predict_proba(texts).max(axis=1),
        }
    )


def lines(*rows):
    return [f"{json.dumps(row)}\n".encode() for row in rows]


def test_each_kind_of_model_adds_its_fields(models, crawl, answers, rows_in):
    assert lrcore.curate(crawl, "scored", models=models) == (600, 600, 0)
    assert rows_in("scored") == answers.to_dict("records")


def test_classes_give_a_probability(languages, crawl, texts, rows_in):
    languages.save("m.lrc")
    lrcore.curate(crawl, "scored", models={"p": Path("m.lrc")}, classes={"p": "DE, nl"})
    chances = languages.predict_proba(texts)[:, np.isin(languages.classes, ["de", "nl"])]
    assert [[*row][2:] for row in rows_in("scored")] == [["p"]] * 600
    assert [row["p"] for row in rows_in("scored")] == pytest.approx(chances.sum(axis=1))


def test_two_classes_with_no_positive_one_give_a_label(save, rows_in):
    model = lrcore.LogisticRegression().fit(["up", "down"] * 5, ["high", "low"] * 5)
    save("a.jsonl", lines({"text": "up"}, {"text": "down"}))
    lrcore.curate("a.jsonl", "scored", models={"m": model})
    best = model.predict_proba(["up", "down"]).max(axis=1)
    assert [row["m"] for row in rows_in("scored")] == ["high", "low"]
    assert [row["m_score"] for row in rows_in("scored")] == pytest.approx(best)


@pytest.mark.parametrize(
    ("where", "query"),
    [
        (["lang=de,NL"], "lang in ['de', 'nl']"),
        (["lang != 'de'", "quality<0.4"], "lang != 'de' and quality < 0.4"),
        (["lang_score>=0.4", "id <= 100", "id>10"], "lang_score >= 0.4 and 10 < id <= 100"),
        (["id=1,2.0,+3", "id!=1"], "id in [2, 3]"),
        (["topic=w1,w2"], "topic.map({'w1', 'w2'}.intersection).astype('bool')"),
        (["topic!=w3", "quality>45%"], "topic.map({'w3'}.isdisjoint) and quality > 0.45"),
    ],
)
def test_one_pass_and_two_keep_the_same_rows(models, crawl, answers, rows_in, files, where, query):
    query = query.replace("{'w1', 'w2'}", "@some").replace("{'w3'}", "@one")
    sets = {"some": {"w1", "w2"}, "one": {"w3"}}
    expected = answers.query(query, engine="python", local_dict=sets).to_dict("records")
    lrcore.curate(crawl, "kept", models=models, where=where)
    assert rows_in("kept") == expected != []
    lrcore.curate(crawl, "scored", models=models)
    lrcore.curate("scored", "again", where=where)
    assert files("again") == files("kept")


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet"])
def test_a_declined_row_has_no_label(languages, texts, save, suffix):
    unsure = estimator_of(replace(state_of(languages).model, min_probability=0.45))
    frame, labels = pd.DataFrame({"text": texts, "n": 1}), unsure.predict(texts).tolist()
    options = {"orient": "records", "lines": True} if suffix == "jsonl" else {"index": False}
    getattr(frame, f"to_{suffix.removesuffix('l')}")(f"a.{suffix}", **options)
    lrcore.curate(f"a.{suffix}", "scored", models={"lang": unsure})
    assert 0 < labels.count(None) < 600
    for rule, count in (("lang=de", labels.count("de")), ("lang!=de", 600 - labels.count("de"))):
        once = lrcore.curate(f"a.{suffix}", f"{rule} 1", models={"lang": unsure}, where=rule)
        assert once == lrcore.curate("scored", f"{rule} 2", where=rule) == (600, count, 0)


def test_classes_that_differ_only_in_case(save, rows_in):
    model = lrcore.LogisticRegression().fit(["one", "two", "six"] * 5, ["a", "b", "c"] * 5)
    record = state_of(model).model
    model = estimator_of(replace(record, task=replace(record.task, classes=("US", "us", "c"))))
    save("a.jsonl", lines({"text": "one"}, {"text": "two"}))
    lrcore.curate("a.jsonl", "kept", models={"m": model}, where="m=us")
    assert [row["text"] for row in rows_in("kept")] == ["two"]


def test_a_removed_row_skips_the_later_models(model, crawl, texts, rows_in, summary_of):
    seen = []
    features = lrcore.TextFeatures(tokenizer=lambda text: seen.append(text) or text.split())
    last = lrcore.LogisticRegression(features=features).fit(texts, [0, 1] * 300)
    options = {"models": {"first": model, "last": last}, "where": ["first>0.5", "id>=300"]}
    seen.clear()
    lrcore.curate(crawl, "kept", **options)
    assert set(seen) == {row["text"] for row in rows_in("kept")} != set()
    lrcore.curate(crawl, "both", rejected="others", **options)
    assert all(0 < row["last"] < 1 for row in rows_in("others"))
    assert (rows_in("both"), summary_of("both")) == (rows_in("kept"), summary_of("kept"))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("stored", [False, True])
def test_top_takes_its_share_of_each_group(models, crawl, answers, rows_in, summary_of, stored):
    if stored:
        lrcore.curate(crawl, "scored", models=models)
    source, used = ("scored", None) if stored else (crawl, models)
    options = {"where": "lang_score>0.35", "top": "10%", "by": "quality", "per": "lang"}
    lrcore.curate(source, "kept", models=used, rejected="others", **options)
    kept, groups = pd.DataFrame(rows_in("kept")), summary_of("kept")["groups"]
    assert len(groups) == answers.lang.nunique() > 2
    for name, own in answers.groupby("lang"):
        ranked = own[own.lang_score > 0.35]
        best = ranked.nlargest(round(len(ranked) / 10), "quality")
        assert sorted(best.id) == kept.id[kept.lang == name].tolist()
        *counts, cut = groups[name].values()
        assert counts == [len(own), len(ranked), len(best)]
        assert (ranked.quality >= (np.inf if cut is None else cut)).sum() == len(best)
    every = sorted(rows_in("kept") + rows_in("others"), key=lambda row: row["id"])
    assert every == answers.to_dict("records")


def test_ties_and_spellings_within_groups(save, rows_in, summary_of):
    sites = ["a", "A ", 1, 1.0, None, "b"]
    for name in "xy":
        save(f"crawl/{name}.jsonl", lines(*({"site": site, "stars": 4} for site in sites * 50)))
    with pytest.warns(lrcore.DataWarning, match="in 4 of the groups"):
        lrcore.curate("crawl", "kept", top=0.1, by="stars", per="site")
    groups = summary_of("kept")["groups"]
    assert {name: own["kept"] for name, own in groups.items()} == {
        "A": 20,
        "1": 20,
        "": 10,
        "b": 10,
    }
    assert Counter(own["kept"] for own in summary_of("kept")["shards"].values()) == {30: 2}


@pytest.mark.parametrize("n_shards", [1, 2])
def test_too_many_groups_even_of_removed_rows(save, files, n_shards):
    def run(count):
        for shard in range(n_shards):
            save(f"crawl/{shard}.jsonl", lines(*({"id": n} for n in range(shard, count, n_shards))))
        return lrcore.curate("crawl", "kept", where="id<9", top=1.0, by="id", per="id")

    with pytest.raises(lrcore.UsageError, match="limit of 10,000 values"):
        run(10_001)
    assert files("kept") == {}
    assert run(10_000).kept == 9


@pytest.mark.parametrize(
    ("content", "where", "expected"),
    [
        ("id;p\n1;0,25\n2;0,75\n3;1.000,5\n", "p>0,5", [2, 3]),
        ("id,p\n1,10%\n2,90%\n", "P<0.5", [1]),
        ("id,day\n1,2024-04-30\n2,2024-05-01T10:00:00Z\n", "day>=2024-05-01", [2]),
        ("id,day\n1,30.04.2024\n2,01.05.2024\n", "day<2024-05-01", [1]),
        ('id,city\n1,"Paris, Texas"\n2,Paris\n3,\n', 'city="Paris, Texas",Rome', [1]),
        ("id,kind\n1,News.\n2,\n3,blog\n", 'kind!=news,""', [3]),
        ("id,key\n1,<urn:1>\n2,<urn:2>\n", "key!=<urn:1>", [2]),
        ("id,ok\n1,TRUE\n2,false\n", "ok=true", [1]),
        ("id,url\n1,http://a/?b=c\n2,x\n", "url=http://a/?b=c", [1]),
    ],
)
def test_stored_values_as_people_write_them(save, content, where, expected):
    save("a.csv", content.encode())
    lrcore.curate("a.csv", "kept", where=where)
    header, *rows = Path("kept/a.csv").read_text().splitlines()
    assert (header, [int(row[0]) for row in rows]) == (content.partition("\n")[0], expected)


@pytest.mark.parametrize(
    ("where", "message"), [("day>2024", "holds dates"), ("n>2024-01-01", "numbers")]
)
def test_dates_and_numbers_are_not_compared(save, where, message):
    save("a.jsonl", lines({"day": "2024-05-01", "n": 3}))
    with pytest.raises(lrcore.InputError, match=message):
        lrcore.curate("a.jsonl", "kept", where=where)


def test_a_folder_name_and_an_inner_field_are_fields(save, rows_in):
    for year in (2023, 2024):
        save(f"crawl/year={year}/a.jsonl", lines(*({"m": {"n": n, "y": year}} for n in range(3))))
    lrcore.curate("crawl", "kept", where=["year>=2024", "m.n!=1"])
    assert rows_in("kept") == [{"m": {"n": n, "y": 2024}} for n in (0, 2)]


@pytest.mark.parametrize(
    ("options", "bad", "message"),
    [
        ({"where": "p!=3"}, {}, 'lacks the field "p"'),
        ({"where": "p<3"}, {}, 'lacks the field "p"'),
        ({"where": "p<3"}, {"p": None}, '"p" is empty'),
        ({"where": "p<3"}, {"p": "low"}, '"p" is "low"'),
        ({"top": 1.0, "by": "p"}, {"p": [1]}, "not a number"),
        ({"top": 1.0, "by": "id", "per": "p"}, {}, 'lacks the field "p"'),
    ],
)
def test_a_row_that_a_rule_cannot_judge_is_bad(save, rows_in, options, bad, message):
    save("a.jsonl", lines(*[{"id": 1, "p": 1}] * 150, {"id": 2, **bad}))
    with pytest.raises(lrcore.InputError, match=rf"a\.jsonl:151: .*{message}"):
        lrcore.curate("a.jsonl", "kept", **options)
    result = lrcore.curate("a.jsonl", "kept", rejected="others", on_error="skip", **options)
    assert (result, rows_in("others")) == ((151, 150, 1), [])


@pytest.mark.parametrize("other", ["0.csv", "z.csv", "z.txt"])
def test_a_shard_without_the_field_has_only_bad_rows(save, other):
    save("crawl/a.csv", b"text,p\nw1 w2,1\n")
    save(f"crawl/{other}", b"id,text\n1,w1 w2\n" if "csv" in other else b"w1 w2\n")
    sources = ["crawl/a.csv", f"crawl/{other}"]
    with pytest.raises(lrcore.InputError, match=f"{other}:.*lacks the field"):
        lrcore.curate(sources, "kept", where="p!=2")
    assert lrcore.curate(sources, "kept", where="p!=2", on_error="skip") == (2, 1, 1)


def test_a_value_that_no_row_has(crawl):
    with pytest.warns(lrcore.DataWarning, match="no row meets id=x; one has id=0"):
        lrcore.curate(crawl, "kept", where="id=x")


def test_each_model_reads_its_own_columns(save, texts, rows_in):
    frame = pd.DataFrame({"title": texts[::-1], "body": texts, "age": range(600)})
    labels = [int(text[1] < "4") for text in texts]
    frame.assign(label=labels).to_csv("train.csv", index=False)
    models = {
        name: lrcore.LogisticRegression().fit(lrcore.read("train.csv", text=name[1:]))
        for name in ("_title", "_body")
    }
    models["table"] = lrcore.LogisticRegression(text="title", number="age").fit(frame, labels)
    frame.to_json("a.jsonl", orient="records", lines=True)
    lrcore.curate("a.jsonl", "scored", models=models)
    for name, model in models.items():
        expected = model.predict_proba(frame if name == "table" else frame[name[1:]])[:, 1]
        assert [row[name] for row in rows_in("scored")] == pytest.approx(expected)
    lrcore.curate("a.jsonl", "same text", models=models, text="title")
    assert [row["table"] for row in rows_in("same text")] == pytest.approx(expected)
    models["table"] = lrcore.LogisticRegression(number="age").fit(frame[["age"]], labels)
    assert lrcore.curate("a.jsonl", "no text", models=models, text="title").kept == 600


def test_groups_count_the_rows_that_a_later_model_removes(models, crawl, answers, summary_of):
    lrcore.curate(crawl, "kept", models=models, where="quality>0.5")
    groups = summary_of("kept")["groups"]
    assert {name: own["rows"] for name, own in groups.items()} == Counter(answers.lang)


def test_the_summary_counts_each_rule(models, crawl, answers, summary_of):
    lrcore.curate(crawl, "kept", models=models, where=["quality>0.5", "lang=de", "id<500"])
    found, left = summary_of("kept"), answers[answers.id < 500]
    german = left[left.lang == "de"]
    assert found["rules"] == [
        {"rule": "id<500", "rows": 600, "removed": 100},
        {"rule": "lang=de", "rows": 500, "removed": 500 - len(german)},
        {"rule": "quality>0.5", "rows": len(german), "removed": (german.quality <= 0.5).sum()},
    ]
    assert {name: own["rows"] for name, own in found["groups"].items()} == Counter(left.lang)
    for name, rows in (("id", answers), ("lang_score", left), ("quality", german)):
        edges, counts = found["histograms"][name].values()
        assert (
            counts == np.histogram(np.where(rows[name] == 1, 0.999, rows[name]), edges)[0].tolist()
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"where": "qualty>0.5"}, 'no field "qualty"; the rows have "id", "text", and .*"quality"'),
        ({"top": 0.1, "by": "quality", "per": "site"}, 'no field "site"'),
        ({"where": "lang=de,xx"}, 'no class "xx"; it has "de", "en"'),
        *(
            ({"where": [rule]}, "=, !=, <, <=, > and >=")
            for rule in ("id==1", "id~1", "id", "id=", 3)
        ),
        *(
            ({"where": rule}, "a --where of its own")
            for rule in ("lang=de or lang=nl", "id=1,id<5", "id!=1 id<5", "id!=[1,2]")
        ),
        ({"top": 0.1, "per": ["lang"]}, "name of one field"),
        ({"where": "lang>0.5"}, "use lang_score"),
        ({"where": "quality=good"}, "is a probability"),
        ({"where": "quality>65"}, "from 0 to 1"),
        ({"where": "id>many"}, "one number"),
        ({"by": "quality"}, "go with --top"),
        ({"top": 0.1, "models": {}}, "say with --by"),
        ({"top": 0.1, "by": "lang"}, "such as lang_score"),
        ({"top": 0.1, "per": "quality"}, "is a probability"),
        ({"classes": {"language": "de"}}, 'no model is named "language"; the models are "lang"'),
        ({"classes": "de"}, "dict by name"),
        ({"models": {"a": 3}}, "must be a path"),
        ({"part": "0/4"}, "from 1"),
        ({"part": "1/4", "top": 0.1}, "whole corpus"),
        ({"part": "1/4", "overwrite": True}, "other parts"),
    ],
    ids=str,
)
def test_a_wrong_option_is_refused_before_any_work(models, crawl, options, message):
    with pytest.raises(lrcore.UsageError, match=message):
        lrcore.curate(crawl, "kept", **{"models": models, **options})
    assert not Path("kept").exists()


@pytest.mark.parametrize("names", [["a", "a_score"], ["a", "a.b"], ["a>b"], ["a..b"], [""]])
def test_names_that_cannot_work(languages, crawl, names):
    with pytest.raises(lrcore.UsageError, match=r"rename one|cannot name a model"):
        lrcore.curate(crawl, "kept", models=dict.fromkeys(names, languages))
