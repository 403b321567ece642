"""A tokenizer with a vector for each of its tokens."""

from dataclasses import dataclass

import numpy as np

from tiercnn.arrays import Array
from tiercnn.storage.model_file import StoredModel


@dataclass(frozen=True)
class WordTier:
    tokenizer_definition: str  # the text of a tokenizer.json, without padding or truncation
    vectors: Array  # (token ids, depth), float16 as in a model file
    new_words: int = 0  # this many last rows were made up for words of the training data
    revision: str | None = None  # the commit of the hub model that they come from

    @classmethod
    def of(cls, model: StoredModel) -> "WordTier":
        revision = model.manifest.training.get("vectors_revision")
        return cls(model.tokenizer_definition, model.word_vectors, revision=revision)

    @property
    def pretrained(self) -> int:
        return len(self.vectors) - self.new_words


def standardised(matrix: Array, mean_norm: float, equal_lengths: bool = False) -> Array:
    """Centre the vectors and scale them to `mean_norm` (0: neither), as float16."""
    matrix = np.require(matrix, np.float32, "W")
    if mean_norm:
        matrix -= matrix.mean(axis=0, dtype=np.float64).astype(np.float32)
        lengths = np.sqrt(np.einsum("ij,ij->i", matrix, matrix))
        if not 0 < lengths.mean() < np.inf:
            raise ValueError("its vectors are all alike, or not finite")
        matrix *= mean_norm / (lengths.clip(1e-9)[:, None] if equal_lengths else lengths.mean())
    if not max(matrix.max(), -matrix.min()) < 1000:
        raise ValueError("its vectors are not finite, or too long: set vector_norm")
    return matrix.astype(np.float16)
