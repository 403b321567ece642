"""The one description of a network. Training, prediction, ONNX and the model file loop over it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tiercnn.arrays import Array


@dataclass(frozen=True)
class TierShape:
    widths: tuple[int, ...]
    filters: int  # of each width
    activation: str

    @property
    def features(self) -> int:
        return len(self.widths) * self.filters

    @property
    def columns(self) -> int:
        """One for each slot of each filter."""
        return sum(self.widths) * self.filters

    @property
    def feature_of_column(self) -> Array:
        features = np.arange(self.features).reshape(len(self.widths), self.filters)
        return np.repeat(features, self.widths, axis=0).ravel()


class Tier(NamedTuple):
    """Convolution, max-pooling and activation: a ragged batch of vectors to one vector an item."""

    shape: TierShape
    weight: str  # the name of a (columns, input depth) tensor
    bias: str  # the name of a (features,) tensor


@dataclass(frozen=True)
class Architecture:
    """Tiers from the bottom up. The layer "output" turns the top one's features into logits."""

    tiers: tuple[Tier, ...]

    @classmethod
    def of(cls, shapes: Iterable[TierShape]) -> "Architecture":
        numbered = enumerate(shapes, 1)
        return cls(tuple(Tier(shape, f"tier{n}.weight", f"tier{n}.bias") for n, shape in numbered))

    @property
    def bottom(self) -> Tier:
        return next(iter(self.tiers))

    @property
    def top(self) -> Tier:
        return next(reversed(self.tiers))

    def split(self, count: int) -> tuple["Architecture", "Architecture"]:
        """The lowest `count` tiers, and the rest. Their weights keep their names."""
        return Architecture(self.tiers[:count]), Architecture(self.tiers[count:])

    def parameter_shapes(self, depth: int, outputs: int) -> dict[str, tuple[int, ...]]:
        """The shape of every weight and bias, for input vectors of that depth."""
        shapes: dict[str, tuple[int, ...]] = {}
        for tier in self.tiers:
            shapes |= {tier.weight: (tier.shape.columns, depth), tier.bias: (tier.shape.features,)}
            depth = tier.shape.features
        return shapes | {"output.weight": (outputs, depth), "output.bias": (outputs,)}
