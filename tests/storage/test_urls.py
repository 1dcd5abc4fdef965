"""URLs, against an S3 server and a web server that the tests start on this machine."""

import gzip
import io
import json
import logging
import os
import pickle
import random
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path

import pandas as pd
import pytest

import lrcore
from lrcore.cli.commands import lrcore as commands
from lrcore.core.wording import without_secrets
from lrcore.formats.source import Source
from lrcore.storage.output import atomic_write

fsspec = pytest.importorskip("fsspec")

TEXTS = [f"{word} film number {n}" for n in range(50) for word in ("fine", "dull")]
LABELS = ["pos", "neg"] * 50
_numbers = count()


@pytest.fixture
def bucket(store, tmp_path, monkeypatch):
    """A new bucket's URL. Its crawl/ has the same files as the local folder of that name."""
    monkeypatch.chdir(tmp_path)
    Path("crawl/more").mkdir(parents=True)
    frame = pd.DataFrame({"text": TEXTS, "label": LABELS})
    frame[:40].to_json("crawl/a.jsonl.gz", orient="records", lines=True)
    frame[40:70].to_csv("crawl/b.csv", index=False)
    frame[70:].to_parquet("crawl/more/c.parquet", index=False)
    Path("crawl/_SUCCESS").touch()
    url = f"s3://bucket{next(_numbers)}"
    store.mkdir(url)
    store.put("crawl/", f"{url}/crawl/", recursive=True)
    return url


@pytest.fixture(scope="module")
def model():
    return lrcore.LogisticRegression().fit(TEXTS, LABELS)


@pytest.mark.parametrize(
    ("source", "rule"), [("crawl/", {"top": "20%"}), ("crawl/**/*.*", {"min_probability": 0.5})]
)
def test_s3_in_and_out_gives_what_a_disk_does(store, bucket, model, monkeypatch, source, rule):
    result = model.filter(f"{bucket}/{source}", f"{bucket}/kept/", **rule)
    assert result == model.filter(source, "kept", **rule)
    assert 0 < result.kept < result.rows == 100
    for name in ("a.jsonl.gz", "b.csv", "more/c.parquet", "_lrcore/summary.json"):
        assert store.cat(f"{bucket}/kept/{name}") == Path("kept", name).read_bytes()
    monkeypatch.delattr(Source, "open")  # so no shard can be read again
    assert model.filter(f"{bucket}/{source}", f"{bucket}/kept/", **rule) == result
    store.pipe(f"{bucket}/crawl/b.csv", Path("crawl/b.csv").read_bytes().upper())
    with pytest.raises(lrcore.UsageError, match="another input"):
        model.filter(f"{bucket}/{source}", f"{bucket}/kept/", **rule)


def test_parts_share_a_folder_in_a_store(store, bucket, model):
    run = partial(lrcore.curate, models={"p": model}, where="p>0.5")
    with ThreadPoolExecutor(3) as pool:
        parts = [
            pool.submit(run, f"{bucket}/crawl", f"{bucket}/kept", part=(n, 3)) for n in (1, 2, 3)
        ]
    assert sum(part.result().kept for part in parts) == run("crawl", "kept").kept > 0
    for name in ("a.jsonl.gz", "b.csv", "more/c.parquet", "_lrcore/summary.json"):
        assert store.cat(f"{bucket}/kept/{name}") == Path("kept", name).read_bytes()


def test_an_object_appears_only_when_whole(store, bucket):
    data = random.Random(0).randbytes(1 << 20) * 17  # more than one part

    def write(fails):
        with atomic_write(f"{bucket}/large") as file:
            file.write(data)
            assert not store.exists(f"{bucket}/large")
            if fails:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write(fails=True)
    assert not store.exists(f"{bucket}/large")
    assert not store.list_multipart_uploads(bucket.removeprefix("s3://"))
    write(fails=False)
    assert store.cat(f"{bucket}/large") == data


def test_the_parts_of_an_upload_are_equal(store, bucket):
    name = bucket.removeprefix("s3://")
    with atomic_write(f"{bucket}/large") as file:
        for size in (17, 10, 12):
            file.write(bytes(size << 20))
        [upload] = store.list_multipart_uploads(name)
        listed = store.call_s3("list_parts", Bucket=name, Key="large", UploadId=upload["UploadId"])
    assert [part["Size"] for part in listed["Parts"]] == [16 << 20] * 2
    assert store.size(f"{bucket}/large") == 39 << 20


