"""URLs, against an S3 server and a web server that the tests start on this machine."""

import gzip
import json
import logging
import random
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path

import pandas as pd
import pytest

import lrcore
from lrcore.io.source import Source
from lrcore.storage.output import atomic_write

fsspec = pytest.importorskip("fsspec")
pytest.importorskip("s3fs")
moto_server = pytest.importorskip("moto.server")

TEXTS = [f"{word} film number {n}" for n in range(50) for word in ("fine", "dull")]
LABELS = ["pos", "neg"] * 50
_numbers = count()


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """A client of the server. Nothing in the environment can lead it, or a command, elsewhere."""
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = moto_server.ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    no_file = str(tmp_path_factory.mktemp("aws") / "none")
    environment = {
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": no_file,
        "AWS_SHARED_CREDENTIALS_FILE": no_file,
        "AWS_ENDPOINT_URL": endpoint,
        "FSSPEC_S3_ENDPOINT_URL": endpoint,
        "no_proxy": "127.0.0.1",
    }
    with pytest.MonkeyPatch.context() as patch:
        for name in ("AWS_PROFILE", "AWS_SESSION_TOKEN"):
            patch.delenv(name, raising=False)
        for name, value in environment.items():
            patch.setenv(name, value)
        patch.setitem(fsspec.config.conf, "s3", {"endpoint_url": endpoint})
        yield fsspec.filesystem("s3", use_listings_cache=False)
    server.stop()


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


def test_a_second_run_on_a_store_stops_the_first(store, bucket, model, monkeypatch):
    run, real = partial(model.filter, "crawl/b.csv", f"{bucket}/kept"), Source.open

    def open_after_another_run(source):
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


def test_a_web_address_with_a_query(bucket, model):
    with ThreadingHTTPServer(("127.0.0.1", 0), SimpleHTTPRequestHandler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/crawl/a.jsonl.gz?download=true"
        try:
            assert len(lrcore.read(url)) == 40
            assert model.filter(url, "kept") == (40, 20, 0)
            pattern = f"http://127.0.0.1:{server.server_port}/crawl/*.csv"
            assert model.filter(pattern, "matched") == (30, 15, 0)
        finally:
            server.shutdown()
    assert Path("kept/a.jsonl.gz").exists()


def test_a_store_that_gives_no_versions(model):
    fsspec.filesystem("memory").pipe("/in/a.txt", b"fine film\ndull film\n")
    assert model.filter("memory://in", "memory://out") == (2, 1, 0)


def test_without_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "fsspec", None)
    with pytest.raises(lrcore.UsageError, match=r"lrcore\[url\]"):
        lrcore.read("memory://a.csv")
