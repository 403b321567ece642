"""What every system offers."""

from dataclasses import dataclass, field
from typing import Any, Protocol

Labelled = tuple[list[str], list[Any]]


@dataclass
class Fit:
    """How training went."""

    cut_short: bool = False  # by the limit on CPU time
    # (epochs, training loss since the last point, validation accuracy)
    curve: list[tuple[float, float, float]] = field(default_factory=list)


class System(Protocol):
    def fit(self, train: Labelled, valid: Labelled) -> Fit: ...

    def predict(self, texts: list[str]) -> list[Any]: ...


def accuracy(system: System, examples: Labelled) -> float:
    pairs = zip(system.predict(examples[0]), examples[1], strict=True)
    return sum(predicted == label for predicted, label in pairs) / len(examples[1])
