"""Splitting a label's score into a bias and a share for each word.

Once the winning windows are fixed the network is linear, so each input's share is its gradient
times its value. The layers' biases are inputs like any other.
"""

from bisect import bisect_right
from itertools import compress, islice, pairwise
from typing import Any

import numpy as np

from tiercnn.arrays import Array
from tiercnn.network.layers import Mode, Parameters
from tiercnn.network.model import Network
from tiercnn.ops.cpu import CpuOps
from tiercnn.storage.model_file import StoredModel
from tiercnn.text.alignment import words_of
from tiercnn.text.documents import Documents, Encoder, Pieces
from tiercnn.text.sentences import placed_sentences, span_of, well_formed


def token_shares(
    stored: StoredModel, document: Documents, column: int
) -> tuple[float, float, Array]:
    """The score of one document for the label in `column`, its bias, and each token's share."""
    vectors = stored.word_vectors[document.tokens].astype(np.float32)  # a row for each place
    places = np.arange(len(vectors), dtype=np.int32)
    by_place = Documents(places, document.sentence_offsets, document.document_offsets)
    network = Network(CpuOps(), stored.architecture)
    logits, backward = network.forward(stored.tensors, vectors, by_place, Mode(secant_slopes=True))
    direction = np.zeros_like(logits)
    direction[0, column] = 1
    direction, unit = stored.task.centred(direction), stored.task.share_unit(stored.calibration)
    gradients: Parameters = {}
    shares = np.einsum("ij,ij->i", backward(direction, gradients), vectors, dtype=np.float64)
    biases = [name for name in gradients if name.endswith(".bias")]
    bias = sum(np.sum(gradients[name] * stored.tensors[name], dtype=np.float64) for name in biases)
    score = np.sum(logits * direction, dtype=np.float64)
    return unit * float(score), unit * float(bias), unit * shares


def explanation(stored: StoredModel, encoder: Encoder, text: str, column: int) -> dict[str, Any]:
    """`score`, `bias`, `sentences` and `words`. Offsets count the characters of `text`."""
    sentences = placed_sentences(text, encoder.language)
    if len(stored.manifest.tiers) > 1:
        document, kept = encoder.in_pieces(Pieces([x for _, x in sentences], [0, len(sentences)]))
        read = list(compress(sentences, kept))
    else:
        document = encoder.whole([text])
        read = [(len(text) - len(text.lstrip()), well_formed(text).strip())]
    score, bias, shares = token_shares(stored, document, column)

    def part(start: int, end: int, share: float) -> dict[str, Any]:
        return {"start": start, "end": end, "share": share, "text": text[start:end]}

    words, remaining = [], iter(shares.tolist())
    for (position, piece), bounds in zip(read, pairwise(document.sentence_offsets), strict=True):
        tokens = document.tokens[slice(*bounds)]
        for start, end, count in words_of(encoder.tokenizer, piece, tokens):
            words.append(part(position + start, position + end, sum(islice(remaining, count))))

    spans = [span_of(start, piece) for start, piece in sentences if piece.strip()]
    starts, sums = [start for start, _ in spans], [0.0] * len(spans)
    for word in words:
        sums[max(bisect_right(starts, word["start"]) - 1, 0)] += word["share"]
    parts = [part(*span, share) for span, share in zip(spans, sums, strict=True)]
    return {"score": score, "bias": bias, "sentences": parts, "words": words}
