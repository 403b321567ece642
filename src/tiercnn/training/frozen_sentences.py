"""Training the second tier alone, on sentence vectors that are computed once.

That is one-tier training in which each sentence is a token with a vector of its own.
"""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from tiercnn.network.layers import Parameters
from tiercnn.network.model import Network
from tiercnn.text.corpus import mapped
from tiercnn.text.documents import Documents
from tiercnn.training.course import Course
from tiercnn.training.state import WORDS

_SENTENCES_AT_ONCE = 50_000


def over_sentences(
    course: Course, first_tier: Network, parameters: Parameters, tuned: bool, folder: Path | None
) -> Course:
    """If `tuned`, each training sentence's vector is then trained as if it were a word's."""
    corpus, count = course.corpus, len(course.corpus.sentence_offsets) - 1
    each_alone = replace(course, corpus=replace(corpus, document_offsets=np.arange(count + 1)))
    with tempfile.TemporaryFile(dir=folder) as file:
        for start in range(0, count, _SENTENCES_AT_ONCE):
            sentences = np.arange(start, min(start + _SENTENCES_AT_ONCE, count))
            file.write(each_alone.outputs(first_tier, parameters, sentences, last=False).tobytes())
        vectors = mapped(file, np.float32).reshape(count, -1)
    numbers = np.arange(count, dtype=np.int32)
    return replace(
        course,
        corpus=Documents(numbers, corpus.document_offsets, np.arange(len(corpus) + 1)),
        row_of_token=numbers,
        first_vectors=vectors,
        fixed_rows=0 if tuned else count,
        fixed_columns=0,
    )


def above_first_tier(whole: Parameters) -> Parameters:
    """The parameters to train over sentences, from the whole network's."""
    return {k.replace("tier2.", "tier1."): v for k, v in whole.items() if "tier1." not in k}


def on_top_of(first_tier: Parameters, trained: Parameters) -> Parameters:
    """The whole network's parameters, from those trained over sentences."""
    renamed = {k.replace("tier1.", "tier2."): v for k, v in trained.items() if k != WORDS}
    return {**first_tier, **renamed}