@pytest.mark.parametrize("source", ["crawl", "crawl/", "crawl/*", "crawl/**"])
@pytest.mark.parametrize("ending", ["", "/", "_$folder$"])
def test_empty_objects_that_mark_folders(store, bucket, model, source, ending):
    for folder in ("crawl", "crawl/more"):
        store.call_s3("put_object", Bucket=bucket.removeprefix("s3://"), Key=folder + ending)
    assert len(lrcore.read(f"{bucket}/{source}")) == 100
    assert model.filter(f"{bucket}/{source}", "kept") == (100, 50, 0)
    assert sorted(os.listdir("kept")) == ["_lrcore", "a.jsonl.gz", "b.csv", "more"]


def test_a_second_run_on_a_store_stops_the_first(store, bucket, model, monkeypatch):
    run, real = partial(model.filter, "crawl/b.csv", f"{bucket}/kept"), Source.open

    def open_after_another_run(source):
        if store.exists(f"{bucket}/kept/_lrcore/plan.json"):  # so the first run has begun
            monkeypatch.setattr(Source, "open", real)
            run(min_probability=0, overwrite=True)
        return real(source)

    monkeypatch.setattr(Source, "open", open_after_another_run)
    with pytest.raises(lrcore.UsageError, match="another run has taken over"):
        run()
    assert store.cat(f"{bucket}/kept/b.csv") == Path("crawl/b.csv").read_bytes()
    assert json.loads(store.cat(f"{bucket}/kept/_lrcore/summary.json"))["kept"] == 30


def test_train_and_predict(store, bucket):
    def command(*words):
        subprocess.run([sys.executable, "-m", "lrcore", *words], check=True)

    command("train", f"{bucket}/crawl/", "-o", f"{bucket}/m.lrc")
    command("predict", f"{bucket}/m.lrc", f"{bucket}/crawl/**/*.*", "-o", f"{bucket}/p.csv.gz")
    paths = ["crawl/a.jsonl.gz", "crawl/b.csv", "crawl/more/c.parquet"]
    local = lrcore.LogisticRegression().fit(lrcore.read(*paths))
    local.score_file(paths, "p.csv")
    assert gzip.decompress(store.cat(f"{bucket}/p.csv.gz")) == Path("p.csv").read_bytes()


def test_what_is_not_there_is_named(bucket, model):
    with pytest.raises(lrcore.InputError, match=f"{bucket}/none.csv: .*No such file"):
        lrcore.read(f"{bucket}/none.csv")
    with pytest.raises(lrcore.InputError, match="no file here"):
        model.filter(f"{bucket}/none/", "kept")
    with pytest.raises(FileNotFoundError, match="s3://no-bucket/kept"):
        model.filter("crawl", "s3://no-bucket/kept")
    with pytest.raises(lrcore.UsageError, match="inside the input"):
        model.filter(f"{bucket}/crawl", f"{bucket}/crawl/kept")
    with pytest.raises(lrcore.UsageError, match="is also an input"):
        model.score_file(f"{bucket}/crawl/b.csv", f"{bucket}/crawl/b.csv")
    with pytest.raises(lrcore.UsageError, match="cannot use this URL"):
        lrcore.read("nonsense://a.csv")


def test_results_are_uploaded(store, bucket):
    for folds in ("3", "2"):
        for out in (f"{bucket}/results", "results"):
            commands.main(["cv", "crawl", "--folds", folds, "--out", out], standalone_mode=False)
    assert sorted(os.listdir()) == ["crawl", "results"]
    uploaded = {Path(key).name: data for key, data in store.cat(f"{bucket}/results/*").items()}
    assert uploaded == {path.name: path.read_bytes() for path in Path("results").iterdir()}
    assert "model1.txt" in uploaded
    assert "model2.txt" not in uploaded


def test_what_is_in_a_store_is_not_replaced_by_mistake(store, bucket, model):
    before = store.cat(bucket, recursive=True, on_error="omit")
    with pytest.raises(lrcore.UsageError, match="is not a model"):
        model.save(f"{bucket}/crawl/b.csv")
    with pytest.raises(lrcore.UsageError, match="already has"):
        model.filter("crawl", f"{bucket}/crawl", overwrite=True)
    with pytest.raises(lrcore.UsageError, match="inside the input"):
        model.score_file(f"{bucket}/crawl/", f"{bucket}/crawl/new.tsv".replace("s3:", "s3a:"))
    for folder in ("crawl", "new/"):
        with pytest.raises(IsADirectoryError):
            model.score_file("crawl", f"{bucket}/{folder}")
    assert store.cat(bucket, recursive=True, on_error="omit") == before != {}


