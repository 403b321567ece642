"""A DBpedia-sized epoch on a GPU, beside the same network as padded Conv1d, which cuDNN runs.

    TIERCNN_DATA=... python benchmarks/against_cudnn.py [DEVICE [ROWS]]

The training rows are repeated to 560,000. Both sides have one tier of the default shape, the same
batch size and Adam, and neither has token dropout or the adversarial pass. PyTorch's tokens lie on
the device beforehand, and each of its batches is padded only to its own longest text.
"""

import os
import sys
import time
import warnings
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import torch
from plain_torch import PlainCnn
from torch.nn.utils.rnn import pad_sequence

from tiercnn import read
from tiercnn.settings.schema import Settings
from tiercnn.storage.model_file import StoredModel
from tiercnn.tasks.examples import Examples
from tiercnn.text.tokenizer import library_tokenizer
from tiercnn.training.inputs import Inputs, Run
from tiercnn.training.pipeline import train


def our_epoch(
    texts: list[str], labels: list[str], rows: int, device: str
) -> tuple[float, StoredModel]:
    """The second of two. An epoch ends by reading its loss, so the device is idle by then."""
    ends: list[float] = []
    settings = Settings(
        tiers=1, epochs=2, validation_share=0, token_dropout=0, adversarial_step=0, device=device
    )
    examples = Examples(*(list(islice(cycle(column), rows)) for column in (texts, labels)))
    stored = train(
        Inputs(examples, settings, Run(on_epoch=lambda *_: ends.append(time.perf_counter())))
    )
    return ends[1] - ends[0], stored


def their_epoch(
    texts: list[str], labels: list[str], rows: int, like: StoredModel, device: str
) -> float:
    encoded = library_tokenizer(like.tokenizer_definition).encode_batch(
        texts, add_special_tokens=False
    )
    lengths = torch.tensor([len(each.ids) for each in encoded])
    tokens = pad_sequence([torch.tensor(each.ids) + 1 for each in encoded], True).to(device)
    classes = torch.tensor(np.unique(labels, return_inverse=True)[1]).to(device)
    shape, vectors = like.manifest.tiers[0], torch.tensor(like.word_vectors).float()
    network = PlainCnn(vectors, shape.widths, shape.filters, len(set(labels))).to(device)
    optimizer = torch.optim.Adam(network.parameters(), fused=True)
    batch_size, ends = like.manifest.training["sizing"]["batch_size"], []
    for _ in range(2):
        order = torch.randperm(rows) % len(texts)
        for on_host, chosen in zip(
            order.split(batch_size), order.to(device).split(batch_size), strict=True
        ):
            optimizer.zero_grad()
            logits = network.of_padded(tokens[chosen, : lengths[on_host].max()])
            loss = torch.nn.functional.cross_entropy(logits, classes[chosen])
            loss.backward()
            optimizer.step()
        loss.item()  # waits for the device
        ends.append(time.perf_counter())
    return ends[1] - ends[0]


def main(device: str = "cuda", rows: str = "560000") -> None:
    with warnings.catch_warnings(action="ignore"):
        texts, labels = read(sorted(Path(os.environ["TIERCNN_DATA"], "dbpedia").glob("train*")))
    ours, stored = our_epoch(texts, labels, int(rows), device)
    theirs = their_epoch(texts, labels, int(rows), stored, device.removeprefix("torch-"))
    print(
        f"{int(rows):,} rows on {device}: {ours:.1f} s against {theirs:.1f} s, {theirs / ours:.1f}x"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
