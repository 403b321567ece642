"""Nearest words by cosine, in a vector file, a hub model, or a model before and after training."""

import json
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from tiercnn.arrays import Floats, unit_length
from tiercnn.errors import TiercnnError, listing
from tiercnn.settings.schema import WordSettings
from tiercnn.storage.model_file import INT8_VECTORS, read_model
from tiercnn.storage.tensor_file import looks_like_tensor_file
from tiercnn.text.sentences import well_formed
from tiercnn.text.tokenizer import Tokenizer
from tiercnn.vectors.files import open_vectors
from tiercnn.vectors.sources import transformer_tier
from tiercnn.vectors.word_tier import WordTier

Neighbors = list[tuple[str, float]]
Block = tuple[list[str], Floats]
Query = Sequence[tuple[str, int]]  # words, each added (1) or subtracted (-1)

_BLOCK_WORDS = 20_000


class FileSpace:
    """A vector file's words, searched in blocks so that millions need little memory."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def look_up(self, words: set[str]) -> dict[str, tuple[str, Floats]]:
        """Each word that is known, as its entry is spelled, with its vector."""
        found = {}
        spellings = words | {word.lower() for word in words}
        with open_vectors(self._path) as file:
            for word, raw in file:
                if word in spellings and word not in found:
                    found[word] = word, file.parse(word, raw)
        return {w: entry for w in words if (entry := found.get(w) or found.get(w.lower()))}

    def blocks(self) -> Iterator[Block]:
        with open_vectors(self._path) as file:
            entries = iter(file)
            while block := list(islice(entries, _BLOCK_WORDS)):
                yield [word for word, _ in block], np.array([file.parse(*x) for x in block])


class TokenSpace:
    def __init__(self, words: WordTier) -> None:
        self._vectors, self._tokenizer = words.vectors, Tokenizer(words.tokenizer_definition)
        vocabulary = json.loads(words.tokenizer_definition)["model"]["vocab"]
        if isinstance(vocabulary, dict):
            self._tokens = sorted(vocabulary, key=vocabulary.__getitem__)
        else:
            self._tokens = [token for token, _ in vocabulary]

    def look_up(self, words: set[str]) -> dict[str, tuple[str, Floats]]:
        """A word of several pieces has the mean of their vectors."""
        found = {}
        for word in words:
            ids, _ = self._tokenizer.encode([well_formed(word)])
            if len(ids) and self._tokenizer.unknown_id not in ids:
                spelling = self._tokens[ids[0]] if len(ids) == 1 else word
                found[word] = spelling, self._vectors[ids].mean(axis=0, dtype=np.float32)
        return found

    def blocks(self) -> Iterator[Block]:
        for start in range(0, len(self._tokens), _BLOCK_WORDS):
            tokens = self._tokens[start : start + _BLOCK_WORDS]
            yield tokens, self._vectors[start : start + len(tokens)].astype(np.float32)


def open_spaces(source: str) -> dict[str, FileSpace | TokenSpace]:
    """The spaces to search, by heading: a model has two (before and after training)."""
    path = Path(source).expanduser()
    if not path.is_file():
        return {"nearest": TokenSpace(transformer_tier(source, WordSettings.vector_norm))}
    if not looks_like_tensor_file(path):
        return {"nearest": FileSpace(path)}
    model = read_model(path)
    if INT8_VECTORS in model.manifest.features:  # it keeps no vectors from before training
        return {"nearest": TokenSpace(WordTier.of(model))}
    before = model.word_vectors.copy()
    before[model.tensors["words.trained_ids"]] = model.tensors["words.initial_vectors"]
    return {
        "before training": TokenSpace(WordTier(model.tokenizer_definition, before)),
        "after training": TokenSpace(WordTier.of(model)),
    }


def nearest(space: FileSpace | TokenSpace, queries: Sequence[Query], count: int) -> list[Neighbors]:
    """For each query, the words nearest to the signed sum of its words, other than those."""
    asked = {word for query in queries for word, _ in query}
    known = space.look_up(asked)
    if unknown := sorted(asked - set(known)):
        raise TiercnnError(f"There is no vector for {listing(unknown)}. Try another word.")
    directions = {word: unit_length(vector[None])[0] for word, (_, vector) in known.items()}
    targets = unit_length(np.array([sum(sign * directions[w] for w, sign in q) for q in queries]))
    best: list[Neighbors] = [[] for _ in queries]
    for words, vectors in space.blocks():
        by_query = targets @ unit_length(vectors).T
        for query, found, cosines in zip(queries, best, by_query, strict=True):
            own = {known[word][0] for word, _ in query}
            rows = np.argsort(-cosines, kind="stable")[: count + len(own)].tolist()
            found += [(words[row], float(cosines[row])) for row in rows if words[row] not in own]
            found[:] = sorted(found, key=lambda pair: -pair[1])[:count]
    return best
