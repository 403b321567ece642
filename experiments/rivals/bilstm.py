"""A bidirectional LSTM over Kim's word vectors, pooled and classified as his filters are."""

from pathlib import Path

import torch
from torch import Tensor, nn

from rivals.neural import Neural
from rivals.words import Vocabulary, word_vectors, words_of


class Network(nn.Module):
    def __init__(self, vectors: Tensor, units: int, classes: int) -> None:
        super().__init__()
        self.words = nn.Embedding.from_pretrained(vectors, False, 0, sparse=True)
        self.lstm = nn.LSTM(vectors.shape[1], units, batch_first=True, bidirectional=True)
        self.dropout, self.output = nn.Dropout(0.5), nn.Linear(2 * units, classes)

    def forward(self, sentences: list[list[int]]) -> Tensor:
        states, _ = self.lstm(self.dropout(self.words(torch.tensor(sentences))))
        return self.output(self.dropout(states.amax(dim=1)))


class BiLstm(Neural):
    vectors: Path
    units = 150  # 300 features, like Kim's
    learning_rate, word_rate = 0.05, 0.01  # the full rate would undo what the vectors know
    batch_size, patience = 50, 8

    def build(self, texts: list[str], classes: int) -> nn.Module:
        known = word_vectors(self.vectors)
        self._vocabulary = Vocabulary(
            [*(word for text in texts for word in words_of(text)), *known]
        )
        return Network(torch.tensor(self._vocabulary.matrix(known)), self.units, classes)

    def encode(self, text: str) -> list[int]:
        return self._vocabulary.encode(words_of(text))

    def optimizer(self) -> torch.optim.Optimizer:
        words, *others = self.network.parameters()
        groups = [{"params": [words], "lr": self.word_rate}, {"params": others}]
        return torch.optim.Adagrad(groups, self.learning_rate, eps=1e-6)
