"""A training job, which is fixed, and its state, which is all that changes while it runs."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tiercnn.arrays import Array
from tiercnn.network.architecture import Architecture
from tiercnn.network.layers import Parameters
from tiercnn.network.model import SENTENCE_OUTPUT, WORDS, initial_parameters
from tiercnn.network.optimizers import initial_moments
from tiercnn.randomness import Stream, generator
from tiercnn.settings.resolve import ResolvedSettings
from tiercnn.storage.tensor_file import Tensors
from tiercnn.training.data.training_data import TrainingData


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


@dataclass(frozen=True)
class Job:
    """All that a process needs to train. It can be pickled."""

    architecture: Architecture  # the tiers that are trained
    data: TrainingData
    settings: ResolvedSettings

    def initial_state(self, learnt: Parameters) -> State:
        """Random weights, overwritten by those that are `learnt` already."""
        data, targets = self.data, self.data.targets
        rng, depth = generator(self.settings.seed, Stream.WEIGHTS), data.initial_vectors.shape[1]
        parameters = initial_parameters(self.architecture, depth, targets.class_count, rng)
        # Starting at the class prior leaves the features to learn only what tells classes apart.
        prior = (targets.weighted_counts() + 1) / (len(targets) + 2)
        parameters["output.bias"][:] = data.task.prior_logits(prior)
        for name in learnt.keys() & parameters.keys():
            parameters[name][: len(learnt[name])] = learnt[name]
        if data.trains_words:
            parameters[WORDS] = data.initial_vectors.copy()
        if len(self.architecture.tiers) > 1 and self.settings.sentence_loss > 0:
            # From zero, so that it sends no noise into a trained tier.
            shape = targets.class_count, self.architecture.bottom.shape.features
            parameters[f"{SENTENCE_OUTPUT}.weight"] = np.zeros(shape, np.float32)
            parameters[f"{SENTENCE_OUTPUT}.bias"] = parameters["output.bias"].copy()
        return State(parameters, initial_moments(self.settings.optimizer, parameters))
