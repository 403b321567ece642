"""Le and Mikolov's paragraph vectors (2014), in their bag-of-words form, from gensim."""

from typing import Any

import numpy as np

from rivals.linear import Linear
from rivals.words import words_of


class ParagraphVectors(Linear):
    def learn_features(self, texts: list[str]) -> None:
        from gensim.models.doc2vec import Doc2Vec, TaggedDocument

        tagged = [TaggedDocument(words_of(text), [row]) for row, text in enumerate(texts)]
        # gensim's own rate and subsampling leave a short text's vector almost where it started.
        self._model = Doc2Vec(
            tagged, dm=0, vector_size=300, min_count=2, epochs=20, alpha=0.1, sample=0, workers=1
        )

    def features(self, texts: list[str]) -> Any:
        # Training texts are inferred afresh too, so that the classifier sees one kind of vector.
        return np.array([self._model.infer_vector(words_of(text)) for text in texts])
