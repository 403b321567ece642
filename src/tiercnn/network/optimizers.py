"""Optimisers that touch only the rows that have a gradient.

For Adagrad and Adadelta that equals the dense update. For Adam it is the usual "lazy" variant: a
row's moments stand still while it is absent.
"""

import math
from collections.abc import Mapping

import numpy as np

from tiercnn.arrays import Array, Ids, library_of
from tiercnn.network.layers import Parameters
from tiercnn.ops.interface import Ops, RowUpdate

_MOMENTS = {"adam": 2, "adadelta": 2, "adagrad": 1}
_ADAM_DECAYS = 0.9, 0.999
_ADADELTA_DECAY = 0.95


def initial_moments(rule: str, parameters: Parameters) -> dict[str, Array]:
    state: dict[str, Array] = {}
    for name, weights in parameters.items():
        for moment in range(_MOMENTS[rule]):
            state[f"{name}.moment{moment}"] = np.zeros(_matrix(weights).shape, np.float32)
        if rule == "adadelta":
            state[f"{name}.last_step"] = np.zeros(len(_matrix(weights)), np.int64)
    return state


class Optimizer:
    """Applies an update rule. Its moments are named arrays that the caller keeps and saves."""

    def __init__(self, ops: Ops, rule: str) -> None:
        self._ops, self._rule = ops, rule

    def step(
        self,
        parameters: Parameters,
        state: dict[str, Array],
        gradients: Parameters,
        rows: Mapping[str, Ids],  # for gradients that cover only some rows
        step: int,  # from 1
        rates: Mapping[str, float],
    ) -> None:
        updates = []
        for name, gradient in gradients.items():
            weights, touched = _matrix(parameters[name]), rows.get(name)
            memory = [state[f"{name}.moment{moment}"] for moment in range(_MOMENTS[self._rule])]
            if self._rule == "adadelta":
                last_step, chosen = state[f"{name}.last_step"], rows.get(name, slice(None))
                missed = np.minimum(step - 1 - last_step[chosen], 600)  # beyond: denormal numbers
                memory.append(self._ops.put((_ADADELTA_DECAY**missed).astype(np.float32)))
                last_step[chosen] = step
            constants = self._constants(step, rates[name])
            updates.append(RowUpdate(weights, touched, _matrix(gradient), memory, constants))
        self._ops.update_rows(self._rule, updates)

    def _constants(self, step: int, rate: float) -> list[float]:
        if self._rule == "adam":
            mean_bias, square_bias = (1 - decay**step for decay in _ADAM_DECAYS)
            return [rate * math.sqrt(square_bias) / mean_bias, *_ADAM_DECAYS, 1e-8]
        return [rate, _ADADELTA_DECAY, 1e-6] if self._rule == "adadelta" else [rate, 1e-10]


def _matrix(array: Array) -> Array:
    return array if array.ndim == 2 else array[None]  # a bias is one row


def limit_row_norms(weight: Array, limit: float) -> None:
    """Scale back, in place, the rows that are longer than `limit`."""
    lengths = library_of(weight).linalg.norm(weight, axis=1, keepdims=True)
    weight *= limit / lengths.clip(limit, None)
