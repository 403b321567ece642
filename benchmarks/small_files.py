"""Size, accuracy and speed on one core of an Amazon model's forms, beside fastText's small one.

It needs the same packages as `against_peers.py`.
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from systems import FastText, Predict

sys.path.insert(0, str(Path(__file__).parent.parent / "experiments"))

from harness import print_table, split

from tiercnn import TextClassifier, export, load

os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def from_onnx(folder: Path, labels: Sequence[str]) -> Predict:
    """A text at a time, which needs no padding."""
    import onnxruntime
    import tokenizers

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(folder / "model.onnx", options)
    tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))

    def label(text: str) -> str:
        ids = np.array([tokenizer.encode(text).ids], np.int64)
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
        return labels[session.run(["probabilities"], given)[0].argmax()]

    return lambda texts: list(map(label, texts))


def main(folder: Path) -> None:
    train, (texts, truth) = split("amazon", "train"), split("amazon", "test")
    whole, small, graph, theirs = (folder / x for x in ("whole", "small", "onnx", "fasttext"))
    TextClassifier().fit(*train).save(whole)
    export(export(whole, small, "small"), graph, "onnx")
    theirs.mkdir()
    peer = FastText().fitted(*train, theirs, thread=2)
    peer.quantize(input=str(theirs.with_suffix(".txt")), cutoff=100_000, retrain=True, qnorm=True)
    peer.save_model(str(theirs / "model"))
    ways: dict[str, tuple[Path, Callable[[], Predict]]] = {
        "the whole model": (whole, lambda: load(whole, 1).predict),
        "the small model": (small, lambda: load(small, 1).predict),
        "its ONNX folder, from Python": (graph, lambda: from_onnx(graph, load(small).labels)),
        "fastText, quantised": (theirs, lambda: FastText().load(theirs, 1)),
    }
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:1])
    lines = []
    for name, (path, loaded) in ways.items():
        size, seconds = sum(x.stat().st_size for x in [path, *path.glob("*")] if x.is_file()), []
        for _ in range(3):
            predict = loaded()
            predict(train[0][: 200 if path == graph else None])
            began, answers = time.perf_counter(), predict(texts)
            seconds.append(time.perf_counter() - began)
        accuracy, speed = np.mean(np.equal(answers, truth)), len(texts) / np.median(seconds)
        lines.append([name, f"{size / 1e6:.1f}", f"{100 * accuracy:.1f}", f"{speed:,.0f}"])
    print_table(["", "MB", "accuracy", "texts a second, warm"], lines)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
