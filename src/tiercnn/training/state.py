"""All that changes during training. With the data and the settings, it fixes the rest of a run."""

from dataclasses import dataclass, field
from typing import Any

from tiercnn.network.layers import Parameters
from tiercnn.tensor_file import Tensors

WORDS = "words"  # among the parameters: the vectors of the tokens that the data holds


@dataclass
class State:
    parameters: Parameters
    optimizer: Tensors
    best: Parameters = field(default_factory=dict)  # the parameters after the best epoch
    best_epoch: int = 0
    step: int = 0  # steps finished
    epoch_loss: float = 0.0  # summed over the rows of this epoch so far
    history: list[dict[str, Any]] = field(default_factory=list)
