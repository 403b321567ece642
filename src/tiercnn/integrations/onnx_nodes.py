"""A short way to write an ONNX graph."""

from typing import Any

import numpy as np

from tiercnn.errors import needs_extra

with needs_extra("onnx"):
    from onnx import TensorProto, helper, numpy_helper

__all__ = ["Graph", "TensorProto", "helper"]


class Graph:
    """`graph.Add(a, b)` appends that node and gives the name of its output."""

    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def __getattr__(self, operator: str) -> Any:
        def node(*inputs: Any, output: str = "", **attributes: Any) -> str:
            names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
            output = output or f"{operator.lower()}_{len(self.nodes)}"
            self.nodes.append(helper.make_node(operator, names, [output], **attributes))
            return output

        return node

    def constant(self, value: Any) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def whole(self, values: str) -> Any:
        return self.Cast(values, to=TensorProto.INT64)

    def positions(self, vector: str) -> Any:
        return self.Range(0, self.Size(vector), 1)

    def previous(self, vector: str, first: Any) -> Any:
        """The vector, moved on by one place."""
        return self.Slice(self.Concat([first], vector, axis=0), [0], [-1])

    def number_of_run(self, starts: str) -> Any:
        """For each place, the count of the marked places up to it, less one."""
        return self.Sub(self.CumSum(self.whole(starts), 0), 1)