class Quiet(SimpleHTTPRequestHandler):
    """Serves the working folder, with no ranges. It has a busy.csv, but fails to give it."""

    def do_GET(self):
        if "busy.csv" in self.path:
            self.send_error(503)
        else:
            with suppress(ConnectionError):  # a reader may need only the start
                super().do_GET()

    def end_headers(self):
        if "encoded" in self.path:
            self.send_header("Content-Encoding", "gzip")
        super().end_headers()

    def send_head(self):
        if "ranged" not in self.path or "Range" not in self.headers:
            return super().send_head()
        first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
        part = Path(self.translate_path(self.path)).read_bytes()[first : last + 1]
        self.send_response(206)
        self.send_header("Content-Length", str(len(part)))
        self.end_headers()
        return io.BytesIO(part)

    def log_message(self, *_):
        pass


@pytest.fixture
def host(bucket):
    with ThreadingHTTPServer(("127.0.0.1", 0), Quiet) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_web_address_with_a_query(host, model):
    url = f"http://{host}/crawl/a.jsonl.gz?download=true"
    assert len(lrcore.read(url)) == 40
    assert model.filter(url, "kept") == (40, 20, 0)
    assert model.filter(f"http://{host}/crawl/*.csv", "matched") == (30, 15, 0)
    assert Path("kept/a.jsonl.gz").exists()
    with pytest.raises(lrcore.UsageError, match="can only be read"):
        model.filter("crawl", f"http://{host}/kept")


@pytest.mark.parametrize("query", ["", "?ranged"])
def test_a_web_server_need_not_give_ranges(host, model, query):
    padding = [random.Random(row).randbytes(90_000).hex() for row in range(100)]  # past one request
    frame = pd.DataFrame({"text": TEXTS, "label": LABELS, "padding": padding})
    frame.to_csv("large.csv")
    frame.to_parquet("large.parquet", compression=None)
    for name in ("large.csv", "large.parquet"):
        assert model.score_file(f"http://{host}/{name}{query}", "p.tsv").rows == 100
    assert model.filter(f"http://{host}/crawl/more/c.parquet{query}", "kept") == (30, 15, 0)


@pytest.mark.parametrize("name", ["b.jsonl.gz", "b.jsonl"])
def test_gzip_that_a_web_server_calls_an_encoding(host, name):
    Path("crawl/a.jsonl.gz").rename(name)
    assert lrcore.read(f"http://{host}/{name}?encoded").labels == LABELS[:40]


@pytest.mark.parametrize("folder", ["crawl", "crawl/", ""])
def test_the_index_of_a_web_folder_is_refused(host, model, folder):
    for use in (lrcore.read, model.score_file, partial(model.filter, out="kept")):
        with pytest.raises(lrcore.InputError, match="folder's index; give the addresses"):
            use(f"http://{host}/{folder}")


def test_a_web_file_that_changes_but_keeps_its_size(host, model):
    run, path = partial(model.filter, f"http://{host}/crawl/b.csv", "kept"), Path("crawl/b.csv")
    assert run() == run()
    path.write_bytes(path.read_bytes().replace(b"fine", b"dull"))
    os.utime(path, (1e9, 1e9))
    with pytest.raises(lrcore.UsageError, match="has changed"):
        run()


@pytest.mark.parametrize("rule", [{}, {"top": "20%"}])
def test_a_run_that_recorded_no_dates_is_finished(host, model, monkeypatch, rule):
    urls = [f"http://{host}/crawl/{name}" for name in ("a.jsonl.gz", "b.csv")]
    with monkeypatch.context() as patch:
        patch.setattr(Quiet, "date_time_string", lambda *_: "")
        result = model.filter(urls, "kept", **rule)
    Path("kept/b.csv").unlink()
    os.utime("kept/a.jsonl.gz", (1e9, 1e9))
    assert model.filter(urls, "kept", **rule) == result
    assert Path("kept/a.jsonl.gz").stat().st_mtime == 1e9


