import gzip
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from numpy.testing import assert_allclose
from safetensors.numpy import save_file

from lrcore import InputError, UsageError
from lrcore.formats.vectors import read_vectors

GLOVE = b"the 1 2\ncaf\xc3\xa9 3 4\n. . . 5 9\n"
PIECES = ["[UNK]", "play", "work", "##ing", "##s"]
TABLE = np.arange(10, dtype=np.float32).reshape(5, 2) ** 2


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("glove.txt", GLOVE),
        ("sizes.vec", b"3 2\n" + GLOVE.replace(b"\n", b" \n")),
        ("windows.txt", b"\xef\xbb\xbf" + GLOVE.replace(b"\n", b"\r\n\r\n")),
        ("tabs.txt", GLOVE.replace(b"the 1 2", b"the\t1\t2")),
        ("blank.vec", b"4 2\n  7 7 \n" + GLOVE),
        ("blanks.txt", b" 7 7\n" + GLOVE + b"\t 7 7\n"),
        ("indented.txt", b" " + GLOVE.replace(b"\n", b"\n ")),
        ("packed.vec.gz", gzip.compress(GLOVE, mtime=0)),
    ],
)
def test_text_files_as_they_are_published(name, content, tmp_path):
    (tmp_path / name).write_bytes(content)
    table = read_vectors(str(tmp_path / name), 10, [])
    assert table.words == ["the", "café", ". . ."]
    assert_allclose(table.vectors, [[-2, -3], [0, -1], [2, 4]])


def test_past_the_commonest_words_only_the_wanted_are_read(tmp_path):
    (tmp_path / "v.txt").write_text("a 1\nb 2\nc 3\nd 4\n")
    table = read_vectors(str(tmp_path / "v.txt"), 2, ["d", "zebra"])
    assert (table.words, table.n_own) == (["a", "b", "d"], 2)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a 1 2\nb 1\n", "v.txt:2: expected a word and 2 numbers"),
        (b"a 1 2\nb 1 nan\n", "v.txt:2: expected a word and 2 numbers"),
        (b"label,text\n1,fine\n", "v.txt:1: expected a word and its numbers"),
        (b"2 3\na \x00\x01\x80\x3f\x00\x00\xff\n", r"v.txt"),
        (b"", "no word vectors"),
    ],
)
def test_other_files_are_refused_with_the_place(content, message, tmp_path):
    (tmp_path / "v.txt").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_vectors(str(tmp_path / "v.txt"), 10, [])


@pytest.fixture
def folder(tmp_path):
    model = {
        "type": "WordPiece",
        "unk_token": "[UNK]",
        "continuing_subword_prefix": "##",
        "max_input_chars_per_word": 100,
        "vocab": {piece: number for number, piece in enumerate(PIECES)},
    }
    unknown = {"id": 0, "content": "[UNK]", "special": True, "normalized": False}
    unknown |= {"single_word": False, "lstrip": False, "rstrip": False}
    settings = {
        "version": "1.0",
        "added_tokens": [unknown],
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": True},
        "model": model,
    }
    (tmp_path / "tokenizer.json").write_text(json.dumps(settings))
    tensors = {"embeddings.word_embeddings.weight": TABLE, "position_embeddings": TABLE[:3] + 1}
    save_file(tensors | {"dense": np.ones((9, 2), np.float32)}, tmp_path / "model.safetensors")
    return tmp_path


def test_a_word_is_the_sum_of_its_pieces_and_an_unknown_one_has_no_vector(folder):
    table = read_vectors(str(folder), 10, ["work", "playing", "zebra"])
    assert (table.words, table.n_own) == (["play", "work", "playing"], 2)
    centred = TABLE - TABLE[1:3].mean(axis=0)
    assert_allclose(table.vectors, [*centred[1:3], (centred[1] + centred[3]) / 2**0.5], rtol=1e-6)


def test_a_table_in_bfloat16(folder):
    expected, file = read_vectors(str(folder), 10, ["playing"]), folder / "model.safetensors"
    halves = (TABLE.view(np.uint32) >> 16).astype(np.uint16)
    save_file({"a": halves[::-1].copy(), "wte": halves}, file)
    size = int.from_bytes((content := file.read_bytes())[:8], "little")
    header = content[8 : 8 + size].replace(b'"U16"', b'"BF16"')
    file.write_bytes(len(header).to_bytes(8, "little") + header + content[8 + size :])
    assert_allclose(read_vectors(str(folder), 10, ["playing"]).vectors, expected.vectors)


