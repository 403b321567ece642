"""A model as an ONNX graph on padded batches. docs/deployment.md gives its inputs and outputs."""

import json
from typing import Any

import numpy as np

from tiercnn import __version__
from tiercnn.errors import TiercnnError, needs_extra
from tiercnn.network.architecture import Tier
from tiercnn.storage.model_file import StoredModel
from tiercnn.storage.tensor_file import Tensors

with needs_extra("onnx"):
    from onnx import TensorProto, helper, numpy_helper

_OPSET, _IR_VERSION = 17, 8  # those of onnxruntime 1.12 and later
_MOST_BYTES = 2_000_000_000  # of a protocol buffer


class _Graph:
    """`graph.Add(a, b)` appends that node and gives the name of its output."""

    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def __getattr__(self, operator: str) -> Any:
        def node(*inputs: Any, output: str = "", **attributes: Any) -> str:
            names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
            output = output or f"{operator.lower()}_{len(self.nodes)}"
            self.nodes.append(helper.make_node(operator, names, [output], **attributes))
            return output

        return node

    def _constant(self, value: Any) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name


def onnx_bytes(model: StoredModel) -> bytes:
    manifest, tensors, graph = model.manifest, model.tensors, _Graph()
    if model.word_vectors.nbytes + sum(x.nbytes for x in tensors.values()) // 2 > _MOST_BYTES:
        raise TiercnnError("The model is too large for ONNX. Train it with fewer extra_words.")
    inputs = [_value("ids", TensorProto.INT64, "sentences", "tokens")]
    inputs.append(_value("lengths", TensorProto.INT64, "sentences"))
    # One more row and column: Conv takes no empty input, and padding needs a sentence to point to.
    ids, lengths = graph.Pad("ids", [0, 0, 1, 1]), graph.Pad("lengths", [0, 1])
    features = graph.Cast(graph.Gather(model.word_vectors, ids), to=TensorProto.FLOAT)
    for tier in model.architecture.tiers:
        if tier != model.architecture.bottom:  # pad the sentences' vectors, text by text
            inputs.append(_value("sentence_counts", TensorProto.INT64, "texts"))
            lengths = graph.Pad("sentence_counts", [0, 1])
            places = graph.Range(0, graph.Add(graph.ReduceMax(lengths, keepdims=0), 1), 1)
            firsts = graph.Unsqueeze(graph.CumSum(lengths, 0, exclusive=1), [1])
            rows = graph.Min(graph.Add(firsts, places), graph.Size("lengths"))
            features = graph.Gather(features, rows)
        features = _tier(graph, tensors, tier, features, lengths)  # (items + 1, features)
    embedding = graph.Slice(features, [0], [-1], [0], output="embedding")
    output_layer = tensors["output.weight"], tensors["output.bias"]
    logits = graph.Gemm(embedding, *output_layer, transB=1, output="logits")
    name, kind = model.task.onnx_output(graph, graph.Div(logits, np.float32(manifest.temperature)))
    element = helper.np_dtype_to_tensor_dtype(np.dtype(kind))
    outputs = [
        _value(name, element, "texts", len(manifest.labels)),
        _value("logits", TensorProto.FLOAT, "texts", len(manifest.labels)),
        _value("embedding", TensorProto.FLOAT, "texts", model.architecture.top.shape.features),
    ]
    proto = helper.make_model(
        helper.make_graph(graph.nodes, "tiercnn", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="tiercnn",
        producer_version=__version__,
    )
    described = {
        "tokenizer": model.tokenizer_definition,
        "labels": json.dumps(manifest.labels),
        "thresholds": json.dumps(manifest.thresholds),
        "language": manifest.language,
        "checksum": model.checksum(),
    }
    helper.set_model_props(proto, described)
    return bytes(proto.SerializeToString())


def _value(name: str, kind: int, *shape: str | int) -> Any:
    return helper.make_tensor_value_info(name, kind, shape)


def _tier(graph: _Graph, tensors: Tensors, tier: Tier, padded: str, lengths: str) -> str:
    """From (items, places, depth), with anything past `lengths`, to (items, features)."""
    shape, zero = tier.shape, np.float32(0)
    lengths = graph.Unsqueeze(lengths, [1, 2])
    places = graph.Gather(graph.Shape(padded), 1)
    inside = graph.Less(graph.Range(0, places, 1), lengths)
    signal = graph.Where(inside, graph.Transpose(padded, perm=[0, 2, 1]), zero)
    bounds = np.cumsum(shape.widths)[:-1] * shape.filters
    maxima = []
    for width, rows in zip(shape.widths, np.split(tensors[tier.weight], bounds), strict=True):
        kernel = rows.reshape(width, shape.filters, -1).transpose(1, 2, 0)
        windows = graph.Conv(signal, kernel, pads=[width - 1] * 2)
        # A window counts if it starts before the item's end. An empty item keeps one, of zeros.
        starts = graph.Range(1 - width, places, 1)
        counts = graph.Less(starts, graph.Max(lengths, 1))
        best = graph.Where(counts, windows, np.float32(-np.inf))
        maxima.append(graph.ReduceMax(best, axes=[2], keepdims=0))
    sums = graph.Add(graph.Concat(*maxima, axis=1), tensors[tier.bias])
    if shape.activation == "hard-tanh":
        return str(graph.Clip(sums, np.float32(-1), np.float32(1)))
    return str({"relu": graph.Relu, "tanh": graph.Tanh}[shape.activation](sums))
