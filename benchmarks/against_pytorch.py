"""A training epoch, and prediction from raw strings, beside the same network in plain PyTorch.

    TIERCNN_DATA=... python benchmarks/against_pytorch.py [BATCH_SIZE]

Both sides have one tier of the default shape, the default vectors, the same batch size (50 unless
given), Adam and all available threads. Both leave out token dropout and the adversarial pass. Ours
has its default forward products in bytes. PyTorch is timed with the same embedding matrix, and with
only the rows that the data uses, which makes its update cheaper.
"""

import os
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import plain_torch
import torch

from tiercnn import read
from tiercnn.inference.model import Model
from tiercnn.ops.threads import thread_count
from tiercnn.settings.schema import Settings
from tiercnn.storage.model_file import StoredModel
from tiercnn.tasks.examples import Examples
from tiercnn.text.tokenizer import library_tokenizer
from tiercnn.training.inputs import Inputs, Run
from tiercnn.training.pipeline import train

DATA = Path(os.environ["TIERCNN_DATA"])
BATCH_SIZE = int(sys.argv[1]) if sys.argv[1:] else 50
SETTINGS = Settings(
    tiers=1,
    epochs=3,
    batch_size=BATCH_SIZE,
    validation_share=0,
    token_dropout=0,
    adversarial_step=0,
)


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def our_epoch(texts: list[str], labels: list[str]) -> tuple[float, StoredModel]:
    """The mean of the epochs after the first, in which kernels are loaded."""
    times: list[float] = []
    run = Run(on_step=lambda done, total: times.append(time.perf_counter()))
    stored = train(Inputs(Examples(texts, labels), SETTINGS, run))
    return (times[-1] - times[len(times) // 3 - 1]) / 2, stored


def compare(name: str, train_file: str, test_file: str | None = None) -> None:
    texts, labels = read(DATA / train_file)
    ours, stored = our_epoch(texts, labels)

    tokenizer = library_tokenizer(stored.tokenizer_definition)

    def encode(texts: list[str]) -> list[list[int]]:
        return [each.ids for each in tokenizer.encode_batch(texts, add_special_tokens=False)]

    encoded = encode(texts)
    matrix = torch.tensor(stored.tensors["words.vectors"]).float()
    classes = torch.tensor(np.unique(labels, return_inverse=True)[1])
    vocabularies = {
        "whole vocabulary": np.arange(len(matrix)),
        "vocabulary cut to the data": np.unique(np.concatenate(encoded)).astype(int),
    }
    for vocabulary, used in vocabularies.items():
        renumbered = torch.zeros(len(matrix), dtype=torch.long)
        renumbered[used] = torch.arange(1, len(used) + 1)
        shape = SETTINGS.widths, stored.manifest.tiers[0].filters, len(set(labels))
        network, tokens = (
            plain_torch.PlainCnn(matrix[used], *shape),
            [renumbered[x] for x in encoded],
        )
        plain_torch.train(network, tokens[:250], classes[:250], BATCH_SIZE)  # to warm up
        theirs = seconds(partial(plain_torch.train, network, tokens, classes, BATCH_SIZE))
        times = f"{ours:.2f} s | {theirs:.1f} s"
        print(f"| epoch, {name}, {vocabulary} | {times} | {theirs / ours:.1f}x |", flush=True)
    if test_file is None:
        return

    unseen, _ = read(DATA / test_file)
    theirs = seconds(lambda: plain_torch.predict(network, [renumbered[x] for x in encode(unseen)]))
    Model(stored).predict(texts[:300])  # loads the kernels
    cold, warm = Model(stored), Model(stored)
    warm.predict(texts)
    for state, model in [("empty caches", cold), ("caches filled by other texts", warm)]:
        ours = seconds(partial(model.predict, unseen))
        rates = f"{len(unseen) / ours:,.0f} texts/s | {len(unseen) / theirs:,.0f} texts/s"
        print(f"| prediction, {name}, {state} | {rates} | {theirs / ours:.1f}x |", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    torch.set_num_threads(thread_count(None))
    print(f"| {thread_count(None)} threads | tiercnn | PyTorch | ratio |\n|---|---|---|---|")
    compare("MR", "sentences/mr.txt.gz")
    compare("Amazon", "amazon/train.csv.gz", "amazon/test.csv.gz")