def test_model2vec_maps_and_weighs_its_rows(folder):
    mapping, weights = np.array([0, 2, 1, 2, 0]), np.array([1.0, 2, 3, 4, 5])
    file = folder / "model.safetensors"
    save_file({"embeddings": TABLE[mapping] * weights[:, None]}, file)
    expected = read_vectors(str(folder), 10, ["playing"])
    save_file({"embeddings": TABLE[:3], "mapping": mapping, "weights": weights}, file)
    assert_allclose(read_vectors(str(folder), 10, ["playing"]).vectors, expected.vectors)
    save_file({"embeddings": TABLE[:2], "mapping": mapping}, file)
    with pytest.raises(InputError, match="cannot be read"):
        read_vectors(str(folder), 10, [])


@pytest.mark.parametrize("name", ["tokenizer.json", "model.safetensors"])
def test_a_damaged_or_missing_file_is_named(name, folder):
    (folder / name).write_bytes((folder / name).read_bytes()[:40])
    with pytest.raises(InputError, match="cannot be read"):
        read_vectors(str(folder), 10, [])
    (folder / name).rename(folder / "pytorch_model.bin")
    with pytest.raises(InputError, match=f"has no {name}"):
        read_vectors(str(folder), 10, [])


def test_a_model_of_something_else_is_refused(folder):
    save_file({"conv.weight": TABLE}, folder / "model.safetensors")
    with pytest.raises(InputError, match="no table of word vectors"):
        read_vectors(str(folder), 10, [])


def test_without_the_extra_the_remedy_is_named(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    with pytest.raises(UsageError, match=r"lrcore\[prior\]"):
        read_vectors(str(folder), 10, [])


@pytest.mark.parametrize("name", ["glove.6B.txt", "vectors/cc.en.300.vec", "minilm", "a/b/c"])
def test_a_mistyped_path_is_not_looked_up_on_the_hub(name):
    with pytest.raises(InputError, match="no such file or folder"):
        read_vectors(name, 10, [])


def failure_of_train(tmp_path, model, **environment):
    """Run the command, without the pauses that the hub's library makes between its attempts."""
    script = "import runpy, time; time.sleep = int; runpy.run_module('lrcore', run_name='__main__')"
    done = subprocess.run(
        [sys.executable, "-c", script, "train", "--example", "-o", "m.lrc", "--prior", model],
        env=os.environ | {"HF_HOME": str(tmp_path), "HF_HUB_CACHE": str(tmp_path)} | environment,
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode
    assert "Traceback" not in done.stderr
    return done.stderr


def test_with_no_network_the_command_says_what_to_do(tmp_path):
    said = failure_of_train(tmp_path, "distilbert/distilgpt2", HF_HUB_OFFLINE="1")
    assert "copy its tokenizer.json and model.safetensors into a folder" in said


class Hub(BaseHTTPRequestHandler):
    """Fails in the way that the name of the model says."""

    def do_HEAD(self):
        is_busy = "/busy/" in self.path or ("/later/" in self.path and self.command == "GET")
        self.send_response(503 if is_busy else 404 if "/none/" in self.path else 200)
        self.send_header("Content-Length", "0" if is_busy else "1000")
        self.send_header("X-Repo-Commit", "a" * 40)
        self.send_header("ETag", '"b"')
        if "/none/" in self.path:
            self.send_header("X-Error-Code", "RepoNotFound")
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(b"{" * ("/cut/" in self.path))

    def log_message(self, *_):
        pass


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        ("busy", "Hugging Face answered 503 Service Unavailable; try again"),
        ("later", "Hugging Face answered 503 Service Unavailable; try again"),
        ("cut", "the download of tokenizer.json was cut short"),
        ("none", "no such model"),
    ],
)
def test_a_failure_of_the_hub_is_one_error_that_says_which(tmp_path, model, cause):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        endpoint = f"http://127.0.0.1:{server.server_port}"
        settings = {"HF_HUB_OFFLINE": "0", "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1", "no_proxy": "*"}
        said = failure_of_train(tmp_path, f"us/{model}", HF_ENDPOINT=endpoint, **settings)
        server.shutdown()
    assert cause in said.splitlines()[-1]
    assert said.count("error: ") == 1
