"""The loop that the PyTorch systems share: it keeps the weights that do best on validation."""

import copy
import math
import random
import time
from collections.abc import Sequence
from itertools import groupby
from typing import Any

import torch
from torch import Tensor, nn

from rivals.interface import Fit, Labelled, accuracy


class Neural:
    """A subclass gives `build`, `encode` and `optimizer`. Its network takes a list of items."""

    batch_size = 32
    epochs = 10
    checks_an_epoch = 4
    patience = 12  # checks without a better validation score
    seconds = 1200.0  # of CPU

    def __init__(self, **settings: Any) -> None:
        vars(self).update(settings)

    def build(self, texts: list[str], classes: int) -> nn.Module:
        raise NotImplementedError

    def encode(self, text: str) -> Any:
        raise NotImplementedError

    def optimizer(self) -> torch.optim.Optimizer:
        raise NotImplementedError

    def group(self, item: Any) -> int:
        """A batch holds items of one group: by default of one length, so that none is padded."""
        return len(item)

    def varied(self, text: str) -> str:
        """A training text as one epoch sees it."""
        return text

    def rate_share(self, progress: float) -> float:
        """Of the full learning rate, when that share of the epochs or of the time is used."""
        return 1.0

    def loss(self, items: list[Any], labels: list[Any]) -> Tensor:
        numbers = torch.tensor([self.labels.index(label) for label in labels])
        # Over the full size, so that a group's short last batch counts for no more than its rows.
        total = nn.functional.cross_entropy(self.network(items), numbers, reduction="sum")
        return total / self.batch_size

    def start(self, train: Labelled) -> None:
        random.seed(0)
        torch.manual_seed(0)
        self.labels = sorted(set(train[1]) - {None})
        self.network = self.build(train[0], len(self.labels))

    def fit(self, train: Labelled, valid: Labelled) -> Fit:
        began = time.process_time()
        self.start(train)
        optimizer, fit, losses = self.optimizer(), Fit(), []
        rates = [group["lr"] for group in optimizer.param_groups]
        best, best_score, checks_since = {}, -1.0, 0
        for epoch in range(self.epochs):
            items = [self.encode(self.varied(text)) for text in train[0]]
            batches = self._batches(items, random.sample(range(len(items)), len(items)))
            random.shuffle(batches)
            between_checks = math.ceil(len(batches) / self.checks_an_epoch)
            for done, rows in enumerate(batches, 1):
                epochs = epoch + done / len(batches)
                time_used = (time.process_time() - began) / self.seconds
                share = self.rate_share(min(max(epochs / self.epochs, time_used), 1))
                for group, rate in zip(optimizer.param_groups, rates, strict=True):
                    group["lr"] = rate * share
                batch = [items[row] for row in rows], [train[1][row] for row in rows]
                losses.append(self.step(optimizer, *batch))
                fit.cut_short = time_used >= 1
                if fit.cut_short or done % between_checks == 0 or done == len(batches):
                    score = accuracy(self, valid)
                    fit.curve.append((round(epochs, 2), sum(losses) / len(losses), score))
                    losses, checks_since = [], checks_since + 1
                    if score > best_score:
                        best, best_score = copy.deepcopy(self.network.state_dict()), score
                        checks_since = 0
                    if fit.cut_short or checks_since == self.patience:
                        break
            if fit.cut_short or checks_since == self.patience:
                break
        self.network.load_state_dict(best)
        return fit

    def step(self, optimizer: torch.optim.Optimizer, items: list[Any], labels: list[Any]) -> float:
        self.network.train()
        loss = self.loss(items, labels)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss.item()

    @torch.inference_mode()
    def predict(self, texts: list[str]) -> list[Any]:
        self.network.eval()
        items, predicted = [self.encode(text) for text in texts], [None] * len(texts)
        for rows in self._batches(items, range(len(items))):
            chosen = self.network([items[row] for row in rows]).argmax(dim=1).tolist()
            for row, number in zip(rows, chosen, strict=True):
                predicted[row] = self.labels[number]
        return predicted

    def _batches(self, items: list[Any], order: Sequence[int]) -> list[list[int]]:
        group_of, size = [self.group(item) for item in items].__getitem__, self.batch_size
        groups = [list(rows) for _, rows in groupby(sorted(order, key=group_of), group_of)]
        return [rows[i : i + size] for rows in groups for i in range(0, len(rows), size)]
