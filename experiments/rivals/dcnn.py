"""The dynamic convolutional network of Kalchbrenner, Grefenstette and Blunsom (2014)."""

import math
from pathlib import Path

import numpy as np
import torch
from sklearn.decomposition import PCA
from torch import Tensor, nn

from rivals.neural import Neural
from rivals.words import Vocabulary, word_vectors, words_of


def k_max(values: Tensor, k: int) -> Tensor:
    """The k largest along the last axis, in the order in which they stand."""
    return values.gather(-1, values.topk(k, sorted=False).indices.sort().values)


class Network(nn.Module):
    def __init__(
        self, vectors: Tensor, layers: list[tuple[int, int]], top_k: int, classes: int
    ) -> None:
        super().__init__()
        self.words, self.top_k = nn.Embedding.from_pretrained(vectors, False, 0), top_k
        self.convolutions, rows, below = nn.ModuleList(), vectors.shape[1], 1
        for width, maps in layers:
            # Each row has its own filters, and folding adds two rows: so a group is a pair of rows.
            self.convolutions.append(
                nn.Conv1d(
                    rows * below, rows // 2 * maps, width, padding=width - 1, groups=rows // 2
                )
            )
            rows, below = rows // 2, maps
        self.output = nn.Sequential(
            nn.Flatten(), nn.Dropout(0.5), nn.Linear(rows * below * top_k, classes)
        )

    def forward(self, sentences: list[list[int]]) -> Tensor:
        values = self.words(torch.tensor(sentences)).transpose(1, 2)  # (sentences, rows, length)
        length, layers = values.shape[2], len(self.convolutions)
        for layer, convolution in enumerate(self.convolutions, 1):
            k = max(self.top_k, math.ceil((layers - layer) / layers * length))
            values = k_max(convolution(values), k).tanh()  # (sentences, rows x maps, k)
        return self.output(values)


class Dcnn(Neural):
    dimensions, layers, top_k = 48, ((7, 6), (5, 14)), 4  # a layer's (width, maps)
    vectors: Path | None = None  # None: random
    learning_rate, decay, word_decay = 0.05, 1e-5, 1e-5

    def build(self, texts: list[str], classes: int) -> nn.Module:
        known = word_vectors(self.vectors) if self.vectors else {}
        self._vocabulary = Vocabulary(
            [*(word for text in texts for word in words_of(text)), *known]
        )
        if known:
            matrix = PCA(self.dimensions, random_state=0).fit_transform(
                self._vocabulary.matrix(known)
            )
        else:
            matrix = np.random.default_rng(0).normal(
                0, 0.05, (len(self._vocabulary), self.dimensions)
            )
        matrix[0] = 0
        return Network(torch.tensor(matrix).float(), list(self.layers), self.top_k, classes)

    def encode(self, text: str) -> list[int]:
        return self._vocabulary.encode(words_of(text))

    def optimizer(self) -> torch.optim.Optimizer:
        words, *others = self.network.parameters()
        groups = [{"params": [words], "weight_decay": self.word_decay}, {"params": others}]
        return torch.optim.Adagrad(
            groups, self.learning_rate, weight_decay=self.decay, eps=1e-6, fused=True
        )
