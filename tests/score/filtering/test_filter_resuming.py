"""Runs that are interrupted, repeated, or in each other's way."""

import os
import random
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pytest

import lrcore
from lrcore.formats.source import Source

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")

# Forks a run for each line that it reads, and has that kill itself at the given file operation.
KILLER = """
import os, signal, sys, lrcore, lrcore.score.filtering.run, filelock
model, top = lrcore.load("model.lrc", threads=1), sys.argv[1] or None
model.filter("crawl", "warm", top=top)
for line in sys.stdin:
    left = int(line)
    if not os.fork():
        def count(event, _):
            global left
            left -= event in ("open", "os.rename", "os.remove", "os.mkdir")
            if left == 0 and event != "os.kill":
                os.kill(os.getpid(), signal.SIGKILL)
        sys.addaudithook(count)
        model.filter("crawl", "kept", rejected="others", top=top)
        print(int(line) - left, flush=True)
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
"""


@pytest.fixture
def opened(monkeypatch):
    """The names of the shards that have been read."""
    names, real = set(), Source.open
    monkeypatch.setattr(Source, "open", lambda own: names.add(Path(own.path).name) or real(own))
    return names


def everything(folder):
    paths = (path for path in Path(folder).rglob("*") if path.is_file() and path.name != "lock")
    return {path.relative_to(folder): path.read_bytes() for path in paths}


@posix
@pytest.mark.parametrize("top", ["", "30%"])
def test_killed_at_twenty_moments(model, crawl, files, opened, top):
    model.save("model.lrc")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen([sys.executable, "-c", KILLER, top], **pipes) as killer:

        def run_until(moment):
            print(moment, file=killer.stdin)
            return int(killer.stdout.readline())

        n_moments = run_until(10**9)
        assert killer.stdout.readline() == "0\n"
        whole, shards = [everything("kept"), everything("others")], files("kept")
        n_finished = set()
        for moment in random.Random(0).sample(range(1, n_moments), 20):
            shutil.rmtree("kept")
            shutil.rmtree("others")
            assert run_until(moment) == -signal.SIGKILL
            finished = {n: data for n, data in files("kept").items() if not n.endswith(".tmp")}
            assert finished.items() <= shards.items()
            opened.clear()
            lrcore.load("model.lrc").filter(crawl, "kept", rejected="others", top=top or None)
            assert [everything("kept"), everything("others")] == whole
            assert opened == {Path(name).name for name in shards if name not in finished}
            n_finished.add(len(finished))
        killer.stdin.close()
    assert len(n_finished) >= 3


@pytest.mark.parametrize("top", [None, "30%"])
def test_only_what_is_missing_is_made_again(model, crawl, files, opened, top):
    result, whole = model.filter(crawl, "kept", top=top), files("kept")
    opened.clear()
    assert model.filter(crawl, "kept", top=top) == result
    assert not opened
    Path("kept/a.jsonl").unlink()
    Path("kept/b.jsonl").write_bytes(whole["b.jsonl"][:-1])
    assert model.filter(crawl, "kept", top=top) == result
    assert (opened, files("kept")) == ({"a.jsonl", "b.jsonl"}, whole)


@pytest.mark.parametrize("removed", [False, True])
def test_a_bad_shard_may_be_repaired_or_removed(model, crawl, save, records, opened, removed):
    save("crawl/more/c.jsonl", [*records[400:], b"{"])
    with pytest.raises(lrcore.InputError):
        model.filter(crawl, "kept")
    save("crawl/more/c.jsonl", records[400:])
    if removed:
        shutil.rmtree("crawl/more")
    opened.clear()
    assert model.filter(crawl, "kept").rows == (400 if removed else 600)
    assert opened <= {"c.jsonl"}


def test_a_run_that_finished_nothing_leaves_no_claim(model, crawl):
    with pytest.raises(lrcore.InputError, match="body"):
        model.filter(crawl, "kept", text="body")
    assert model.filter(crawl, "kept").rows == 600


@pytest.mark.parametrize("change", ["model", "rule", "side", "content", "removed"])
def test_a_folder_of_other_work_is_refused(model, languages, crawl, save, records, files, change):
    model.filter(crawl, "kept", rejected="others")
    before, out, options = everything("kept"), "kept", {}
    if change == "model":
        model, options = languages, {"classes": "de"}
    elif change == "rule":
        options = {"min_probability": 0.7}
    elif change == "side":
        out, options = "others", {"rejected": "kept"}
    elif change == "removed":
        Path("crawl/b.jsonl").unlink()
    else:
        save("crawl/b.jsonl", records[:50])
    with pytest.raises(lrcore.UsageError, match=r"another .*--overwrite"):
        model.filter(crawl, out, **options)
    assert everything("kept") == before
    model.filter(crawl, out, overwrite=True, **options)
    model.filter(crawl, "fresh", **options | {"rejected": None})
    assert files(out) == files("fresh")


@pytest.mark.parametrize("overwrite", [False, True])
def test_files_that_are_not_ours_are_safe(model, crawl, save, files, overwrite):
    save("kept/a.jsonl", b"mine")
    save("kept/notes.txt", b"mine too")
    with pytest.raises(lrcore.UsageError, match=r'already has "a\.jsonl"'):
        model.filter(crawl, "kept", overwrite=overwrite)
    assert files("kept")["a.jsonl"] == b"mine"
    Path("kept/a.jsonl").unlink()
    with pytest.warns(lrcore.DataWarning, match=r'also holds "notes\.txt"'):
        model.filter(crawl, "kept", overwrite=overwrite)
    assert files("kept")["notes.txt"] == b"mine too"


