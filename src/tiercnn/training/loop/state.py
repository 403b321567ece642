"""All that changes during training. With the data and the settings, it fixes the rest of a run."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from tiercnn.arrays import Array
from tiercnn.network.layers import Parameters
from tiercnn.storage.tensor_file import Tensors


@dataclass
class State:
    parameters: Parameters
    optimizer: Tensors
    best: Parameters = field(default_factory=dict)  # the parameters after the best epoch
    best_epoch: int = 0
    step: int = 0  # steps finished
    epoch_loss: float = 0.0  # summed over the rows of this epoch so far
    history: list[dict[str, Any]] = field(default_factory=list)

    def move(self, to: Callable[[Array], Array]) -> None:
        """To a device, or back. Adadelta's step numbers stay on the host, beside the rows' ids."""
        for group in (self.parameters, self.optimizer, self.best):
            group.update({k: to(array) for k, array in group.items() if ".last_step" not in k})
