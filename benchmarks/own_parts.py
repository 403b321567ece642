"""The hand-written products and tokeniser, beside what a library or a dictionary does.

TIERCNN_DATA=... python benchmarks/own_parts.py
"""

import json
import os
import timeit
from collections.abc import Callable
from itertools import chain
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from tiercnn import read
from tiercnn.ops.cpu import CpuOps
from tiercnn.ops.windows import Spaced
from tiercnn.settings.schema import ENGLISH_VECTORS
from tiercnn.text.tokenizer import Tokenizer, library_tokenizer
from tiercnn.text.word_cache import WordCache, joined
from tiercnn.text.word_pieces import word_pieces
from tiercnn.vectors.transformer import hub_tokenizer


def compare(name: str, ours: Callable[[], object], theirs: Callable[[], object]) -> None:
    times = np.min([[timeit.timeit(f, number=1) for f in (ours, theirs)] for _ in range(9)], axis=0)
    print(f"| {name} | {times[1] / times[0]:.2f}x |")


def products() -> None:
    rng, ops = np.random.default_rng(0), CpuOps(1)
    inputs, weight = (rng.standard_normal((rows, 384), np.float32) for rows in (1300, 768))
    with threadpool_limits(1):
        compare(
            "matrix product, over BLAS",
            lambda: ops.matmul(inputs, weight),
            lambda: inputs @ weight.T,
        )
    widths = np.array([1, 2, 3], np.int32)
    batch = Spaced.of(np.arange(1300, dtype=np.int32), np.arange(0, 1301, 26), widths, 1300), widths
    compare(
        "convolution in bytes, over float32",
        lambda: ops.convolve_max(inputs, weight, *batch, in_bytes=True),
        lambda: ops.convolve_max(inputs, weight, *batch),
    )


def tokens() -> None:
    texts, _ = read(Path(os.environ["TIERCNN_DATA"]) / "amazon/test.csv.gz")
    definition = hub_tokenizer(ENGLISH_VECTORS)
    ours, library = Tokenizer(definition), library_tokenizer(definition)

    def ask(text: str) -> list[int]:
        return list(library.encode(text, add_special_tokens=False).ids)

    known = {word: ask(word) for text in texts for word in text.split(" ")}

    def look_up(text: str) -> list[int]:
        return list(chain.from_iterable(map(known.__getitem__, text.split(" "))))

    for name, encode in [("the tokenizers library", ask), ("a dictionary of words", look_up)]:
        compare(
            f"warm word cache, over {name}",
            lambda: ours.encode(texts),
            lambda encode=encode: np.fromiter(chain.from_iterable(map(encode, texts)), np.int32),
        )
    words = sorted(word for word in known if word.isascii() and word.isalpha())
    data, pieces = joined(words), word_pieces(json.loads(definition))
    compare(
        "word pieces of new words, over the tokenizers library",
        lambda: WordCache(len(words), ours._roles, pieces).encode(data, len(words), None),
        lambda: list(map(ask, words)),
    )


if __name__ == "__main__":
    print("| one thread | speed |\n|---|---|")
    products()
    tokens()
