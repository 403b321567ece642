"""The network in plain PyTorch: padded batches, Conv1d, masks and autograd."""

from itertools import pairwise

import torch
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

ACTIVATIONS = {"relu": torch.relu, "tanh": torch.tanh, "hard-tanh": functional.hardtanh}


def tier(vectors, offsets, weight, bias, shape):
    lengths = torch.tensor(offsets).diff()[:, None, None]
    padded = pad_sequence([vectors[a:b] for a, b in pairwise(offsets)], batch_first=True)
    padded = functional.pad(padded.transpose(1, 2), (0, 1))  # (items, depth, places)
    kernels = weight.split([width * shape.filters for width in shape.widths])
    maxima = []
    for width, kernel in zip(shape.widths, kernels, strict=True):
        kernel = kernel.view(width, shape.filters, -1).permute(1, 2, 0)
        windows = functional.conv1d(padded, kernel, padding=width - 1)
        beyond = torch.arange(windows.shape[2]) >= lengths + width - 1
        best = windows.masked_fill(beyond, -torch.inf).max(dim=2).values
        maxima.append(torch.where(lengths[:, :, 0] > 0, best, 0))
    return ACTIVATIONS[shape.activation](torch.cat(maxima, dim=1) + bias)


def logits(parameters, vectors, documents, shapes):
    features = vectors[documents.tokens.tolist()]
    levels = documents.sentence_offsets, documents.document_offsets
    for number, (shape, offsets) in enumerate(zip(shapes, levels, strict=False), 1):
        weight, bias = parameters[f"tier{number}.weight"], parameters[f"tier{number}.bias"]
        features = tier(features, offsets.tolist(), weight, bias, shape)
    return functional.linear(features, parameters["output.weight"], parameters["output.bias"])