def test_info_on_a_url(host, store, bucket, model, capsys):
    model.save("m.lrc")
    store.put("m.lrc", f"{bucket}/m.lrc")
    for path in ("m.lrc", f"http://{host}/m.lrc", f"{bucket}/m.lrc"):
        commands.main(["info", path, "--json"], standalone_mode=False)
        assert json.loads(capsys.readouterr().out)["size"] == os.path.getsize("m.lrc")


def test_inputs_that_differ_only_in_their_query(host, model):
    urls = [f"http://{host}/crawl/a.jsonl.gz?id={number}" for number in (1, 2)]
    assert model.score_file(urls, "p.tsv").rows == len(lrcore.read(*urls)) == 80
    with pytest.raises(lrcore.UsageError, match="a file name of its own"):
        model.filter(urls, "kept")
    assert not Path("kept").exists()


def test_no_password_or_signature_is_shown_or_stored(host, model, capsys, caplog):
    def url(name):
        return f"http://me:SECRET1@{host}/{name}?Expires=1&Signature=SECRET2/SECRET3"

    def run(*words):
        commands.main(words, standalone_mode=False)

    caplog.set_level(logging.INFO, "lrcore")
    os.mkdir("out")
    Path("bad.jsonl").write_text('{"text": "fine"}\n{\n')
    Path("busy.csv").write_text("text,label\n")
    model.save("m.lrc")
    both = url("crawl/a.jsonl.gz"), url("crawl/b.csv")
    run("train", *both, "-o", "out/m.lrc")
    run("cv", *both, "--folds=2", "--out", "out/cv")
    run("review", *both, "-o", "out/review.csv")
    run("filter", url("m.lrc"), *both, url("bad.jsonl"), "--on-error=skip", "--out", "out/kept")
    run("predict", url("m.lrc"), url("bad.jsonl"), "--on-error=skip")
    run("info", url("m.lrc"))
    said = [*capsys.readouterr(), caplog.text]
    for name in ("gone.csv", "busy.csv", "bad.jsonl"):
        for call in (lrcore.read, lrcore.load, model.score_file, model.save):
            with pytest.raises((lrcore.Error, OSError)) as caught:
                call(url(name))
            said += [str(caught.value), repr(caught.value), str(pickle.dumps(caught.value))]
            said.append(repr(caught.value.__context__))
    for words in (["info", "m.lrc", url("extra")], ["predict", "m.lrc", url("busy.csv")]):
        command = [sys.executable, "-m", "lrcore", *words]
        said.append(subprocess.run(command, capture_output=True, text=True, check=False).stderr)
        assert f"http://{host}/" in said[-1]
    stored = {str(p): str(p.read_bytes()) for p in Path("out").rglob("*") if p.is_file()}
    assert f"http://{host}/bad.jsonl:2" in stored["out/kept/_lrcore/summary.json"]
    assert f"http://{host}/crawl/b.csv" in stored["out/review.csv"]
    assert [text for text in (*said, *stored, *stored.values()) if "SECRET" in text] == []


def test_a_key_that_a_library_takes_for_a_bucket_is_not_shown(bucket):
    with pytest.raises((lrcore.Error, OSError)) as caught:
        lrcore.read(bucket.replace("://", "://KEYNAME:SECRET1/SECRET2@") + "/crawl/b.csv")
    assert f"{bucket}/crawl/b.csv" in str(caught.value)
    assert "SECRET" not in str(caught.value)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("https://me:p@ss@host/a.csv?sig=x:3: bad", "https://host/a.csv: bad"),
        ("see 'https://token@host/a?x=1', then", "see 'https://host/a', then"),
        ("ftp://me:pw@host/a and ftp://me:pw@host/b", "ftp://host/a and ftp://host/b"),
        ("abfs://box@account/a?sv=1&sig=x%3D", "abfs://box@account/a"),
        ("s3://bucket/part-?.jsonl", None),
        ("http://host:8080/me@home.csv", None),
        ("hf://datasets/me/rows@main/a.csv", None),
        ("what? a.csv?id=1", None),
    ],
)
def test_what_counts_as_a_secret(text, shown):
    assert without_secrets(text) == (shown or text)


def test_a_store_that_gives_no_versions(model):
    fsspec.filesystem("memory").pipe("/in/a.txt", b"fine film\ndull film\n")
    assert model.filter("memory://in", "memory://out") == (2, 1, 0)


def test_without_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "fsspec", None)
    with pytest.raises(lrcore.UsageError, match=r"lrcore\[url\]"):
        lrcore.read("memory://a.csv")
