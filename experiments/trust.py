"""Checks on the default models: calibration, integer forms, ONNX, and the explanations."""

import json
import random
import re
from pathlib import Path
from typing import Any

import numpy as np
from harness import RESULTS, files, main, measure, print_table, split, tiercnn

from tiercnn import load
from tiercnn.network.activations import softmax
from tiercnn.network.model import Network
from tiercnn.ops.cpu import CpuOps
from tiercnn.storage.model_file import read_model
from tiercnn.text.documents import chunks

SETS = "amazon", "dbpedia", "banking77"
DELETED_WORDS = 5


def default_model(name: str) -> Path:
    path = RESULTS / f"{name}-default.tiercnn"
    if not path.exists():
        tiercnn("train", *files(name, "train"), "-o", path, "--threads", 1)
    return path


def float_probabilities(path: Path, texts: list[str]) -> np.ndarray:
    stored = read_model(path)
    manifest, vectors = stored.manifest, stored.word_vectors.astype(np.float32)
    documents = stored.encoder().for_tiers(texts, len(manifest.tiers))
    logits, _ = Network(CpuOps(), stored.architecture).forward(stored.tensors, vectors, documents)
    return softmax(logits / manifest.temperature)


def onnx_probabilities(path: Path, texts: list[str]) -> np.ndarray:
    """By the snippet in the manual."""
    tiercnn(
        "export",
        path,
        "-o",
        graph := path.with_name(f"{path.stem}-onnx"),
        "--format",
        "onnx",
        "--overwrite",
    )
    page = (Path(__file__).parent.parent / "docs/deployment.md").read_text(encoding="utf-8")
    snippet = re.search(r"```python\n(import json.*?)\nprint", page, re.DOTALL)[1]
    names: dict[str, Any] = {}
    exec(snippet.replace('"reviews-onnx"', repr(str(graph))), names)
    return np.concatenate([names["predict_proba"](chunk) for chunk in chunks(texts, 16, 10_000)])


def form_scores(name: str) -> dict[str, str]:
    path, (texts, labels) = default_model(name), split(name, "test")
    tiercnn("export", path, "-o", small := path.with_suffix(".int8"), "--format", "int8")
    table, int8 = (
        json.loads(tiercnn("evaluate", model, *files(name, "test"), "--json"))
        for model in (path, small)
    )
    exact = float_probabilities(path, [*texts, ""])
    right = np.array(load(path).labels)[exact[:-1].argmax(axis=1)] == labels
    onnx_gap = np.abs(onnx_probabilities(path, [*texts, ""]) - exact).max()
    return {
        "calibration error": f"{table['calibration_error']:.3f}",
        "accuracy of the float network": f"{100 * right.mean():.2f}",
        "with the int16 table, as `predict` runs": f"{100 * table['accuracy']:.2f}",
        "as an int8 file": f"{100 * int8['accuracy']:.2f}",
        "that file": f"{small.stat().st_size / 1e6:.1f} MB",
        "ONNX: largest gap to a float probability": f"{onnx_gap:.0e}",
    }


def forms() -> None:
    """On the test files, seed 0."""
    found = measure(form_scores, [(name,) for name in SETS])
    print_table(["", *SETS], [[key, *(each[key] for each in found)] for key in found[0]])


def without(text: str, words: list[dict[str, Any]]) -> str:
    for word in sorted(words, key=lambda word: -word["start"]):
        text = text[: word["start"]] + text[word["end"] :]
    return text


def deletion() -> None:
    """How far the predicted label's probability falls when five words of a review are deleted."""
    model, rng = load(default_model("amazon")), random.Random(0)
    falls = []
    for text in split("amazon", "test")[0]:
        found = model.explain(text)
        words = [word for word in found["words"] if any(map(str.isalnum, word["text"]))]
        top = sorted(words, key=lambda word: -word["share"])[:DELETED_WORDS]
        shortened = [without(text, top), without(text, rng.sample(words, len(top)))]
        column = model.labels.index(found["label"])
        falls.append(found["probability"] - model.predict_proba(shortened)[:, column])
    ranked, by_chance = np.mean(falls, axis=0)
    cells = f"{ranked:.3f}", f"{by_chance:.3f}", f"{ranked / by_chance:.0f}x"
    print_table(["top-ranked", "at random", "ratio"], [cells])


if __name__ == "__main__":
    main(forms, deletion)
