"""A model as an ONNX graph, from token ids to outputs. docs/deployment.md names them."""

import json
from typing import Any

import numpy as np

from tiercnn import __version__
from tiercnn.arrays import Array
from tiercnn.errors import TiercnnError
from tiercnn.integrations.onnx_nodes import Graph, TensorProto, helper
from tiercnn.integrations.onnx_sentences import client_tokenizer, tokens_in
from tiercnn.network.architecture import Tier
from tiercnn.storage.model_file import StoredModel
from tiercnn.storage.tensor_file import Tensors

_OPSET, _IR_VERSION = 18, 8  # those of onnxruntime 1.14 and later
_MOST_BYTES = 2_000_000_000  # of a protocol buffer


def onnx_bytes(model: StoredModel, alone: bool = True) -> bytes:
    """A file that stands `alone` has the tokenizer among its metadata."""
    manifest, tensors, graph = model.manifest, model.tensors, Graph()
    if model.word_vectors.nbytes + sum(x.nbytes for x in tensors.values()) // 2 > _MOST_BYTES:
        raise TiercnnError("The model is too large for ONNX. Train it with fewer extra_words.")
    (bottom, *upper), tokens = model.architecture.tiers, tokens_in(graph, model)
    features = graph.Cast(graph.Gather(tensors["words.vectors"], tokens.ids), to=TensorProto.FLOAT)
    if "words.scales" in tensors:
        features = graph.Mul(features, graph.Gather(tensors["words.scales"][:, None], tokens.ids))
    texts = tokens.texts
    if tokens.starts:
        features = _tier(graph, tensors, bottom, features, graph.number_of_run(tokens.starts))
        texts = graph.Compress(texts, tokens.starts)
    features = _tier(graph, tensors, upper[0] if upper else bottom, features, texts)
    embedding = graph.Slice(features, [0], [-1], [0], output="embedding")
    output_layer = tensors["output.weight"], tensors["output.bias"]
    logits = graph.Gemm(embedding, *output_layer, transB=1, output="logits")
    name, kind = model.task.onnx_output(graph, graph.Div(logits, np.float32(manifest.temperature)))
    element = helper.np_dtype_to_tensor_dtype(np.dtype(kind))
    inputs = [
        _value(x, TensorProto.INT64, "texts", "tokens") for x in ("input_ids", "attention_mask")
    ]
    outputs = [
        _value("logits", TensorProto.FLOAT, "texts", len(manifest.labels)),
        _value(name, element, "texts", len(manifest.labels)),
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
        "labels": json.dumps(manifest.labels),
        "thresholds": json.dumps(manifest.thresholds),
        "boundaries": model.boundaries,
        "language": manifest.language,
        "checksum": model.checksum(),
    }
    if alone:
        described["tokenizer"] = json.dumps(client_tokenizer(model))
    helper.set_model_props(proto, described)
    return bytes(proto.SerializeToString())


def _value(name: str, kind: int, *shape: str | int) -> Any:
    return helper.make_tensor_value_info(name, kind, shape)


def _weight(graph: Graph, numbers: Array) -> Any:
    """In half of the bytes, if that loses nothing to speak of, as in a small model."""
    halves = numbers.clip(-6e4, 6e4).astype(np.float16)
    is_exact = np.abs(halves - numbers).max() < 1e-7
    return graph.Cast(halves, to=TensorProto.FLOAT) if is_exact else numbers


def _tier(graph: Graph, tensors: Tensors, tier: Tier, vectors: str, items: str) -> str:
    """From (places, depth), and the rising number of each place's item, to (items, features).

    The items lie in one row with gaps of zeros between them, so that no window touches two.
    """
    shape, gap, depth = tier.shape, max(tier.shape.widths) - 1, tensors[tier.weight].shape[1]
    places = graph.Add(graph.positions(items), graph.Mul(graph.Add(items, 1), gap))
    count, length = (graph.Add(graph.Gather(x, [-1]), 1) for x in (items, places))
    zeros = graph.Expand(np.float32(0), graph.Concat(length, [depth], axis=0))
    spaced = graph.ScatterND(zeros, graph.Unsqueeze(places, [1]), vectors)  # (length, depth)
    signal = graph.Unsqueeze(graph.Transpose(spaced), [0])
    owners = graph.ScatterElements(graph.Expand(-1, graph.Add(length, gap)), places, items)
    lowest = graph.Expand(np.float32(-np.inf), graph.Concat([shape.filters], count, axis=0))
    bounds, maxima = np.cumsum(shape.widths)[:-1] * shape.filters, []
    for width, rows in zip(shape.widths, np.split(tensors[tier.weight], bounds), strict=True):
        kernel = rows.reshape(width, shape.filters, -1).transpose(1, 2, 0)
        windows = graph.Squeeze(
            graph.Conv(signal, _weight(graph, kernel), pads=[0, width - 1]), [0]
        )
        # A window within a gap has the owner -1, which is the last item: one that is dropped.
        slots = (graph.Slice(owners, [slot], graph.Add(length, slot)) for slot in range(width))
        owner = graph.Expand(graph.Max(*slots), graph.Shape(windows))
        maxima.append(graph.ScatterElements(lowest, owner, windows, axis=1, reduction="max"))
    best = graph.Transpose(graph.Concat(*maxima, axis=0))
    best = graph.Where(graph.IsInf(best), np.float32(0), best)  # of an empty item
    sums = graph.Add(best, tensors[tier.bias])
    if shape.activation == "hard-tanh":
        return str(graph.Clip(sums, np.float32(-1), np.float32(1)))
    return str({"relu": graph.Relu, "tanh": graph.Tanh}[shape.activation](sums))
