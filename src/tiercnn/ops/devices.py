"""From a device's name to its primitives."""

from tiercnn.ops.cpu import CpuOps
from tiercnn.ops.interface import Ops


def ops_for(device: str, threads: int) -> Ops:
    if device == "cpu":
        return CpuOps(threads)
    from tiercnn.ops.pytorch import TorchOps

    return TorchOps(device.removeprefix("torch-"))
