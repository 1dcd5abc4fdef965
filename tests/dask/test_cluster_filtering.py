"""A cluster filters a corpus as one machine does."""

import os
import subprocess
import sys

import pytest

pytest.importorskip("distributed")

import psutil

import lrcore
import lrcore.dask


def everything(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in paths}


@pytest.fixture(scope="module")
def model(reviews):
    return lrcore.LogisticRegression().fit(*reviews(300))


@pytest.mark.parametrize("rule", [{}, {"top": "20%", "score_field": "p"}], ids=["cut", "top"])
def test_the_same_folders(client, model, reviews, shards, tmp_path, rule):
    lines = [f'{{"text": "{text}"}}' for text in reviews(300, seed=1)[0]]
    paths = shards(lines, [0, 90, 100], ".jsonl")
    ours = lrcore.dask.filter(model, paths, tmp_path / "a/in", rejected=tmp_path / "a/out", **rule)
    assert ours == model.filter(paths, tmp_path / "b/in", rejected=tmp_path / "b/out", **rule)
    assert 0 < ours.kept < ours.rows == 300
    assert everything(tmp_path / "a") == everything(tmp_path / "b")


@pytest.mark.parametrize("rule", [{"part": "1/1"}, {"top": "20%", "by": "a", "per": "site"}])
def test_the_same_curated_folders(client, model, reviews, shards, tmp_path, rule):
    texts = reviews(300, seed=1)[0]
    lines = [f'{{"site": {row % 3}, "text": "{text}"}}' for row, text in enumerate(texts)]
    other = lrcore.LogisticRegression().fit(*reviews(200, seed=2))
    options = {"models": {"a": model, "m.b": other}, "where": ["m.b>0.2", "site!=2"], **rule}
    paths = shards(lines, [0, 90, 100], ".jsonl")
    ours = lrcore.dask.curate(paths, tmp_path / "a", **options)
    assert ours == lrcore.curate(paths, tmp_path / "b", **options)
    assert 0 < ours.kept < 200
    assert everything(tmp_path / "a") == everything(tmp_path / "b")


def test_no_input_is_written_over(client, model, reviews, tmp_path):
    rows = "".join(f"{label} {text}\n" for text, label in zip(*reviews(60), strict=True))
    (source := tmp_path / "predict.txt").write_text(rows)
    pattern = tmp_path / "*.txt"
    result = lrcore.dask.cross_validate(
        lrcore.LogisticRegression(weighting="count"), lrcore.dask.read(pattern), folds=2
    )
    for write in (
        lambda: result.write(tmp_path),
        lambda: lrcore.dask.score_file(model, pattern, source.as_uri()),
        lambda: lrcore.dask.filter(model, pattern, tmp_path.as_uri(), overwrite=True),
    ):
        with pytest.raises(lrcore.UsageError, match="input"):
            write()
    assert everything(tmp_path) == {source.relative_to(tmp_path): rows.encode()}


def test_the_command_names_a_bad_row_and_then_goes_on(client, model, shards, tmp_path):
    paths = shards(["w1", "w2", "w3"], [1, 1])
    paths[2].write_bytes(b"w3\ncaf\xe9\n")
    model.save(tmp_path / "m.lrc")
    words = [sys.executable, "-m", "lrcore", "filter", "m.lrc", "*.txt", "--out", "kept"]
    words += ["--min-probability", "0", "--scheduler", client.scheduler.address]
    options = {"capture_output": True, "text": True, "cwd": tmp_path}
    stopped = subprocess.run(words, check=False, **options)
    assert stopped.returncode == 2
    assert "part2.txt:2: " in stopped.stderr
    resumed = subprocess.run([*words, "--on-error", "skip"], check=True, **options)
    assert "2 of 3 shards were already finished" in resumed.stderr
    assert "kept 3 of 4 rows" in resumed.stderr


def test_a_worker_killed_in_mid_shard(own_client, reviews, shards, tmp_path):
    fuse, own_pid, ours = tmp_path / "fuse", os.getpid(), tmp_path / "ours"

    def tokenizer(text):
        if text == "the end" and os.getpid() != own_pid and fuse.exists():
            assert any(part.stat().st_size for part in ours.glob(".lrcore-*.tmp"))
            fuse.unlink()
            psutil.Process().kill()
        return text.split()

    texts, labels = reviews(300)
    features = lrcore.TextFeatures(tokenizer=tokenizer)
    model = lrcore.LogisticRegression(features=features).fit(texts, labels)
    lines = [text + " " * 10_000 for text in texts]  # so that a shard has several blocks
    lines[270] = "the end"
    fuse.touch()
    paths = shards(lines, [20, 20])
    assert lrcore.dask.filter(model, paths, ours) == model.filter(paths, tmp_path / "theirs")
    assert not fuse.exists()
    assert everything(ours) == everything(tmp_path / "theirs")
