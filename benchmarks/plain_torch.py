"""The one-tier network as it is usually written: padded batches, Conv1d and a dense optimiser."""

from collections.abc import Sequence

import torch
from torch import nn
from torch.nn.utils.rnn import pad_sequence


class PlainCnn(nn.Module):
    """Token 0 is padding."""

    def __init__(
        self, vectors: torch.Tensor, widths: Sequence[int], filters: int, classes: int
    ) -> None:
        super().__init__()
        with_padding = torch.cat([torch.zeros(1, vectors.shape[1]), vectors])
        self.words = nn.Embedding.from_pretrained(with_padding, freeze=False, padding_idx=0)
        self.convolutions = nn.ModuleList(
            nn.Conv1d(vectors.shape[1], filters, width, padding=width - 1) for width in widths
        )
        self.dropout = nn.Dropout(0.5)
        self.output = nn.Linear(filters * len(widths), classes)

    def forward(self, texts: list[torch.Tensor]) -> torch.Tensor:
        return self.of_padded(pad_sequence(texts, batch_first=True))

    def of_padded(self, tokens: torch.Tensor) -> torch.Tensor:
        words = self.words(tokens).transpose(1, 2)
        maxima = [convolution(words).max(dim=2).values for convolution in self.convolutions]
        return self.output(self.dropout(torch.cat(maxima, dim=1).relu()))


def train(
    network: PlainCnn,
    texts: list[torch.Tensor],
    labels: torch.Tensor,
    batch_size: int = 50,
    epochs: int = 1,
) -> None:
    optimizer = torch.optim.Adam(network.parameters(), fused=True)
    for rows in (
        rows for _ in range(epochs) for rows in torch.randperm(len(texts)).split(batch_size)
    ):
        optimizer.zero_grad()
        nn.functional.cross_entropy(network([texts[row] for row in rows]), labels[rows]).backward()
        optimizer.step()


def predict(network: PlainCnn, texts: list[torch.Tensor]) -> torch.Tensor:
    with torch.inference_mode():
        batches = (texts[start : start + 50] for start in range(0, len(texts), 50))
        return torch.cat([network.eval()(batch).argmax(dim=1) for batch in batches])
