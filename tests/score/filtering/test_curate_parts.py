"""Jobs that share a folder, and shards that come later."""

import os
import shutil
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import pytest

import lrcore
from lrcore.formats.source import Source

# A job whose part is 2 never gets past opening its last shard, and says when it is there.
JOB = """
import pathlib, sys, time, lrcore
from lrcore.formats.source import Source
real = Source.open
def stuck(source):
    if source.path.endswith("09.jsonl"):
        pathlib.Path("stuck").touch()
        time.sleep(600)
    return real(source)
Source.open = stuck
lrcore.curate("crawl", "kept", models={"p": "m.lrc"}, where="p>0.5", part=sys.argv[1], threads=1)
"""


@pytest.fixture
def run(model, save, records):
    for number in range(12):
        save(f"crawl/{number:02}.jsonl", records[number::12])
    model.save("m.lrc")
    return partial(lrcore.curate, "crawl", models={"p": "m.lrc"}, where="p>0.5")


def results(folder):
    paths = [*Path(folder).glob("*.jsonl"), *Path(folder).glob("_lrcore/*.*")]
    return {path.name: path.read_bytes() for path in paths} | {"all": sorted(os.listdir(folder))}


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_four_jobs_at_once_of_which_one_is_killed(run):
    jobs = [subprocess.Popen([sys.executable, "-c", JOB, f"{n}/4"]) for n in (1, 2, 3, 4)]
    try:
        assert [jobs[n].wait(120) for n in (0, 2, 3)] == [0, 0, 0]
        while not Path("stuck").exists() and jobs[1].poll() is None:
            time.sleep(0.01)
        for part in (None, "2/4", "1/3"):
            with pytest.raises(lrcore.UsageError, match="another run is writing"):
                run("kept", part=part)
    finally:
        for job in jobs:
            job.kill()
    assert jobs[1].wait() == -signal.SIGKILL
    assert not Path("kept/_lrcore/summary.json").exists()
    assert run("kept", part="2/4").rows == 150
    run("whole")
    assert results("kept") == results("whole")


def test_the_parts_cover_each_shard_once(run, files):
    for number in range(1, 6):
        assert run(f"part{number}", part=(number, 5)).rows in (100, 150)
    names = [name for number in range(1, 6) for name in files(f"part{number}")]
    assert sorted(names) == sorted(files("crawl"))
    assert run("none", part="13/13") == (0, 0, 0)


@pytest.mark.filterwarnings("ignore::lrcore.DataWarning")
def test_a_shard_that_gives_no_file_still_ends_the_parts(run, save, summary_of):
    save("crawl/0.parquet", b"PAR1 and no more")
    for part in ("1/2", "2/2"):
        run("kept", rejected="others", part=part, on_error="skip")
    run("whole", on_error="skip")
    assert summary_of("kept") == summary_of("others") == summary_of("whole")
    assert summary_of("kept")["skipped"] == 1


def test_parts_with_other_rules_never_mix(run, files, monkeypatch):
    real = Source.open

    def open_after_another_part(source):
        if Path("kept/_lrcore/plan.json").exists():
            monkeypatch.setattr(Source, "open", real)
            run("kept", part="2/2", where="p<0.5")
        return real(source)

    monkeypatch.setattr(Source, "open", open_after_another_part)
    with pytest.raises(lrcore.UsageError, match="taken over"):
        run("kept", part="1/2", threads=1)
    run("alone", part="2/2", where="p<0.5")
    assert files("kept") == files("alone")
    with pytest.raises(lrcore.UsageError, match="another rule"):
        run("kept", part="1/2")


def test_a_later_run_takes_up_new_shards(run, model):
    shutil.move("crawl/00.jsonl", "late")
    run("kept")
    model.filter("crawl", "filtered")
    run("best", top=0.1)
    written = Path("kept/01.jsonl").stat().st_mtime_ns
    shutil.move("late", "crawl/00.jsonl")
    assert run("kept") == run("whole") == model.filter("crawl", "filtered")
    assert results("kept") == results("whole")
    assert Path("kept/01.jsonl").stat().st_mtime_ns == written
    with pytest.raises(lrcore.UsageError, match="--top needs the whole corpus"):
        run("best", top=0.1)


def test_a_folder_whose_parts_have_not_finished(run):
    run("scored", part="1/2")
    with pytest.raises(lrcore.UsageError, match="scored: the run that writes this folder has not"):
        lrcore.curate("scored", "best", top=0.1, by="p")
    with pytest.warns(lrcore.DataWarning, match="has not finished"):
        lrcore.curate("scored", "kept", where="id>9")
    run("scored", part="2/2")
    assert lrcore.curate("scored", "kept", where="id>9").rows == run("whole").kept


def test_a_shard_whose_bad_rows_were_skipped_may_be_repaired(run, save):
    whole = Path("crawl/03.jsonl").read_bytes()
    save("crawl/03.jsonl", whole[:-9])
    assert run("kept", on_error="skip").skipped == 1
    save("crawl/03.jsonl", whole)
    assert run("kept", on_error="skip") == run("whole")
    assert results("kept") == results("whole")
