"""MiniLM's sentence embeddings under ONNX Runtime, with scikit-learn's logistic regression.

Run as a script, it is that peer's whole training command: `minilm.py LABELLED_TEXT MODEL`.
"""

import sys
from pathlib import Path

import joblib
import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from sklearn.linear_model import LogisticRegression
from tokenizers import Tokenizer

BATCH, MOST_TOKENS = 16, 256


def downloaded(model: str, name: str) -> str:
    return try_to_load_from_cache(model, name) or hf_hub_download(model, name)


class MiniLM:
    def __init__(self, threads: int = 2):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        network = downloaded("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
        self.session = onnxruntime.InferenceSession(network, options)
        settings = downloaded("sentence-transformers/all-MiniLM-L6-v2", "tokenizer.json")
        self.tokenizer = Tokenizer.from_file(settings).compile()

    def embed(self, texts: list[str]) -> np.ndarray:
        """Batch texts of like length together, which wastes least on padding."""
        found = self.tokenizer.encode_batch(texts, padding=None, truncation=None)
        pieces = [encoding.ids[:MOST_TOKENS] for encoding in found]
        order = np.argsort([len(own) for own in pieces])
        points = np.empty((len(texts), 384), np.float32)
        for rows in np.split(order, range(BATCH, len(order), BATCH)):
            ids, mask = np.zeros((2, len(rows), len(pieces[rows[-1]])), np.int64)
            for place, row in enumerate(rows):
                ids[place, : len(pieces[row])], mask[place, : len(pieces[row])] = pieces[row], 1
            inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
            points[rows] = (self.session.run(None, inputs)[0] * mask[..., np.newaxis]).sum(axis=1)
        return points / np.linalg.norm(points, axis=1, keepdims=True)


def head() -> LogisticRegression:
    """Unit vectors need a weaker penalty than scikit-learn's default."""
    return LogisticRegression(C=10, max_iter=1000)


if __name__ == "__main__":
    lines = Path(sys.argv[1]).read_text("utf-8").removesuffix("\n").split("\n")
    labels, texts = zip(*(line.split(" ", 1) for line in lines), strict=True)
    joblib.dump(head().fit(MiniLM().embed(list(texts)), labels), sys.argv[2])
