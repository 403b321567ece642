"""Data for training above a frozen tier: each sentence is a token with a vector of its own."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from tiercnn.network.layers import Parameters
from tiercnn.network.model import Network
from tiercnn.scratch import scratch_file
from tiercnn.text.corpus import mapped
from tiercnn.text.documents import Documents
from tiercnn.training.data.training_data import TrainingData

_SENTENCES_AT_ONCE = 50_000


def over_sentences(
    data: TrainingData, frozen: Network, parameters: Parameters, tuned: bool, folder: Path | None
) -> TrainingData:
    """Compute every sentence's vector once. If `tuned`, it is then trained as a word's is."""
    corpus, count = data.corpus, len(data.corpus.sentence_offsets) - 1
    each_alone = replace(data, corpus=replace(corpus, document_offsets=np.arange(count + 1)))
    parameters = {name: frozen.ops.put(weights) for name, weights in parameters.items()}
    with scratch_file(folder) as file:
        for start in range(0, count, _SENTENCES_AT_ONCE):
            sentences = np.arange(start, min(start + _SENTENCES_AT_ONCE, count))
            file.write(each_alone.outputs(frozen, parameters, sentences, last=False).tobytes())
        vectors = mapped(file, np.float32).reshape(count, -1)
    numbers = np.arange(count, dtype=np.int32)
    return replace(
        data,
        corpus=Documents(numbers, corpus.document_offsets, np.arange(len(corpus) + 1)),
        row_of_token=numbers,
        initial_vectors=vectors,
        fixed_rows=np.full(count, not tuned),
        fixed_columns=0,
    )
