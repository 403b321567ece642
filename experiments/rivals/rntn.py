"""The recursive neural tensor network of Socher et al. (2013). Its texts are bracketed trees."""

import re
from collections.abc import Mapping
from itertools import groupby
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from rivals.neural import Neural
from rivals.words import Vocabulary

FIVE_CLASSES = {grade: int(grade) for grade in "01234"}
TWO_CLASSES = {"0": "negative", "1": "negative", "3": "positive", "4": "positive"}


class Node(NamedTuple):
    height: int
    left: int  # the children's places in the tree; at a leaf, the word's number
    right: int
    grade: str


class Network(nn.Module):
    def __init__(self, words: int, size: int, classes: int, dropout: float) -> None:
        super().__init__()
        self.words = nn.Parameter(0.01 * torch.randn(words, size))
        self.matrix, self.output = nn.Linear(2 * size, size), nn.Linear(size, classes)
        self.tensor = nn.Parameter(0.01 * torch.randn(2 * size, 2 * size * size))
        self.dropout = nn.Dropout(dropout)
        with torch.no_grad():  # a parent starts near the sum of its children
            self.matrix.weight.mul_(0.1).add_(torch.eye(size).repeat(1, 2))
            self.matrix.bias.zero_()

    def parents(self, children: Tensor) -> Tensor:
        """tanh(c' V c + W c), for each row c of two children joined."""
        halfway = (children @ self.tensor).view(len(children), -1, children.shape[1])
        return ((halfway * children[:, None]).sum(dim=2) + self.matrix(children)).tanh()

    def at_every_node(self, trees: list[list[Node]]) -> Tensor:
        """Logits, tree after tree. All nodes of one height are computed together."""
        nodes = [(node, number) for number, tree in enumerate(trees) for node in tree]
        firsts = [0, *torch.tensor([len(tree) for tree in trees]).cumsum(0).tolist()]
        order = sorted(range(len(nodes)), key=lambda place: nodes[place][0].height)
        row_of = torch.tensor(order).argsort().tolist()
        vectors = self.words[:0]
        for height, places in groupby(order, lambda place: nodes[place][0].height):
            level = [nodes[place] for place in places]
            if height == 0:
                new = self.dropout(self.words[[node.left for node, _ in level]].tanh())
            else:
                rows = [row_of[firsts[t] + x] for node, t in level for x in (node.left, node.right)]
                children = vectors.index_select(0, torch.tensor(rows))
                new = self.parents(children.view(len(level), -1))
            vectors = torch.cat([vectors, new])
        return self.output(vectors)[row_of]

    def forward(self, trees: list[list[Node]]) -> Tensor:
        roots = torch.tensor([len(tree) for tree in trees]).cumsum(0) - 1
        return self.at_every_node(trees)[roots]


class Rntn(Neural):
    """Learns from the grade at each node, as `label_of` names it. Other grades are left out."""

    label_of: Mapping[str, Any] = FIVE_CLASSES
    size, dropout, decay, word_decay = 30, 0.0, 1e-3, 1e-4
    learning_rate, word_rate, tensor_rate = 0.01, 0.05, 0.002
    batch_size, epochs, checks_an_epoch, patience = 27, 40, 4, 20

    def build(self, texts: list[str], classes: int) -> nn.Module:
        self._vocabulary = Vocabulary(re.findall(r" ([^() ]+)\)", " ".join(texts).lower()))
        return Network(len(self._vocabulary), self.size, classes, self.dropout)

    def encode(self, text: str) -> list[Node]:
        """Children come before their parent."""
        nodes: list[Node] = []
        grades, finished = [], []
        for grade, word, closing in re.findall(r"\((\d)(?: ([^() ]+)\))?|(\))", text.lower()):
            if word:
                nodes.append(Node(0, self._vocabulary.numbers.get(word, 0), 0, grade))
            elif closing:
                right, left = finished.pop(), finished.pop()
                height = max(nodes[left].height, nodes[right].height) + 1
                nodes.append(Node(height, left, right, grades.pop()))
            else:
                grades.append(grade)
                continue
            finished.append(len(nodes) - 1)
        return nodes

    def group(self, item: list[Node]) -> int:
        return 0

    def loss(self, items: list[list[Node]], labels: list[Any]) -> Tensor:
        number = {grade: self.labels.index(label) for grade, label in self.label_of.items()}
        targets = torch.tensor([number.get(node.grade, -1) for tree in items for node in tree])
        logits = self.network.at_every_node(items)
        total = nn.functional.cross_entropy(logits, targets, ignore_index=-1, reduction="sum")
        return total / self.batch_size

    def optimizer(self) -> torch.optim.Optimizer:
        words, tensor, *others = self.network.parameters()
        groups = [
            {"params": [words], "lr": self.word_rate, "weight_decay": self.word_decay},
            {"params": [tensor], "lr": self.tensor_rate},
            {"params": others},
        ]
        return torch.optim.Adagrad(
            groups, self.learning_rate, weight_decay=self.decay, eps=1e-3, fused=True
        )