def test_a_shard_that_was_planned_but_never_written_is_not_ours(model, crawl, save, files):
    save("crawl/z.jsonl", b"{")
    with pytest.raises(lrcore.InputError):
        model.filter(crawl, "kept")
    Path("crawl/z.jsonl").unlink()
    save("kept/z.jsonl", b"mine")
    with pytest.warns(lrcore.DataWarning, match="also holds"):
        model.filter(crawl, "kept", overwrite=True)
    assert files("kept")["z.jsonl"] == b"mine"


@pytest.mark.parametrize("on_error", ["stop", "skip"])
@pytest.mark.parametrize(
    "options",
    [
        {"text": "txet"},
        {"encoding": "utf-9"},
        {"format": "parquet"},
        {"score_field": "id"},
        {"score_field": "score"},  # which the plain lines cannot take
    ],
    ids=str,
)
def test_options_are_checked_before_anything_is_overwritten(model, crawl, save, options, on_error):
    save("crawl/0.jsonl", b"")
    save("z.txt", b"w1 w2\n")
    run = partial(model.filter, [crawl, "z.txt"], "kept", rejected="others", on_error=on_error)
    run()
    before = everything(".")
    with pytest.raises(lrcore.Error):
        run(overwrite=True, **options)
    assert everything(".") == before


@posix
@pytest.mark.parametrize(
    ("source", "out", "rejected"),
    [
        ("crawl", "crawl", None),
        ("crawl", "crawl/kept", None),
        ("crawl", "link/kept", None),
        ("crawl", "kept", "crawl/others"),
        ("crawl/**/*.jsonl", "crawl/kept", None),
        ("crawl/*", "crawl/kept", None),
        ("link/a.jsonl", "crawl", None),
        ("crawl", ".", None),
        ("crawl", "kept", "kept"),
        ("crawl", "kept", "kept/others"),
    ],
)
def test_outputs_must_be_apart(model, crawl, source, out, rejected):
    Path("link").symlink_to("crawl")
    before = everything(".")
    with pytest.raises(lrcore.UsageError, match="inside"):
        model.filter(source, out, rejected=rejected, overwrite=True)
    assert everything(".") == before


@posix
def test_a_link_from_the_output_to_the_input(model, crawl):
    Path("kept").mkdir()
    Path("kept/more").symlink_to("../crawl/more")
    with pytest.raises(lrcore.UsageError, match="also an input"):
        model.filter(crawl, "kept", overwrite=True)
    assert Path("crawl/more/c.jsonl").exists()


def test_an_output_may_be_beside_the_files_of_a_flat_glob(model, crawl):
    assert model.filter("crawl/*.jsonl", "crawl/kept") == model.filter(
        "crawl/*.jsonl", "crawl/kept"
    )


@contextmanager
def meanwhile(monkeypatch, action):
    """Do something, in a thread of its own, just as the last shard is first opened."""
    real, waiting = Source.open, [threading.Thread(target=action)]

    def open_after(source):
        if source.path.endswith("c.jsonl") and waiting:
            thread = waiting.pop()
            thread.start()
            thread.join()
        return real(source)

    with monkeypatch.context() as patch:
        patch.setattr(Source, "open", open_after)
        yield
    assert not waiting


def test_two_runs_on_one_folder(model, crawl, files, monkeypatch):
    errors = []

    def second_run():
        try:
            model.filter(crawl, "kept", top="5%", overwrite=True)
        except lrcore.UsageError as error:
            errors.append(str(error))

    with meanwhile(monkeypatch, second_run):
        assert model.filter(crawl, "kept") == model.filter(crawl, "alone")
    assert "another run is writing" in errors[0]
    assert files("kept") == files("alone")


def test_a_shard_that_changes_while_it_is_read(model, crawl, save, records, files, monkeypatch):
    with (
        meanwhile(monkeypatch, lambda: save("crawl/more/c.jsonl", records)),
        pytest.raises(lrcore.InputError, match=r"c\.jsonl: this file changed"),
    ):
        model.filter(crawl, "kept")
    assert list(files("kept")) == ["a.jsonl", "b.jsonl"]


@posix
@pytest.mark.parametrize("name", ["z.jsonl", "z.jsonl.gz", "z.parquet"])
def test_a_disk_with_no_more_room(model, crawl, records, files, name):
    """A limit on the size of a file makes a write fail as a full disk does."""
    import resource

    import pandas as pd

    noise = random.Random(0)
    frame = pd.DataFrame(
        {"text": ["w1"] * 99, "id": [noise.randbytes(999).hex() for _ in range(99)]}
    )
    if "parquet" in name:
        frame.to_parquet(f"crawl/{name}")
    else:
        frame.to_json(f"crawl/{name}", orient="records", lines=True)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
    try:
        with pytest.raises(OSError, match=f"too large.*kept/{name}"):
            model.filter(crawl, "kept", min_probability=0)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert b"".join(files("kept").values()) == b"".join(records)
    assert model.filter(crawl, "kept", min_probability=0).kept == 699
