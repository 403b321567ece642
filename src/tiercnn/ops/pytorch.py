"""The primitives on PyTorch tensors, for a GPU.

Nothing here reads a value back, and no shape depends on one, so with CUDA the host prepares the
next batch while the device works on this one. Products are always of float32.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from tiercnn.arrays import Array, Ids, Offsets
from tiercnn.errors import TiercnnError, needs_extra

with needs_extra("gpu"):
    import torch
    from torch.nn.functional import pad

Tensor = Any  # what `Ops` calls `Floats`

_MOST_HELD_BYTES = 64 << 20


class TorchOps:
    def __init__(self, device: str) -> None:
        if not getattr(torch, device).is_available():
            raise TiercnnError(
                f"PyTorch {torch.__version__} finds no {device} device here. Use --device cpu, "
                "or install the build of PyTorch for your GPU and check its driver."
            )
        self.device, self._generator = torch.device(device), torch.Generator(device)
        self._held: list[Tensor] = []
        self._held_bytes = 0

    def put(self, array: Array) -> Tensor:
        kind = np.float32 if array.dtype.kind == "f" else None  # MPS has no float64
        tensor = torch.from_numpy(np.array(array, kind, order="C"))
        # A plain copy would wait for all the work that is queued.
        if self.device.type == "cuda":
            tensor = tensor.pin_memory()
        elif self.device.type == "mps":
            self._hold(tensor)
        return tensor.to(self.device, non_blocking=True)

    def _hold(self, source: Tensor) -> None:
        """MPS reads a copy's source later, and some releases of PyTorch let it be freed first."""
        if self._held_bytes > _MOST_HELD_BYTES:
            torch.mps.synchronize()
            self._held, self._held_bytes = [], 0
        self._held.append(source)
        self._held_bytes += source.nbytes

    def gather(self, matrix: Tensor, chosen: Ids) -> Tensor:
        if isinstance(matrix, np.ndarray):
            return self.put(matrix[chosen])
        return matrix.index_select(0, self.put(chosen))

    def matmul(self, inputs: Tensor, weight: Tensor) -> Tensor:
        return inputs @ weight.T

    def best_windows(
        self, vectors: Tensor, weight: Tensor, index: Ids, offsets: Offsets, widths: Ids, int8: bool
    ) -> tuple[Tensor, Any]:
        items, nowhere, gap = len(offsets) - 1, len(vectors), int(widths.max()) - 1
        filters = len(weight) // int(widths.sum())
        stream, owners, overhang = map(self.put, _stream(index, offsets, gap, nowhere))
        projected: Tensor = pad(vectors @ weight.T, (0, 0, 0, 1))  # the row `nowhere` is zero
        slots = iter(projected.split(filters, dim=1))
        places = torch.arange(len(owners), dtype=torch.int32, device=self.device)[:, None]
        maxima, winning_rows = [], []
        for width in widths.tolist():
            # Slot k of the window that ends at place p holds the vector in row rows[k][p].
            rows = [stream[gap + 1 - width + slot :][: len(owners) + 1] for slot in range(width)]
            scores = next(slots).index_select(0, rows[0][:-1])  # (places, filters)
            for later in rows[1:]:
                scores += next(slots).index_select(0, later[:-1])
            # A window that lies wholly in a gap goes to a spare item.
            owner = torch.where(overhang < width, owners, items)
            spread = owner[:, None].expand(-1, filters)
            best = scores.new_zeros(items + 1, filters)
            best.scatter_reduce_(0, spread, scores, "amax", include_self=False)
            tied = torch.where(scores == best.index_select(0, owner), places, len(owners))
            first = torch.full_like(best, len(owners), dtype=torch.int32)  # beyond all: no winner
            first = first.scatter_reduce_(0, spread, tied, "amin")[:items]
            maxima.append(best[:items])
            winning_rows += [each[first] for each in rows]

        def backward(d_maxima: Tensor, wants_vectors: bool) -> tuple[Tensor, Tensor]:
            by_width = zip(d_maxima.split(filters, dim=1), widths.tolist(), strict=True)
            by_slot = torch.cat([part for part, width in by_width for _ in range(width)], dim=1)
            d_projected = by_slot.new_zeros(nowhere + 1, len(weight))
            d_projected = d_projected.scatter_add_(0, torch.cat(winning_rows, 1), by_slot)[:nowhere]
            return d_projected.T @ vectors, d_projected @ weight if wants_vectors else vectors[:0]

        return torch.cat(maxima, dim=1), backward

    def by_rows(self, work: Callable[..., object], *arrays: Tensor) -> None:
        work(*arrays)

    def dropout_mask(self, shape: tuple[int, ...], rate: float, rng: np.random.Generator) -> Tensor:
        self._generator.manual_seed(rng.bit_generator.random_raw() >> 1)
        draws = torch.rand(shape, generator=self._generator, device=self.device)
        return (draws >= rate) / (1 - rate)

    def update_rows(self, rule: str, updates: list[Any]) -> None:
        for weights, rows, gradient, memory, constants in updates:
            if rows is None:
                weights -= _RULES[rule](gradient, *memory, *constants)
                continue
            chosen = self.put(rows.astype(np.int64))
            # Of Adadelta's three, the last has a number for each chosen row and is not kept.
            moments = [moment.index_select(0, chosen) for moment in memory[:2]]
            step = _RULES[rule](gradient, *moments, *memory[2:], *constants)
            weights.index_add_(0, chosen, step, alpha=-1)
            for moment, part in zip(memory, moments, strict=False):
                moment[chosen] = part


def _stream(index: Ids, offsets: Offsets, gap: int, nowhere: int) -> tuple[Array, Array, Array]:
    """All items in one line, with `gap` empty places after each, so that windows do not meet.

    Gives each place's row of the vectors (with empty places before and after them all), its item,
    and how far it lies past that item's last vector.
    """
    lengths = np.diff(offsets)
    room = np.where(lengths > 0, lengths + gap, 0)
    owners = np.repeat(np.arange(len(lengths)), room)
    overhang = np.arange(1, len(owners) + 1) - np.repeat(room.cumsum() - gap, room)
    stream = np.full(len(owners) + gap + 1, nowhere, np.int64)
    stream[gap:-1][overhang <= 0] = index
    return stream, owners, overhang


# Each rule changes its moments in place, and gives the step to take from the weights.


def _adam(gradient: Tensor, means: Tensor, squares: Tensor, *constants: float) -> Tensor:
    rate, mean_decay, square_decay, epsilon = constants
    means.lerp_(gradient, 1 - mean_decay)
    squares.lerp_(gradient.square(), 1 - square_decay)
    return rate * means / (squares.sqrt() + epsilon)


def _adagrad(gradient: Tensor, squares: Tensor, rate: float, epsilon: float) -> Tensor:
    squares += gradient.square()
    return rate * gradient / (squares.sqrt() + epsilon)


def _adadelta(
    gradient: Tensor, squares: Tensor, step_squares: Tensor, missed: Tensor, *constants: float
) -> Tensor:
    rate, decay, epsilon = constants
    squares.mul_(missed[:, None]).lerp_(gradient.square(), 1 - decay)
    step_squares *= missed[:, None]
    step = gradient * ((step_squares + epsilon) / (squares + epsilon)).sqrt()
    step_squares.lerp_(step.square(), 1 - decay)
    return rate * step


_RULES: dict[str, Any] = {"adam": _adam, "adagrad": _adagrad, "adadelta": _adadelta}
