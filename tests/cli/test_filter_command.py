"""`lrcore curate` and `lrcore filter`, as they are typed."""

import json
from pathlib import Path

import lrcore as library
from lrcore.core.progress import show_progress


def test_options_and_messages(lrcore):
    texts = ["guten tag", "goede dag", "good day"]
    library.LogisticRegression().fit(texts * 5, ["de", "nl", "en"] * 5).save("m.lrc")
    Path("crawl").mkdir()
    lines = [json.dumps({"doc": {"body": text}}) for text in texts]
    Path("crawl/a.jsonl").write_text("\n".join([*lines, "{"]))
    words = ["filter", "m.lrc", "crawl/", "--out", "kept/", "--text", "doc.body"]
    assert "say with --class" in lrcore(*words, status=2).err
    words += ["--class", "de", "--class", "nl", "--score-field", "p", "--rejected", "others"]
    assert "a.jsonl:4: " in lrcore(*words, status=2).err
    done = lrcore(*words, "--on-error", "skip")
    assert not done.out
    assert "kept 2 of 4 rows (50.0%) in kept/" in done.err
    assert "skipped 1 " in done.err
    (other,) = map(json.loads, Path("others/a.jsonl").read_text().splitlines())
    assert other["doc"]["body"] == "good day"
    assert other["p"] < 0.5


def test_curating_in_two_steps(lrcore):
    texts = ["guten tag", "goede dag", "good day"]
    library.LogisticRegression().fit(texts * 5, ["de", "nl", "en"] * 5).save("a=b.lrc")
    Path("a.csv").write_text("id,text\n" + "".join(f"{n},{text}\n" for n, text in enumerate(texts)))
    words = ["curate", "a.csv", "--out", "scored", "--model", "lang=a=b.lrc"]
    assert "NAME=FILE" in lrcore(*words, "--model", "m.lrc", status=2).err
    assert "two models" in lrcore(*words, "--model", "lang=a=b.lrc", status=2).err
    words += ["--model", "near=a=b.lrc", "--class", "near=de", "--class", "near=nl"]
    assert "kept 3 of 3 rows" in lrcore(*words, "--part", "1/1").err
    assert "give it once" in lrcore(*words, "--per", "id", "--per", "lang", status=2).err
    rules = ["--where", "lang != DE", "--where", "near>=50%"]
    assert "kept 1 of 3 rows" in lrcore("curate", "scored", "--out", "kept", *rules).err
    header, row = Path("kept/a.csv").read_text().splitlines()
    assert header == "id,text,lang,lang_score,near"
    assert row.startswith("1,goede dag,nl,0.")


def test_progress_is_in_bytes_with_the_share_kept(tmp_path, monkeypatch, request):
    import tqdm

    shown = []
    show_progress(True)
    request.addfinalizer(lambda: show_progress(False))
    monkeypatch.setattr(tqdm.tqdm, "__exit__", lambda bar, *_: shown.append(bar.format_dict))
    model = library.LogisticRegression().fit(["good", "bad"] * 5, [1, 0] * 5)
    (tmp_path / "a.txt").write_text("good\nbad\nbad\nbad\n")
    model.filter(tmp_path / "a.txt", tmp_path / "kept")
    bar = shown[-1]
    assert (bar["n"], bar["total"], bar["unit"], bar["postfix"]) == (17, 17, "B", "25.0% kept")
