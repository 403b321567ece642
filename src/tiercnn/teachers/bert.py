"""A frozen encoder of BERT's shape, on our own kernels. Its products are of int16."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from safetensors import safe_open

from tiercnn.arrays import Floats, Ids, Offsets, offsets_of, unit_length
from tiercnn.errors import Progress, listing
from tiercnn.ops import transformer
from tiercnn.ops.products import ShortPanels, Shorts, short_panels
from tiercnn.ops.threads import Pool
from tiercnn.teachers.encoder_files import EncoderFiles
from tiercnn.teachers.models import Vectors
from tiercnn.text.tokenizer import Tokenizer, library_tokenizer
from tiercnn.vectors.transformer import definition_in

_TOKENS_A_BATCH = 200  # so that the widest layer's outputs stay in the L2 cache
_BATCHES_A_ROUND = 64  # between two reports of progress
_TABLES = {"position": "max_position_embeddings", "token_type": "type_vocab_size"}


class _Dense(NamedTuple):
    panels: ShortPanels
    bias: Floats

    def __call__(self, inputs: Floats) -> Floats:
        out = np.empty((len(inputs), len(self.bias)), np.float32)
        transformer.dense(inputs, Shorts.like(inputs), self.panels, self.bias, out)
        return out


class _Norm(NamedTuple):
    gain: Floats
    shift: Floats
    epsilon: float


class _Layer(NamedTuple):
    project: _Dense  # to queries, keys and values
    join_heads: _Dense
    first_norm: _Norm
    widen: _Dense
    narrow: _Dense
    second_norm: _Norm


class _Weights:
    """A safetensors file. Each shape is checked here, since the kernels check none."""

    def __init__(self, file: Any, config: dict[str, Any]) -> None:
        self._file, self._config, self.depth = file, config, config["hidden_size"]
        self._keys = {_plain_name(key): key for key in file.keys()}  # noqa: SIM118

    def _key(self, name: str, *shape: int) -> str:
        if name not in self._keys:
            raise ValueError(f"its files lack the weights {listing([name])}")
        if tuple(self._file.get_slice(self._keys[name]).get_shape()) != shape:
            raise ValueError(f"its weights {listing([name])} do not fit its config.json")
        return str(self._keys[name])

    def array(self, name: str, *shape: int) -> Floats:
        return np.asarray(self._file.get_tensor(self._key(name, *shape)), np.float32)

    def word_vectors(self, ids: Ids) -> Floats:
        """Row by row: a multilingual table is 384 MB, of which some texts need little."""
        name, size = "embeddings.word_embeddings.weight", self._config["vocab_size"]
        table = self._file.get_slice(self._key(name, size, self.depth))
        return np.concatenate([table[i : i + 1] for i in ids.tolist()]).astype(np.float32)

    def norm(self, name: str) -> _Norm:
        gain, shift = (self.array(f"{name}.LayerNorm.{x}", self.depth) for x in ("weight", "bias"))
        return _Norm(gain, shift, float(self._config["layer_norm_eps"]))

    def dense(self, outputs: int, inputs: int, *names: str) -> _Dense:
        weight = np.concatenate([self.array(f"{x}.weight", outputs, inputs) for x in names])
        bias = np.concatenate([self.array(f"{x}.bias", outputs) for x in names])
        return _Dense(short_panels(weight), bias)

    def layer(self, number: int) -> _Layer:
        name, depth, wide = f"encoder.layer.{number}", self.depth, self._config["intermediate_size"]
        projections = (f"{name}.attention.self.{x}" for x in ("query", "key", "value"))
        return _Layer(
            self.dense(depth, depth, *projections),
            self.dense(depth, depth, f"{name}.attention.output.dense"),
            self.norm(f"{name}.attention.output"),
            self.dense(wide, depth, f"{name}.intermediate.dense"),
            self.dense(depth, wide, f"{name}.output.dense"),
            self.norm(f"{name}.output"),
        )


def _plain_name(key: str) -> str:
    """A model that was saved with a head has a prefix, and the first ones had other words."""
    name = key.removeprefix("bert.").removeprefix("roberta.")
    return name.replace(".gamma", ".weight").replace(".beta", ".bias")


class Bert:
    """A text's vectors depend on that text alone, and not on its batch or on the threads."""

    def __init__(self, files: EncoderFiles, threads: int) -> None:
        self._files, self._pool, config = files, Pool(threads), files.config
        definition = definition_in(files.tokenizer)
        self._tokenizer = Tokenizer(definition, is_checked=True)
        self._start, self._end = library_tokenizer(definition).encode("").ids
        self._first_word = 1 + len(self._tokenizer.encode([files.prompt])[0])
        self._heads = config["num_attention_heads"]
        if config["hidden_size"] % self._heads or self._tokenizer.size > config["vocab_size"]:
            raise ValueError("its config.json does not fit its weights or its tokenizer")
        with self._opened() as file:
            weights = _Weights(file, config)
            positions, kinds = (
                weights.array(f"embeddings.{name}_embeddings.weight", config[rows], weights.depth)
                for name, rows in _TABLES.items()
            )
            self._positions = positions[files.first_position :] + kinds[0]
            self._norm = weights.norm("embeddings")
            self._layers = list(map(weights.layer, range(config["num_hidden_layers"])))
            weights.word_vectors(np.array([self._start]))  # a bad table is refused at once

    def __call__(self, texts: Sequence[str], progress: Progress) -> Vectors:
        rows = self._token_ids(texts)
        distinct, places = np.unique(np.concatenate(rows), return_inverse=True)
        with self._opened() as file:
            words = _Weights(file, self._files.config).word_vectors(distinct)
        offsets = offsets_of(list(map(len, rows)))

        def batch(first: int, stop: int) -> Floats:
            states = words[places[offsets[first] : offsets[stop]]]
            return self._forward(states, np.diff(offsets[first : stop + 1]))

        cuts = np.r_[0, np.flatnonzero(np.diff(offsets[1:] // _TOKENS_A_BATCH)) + 1, len(rows)]
        tasks, parts = [partial(batch, *ends) for ends in pairwise(cuts)], []
        for first in range(0, len(tasks), _BATCHES_A_ROUND):
            parts += self._pool.run(tasks[first : first + _BATCHES_A_ROUND])
            progress(len(parts), len(tasks))
        return Vectors(*map(unit_length, np.concatenate(parts, axis=1)))

    def _opened(self) -> Any:
        import ml_dtypes  # noqa: F401 (it gives NumPy bfloat16)

        return safe_open(self._files.weights, "np")

    def _token_ids(self, texts: Sequence[str]) -> list[Ids]:
        files = self._files
        texts = [(files.prompt + text).strip() for text in texts]
        ids, offsets = self._tokenizer.encode([x.lower() if files.lowercases else x for x in texts])
        rows = np.split(ids, offsets[1:-1])
        return [np.r_[self._start, row[: files.most_tokens - 2], self._end] for row in rows]

    def _forward(self, states: Floats, lengths: Offsets) -> Floats:
        """From (tokens, depth) word vectors to (2, texts, depth): the fields of `Vectors`."""
        offsets = offsets_of(lengths)
        starts = offsets[:-1]
        positions = self._positions[np.arange(len(states)) - starts.repeat(lengths)]
        transformer.add_and_normalise(states, positions, *self._norm)
        for layer in self._layers:
            attended = transformer.attend(layer.project(states), offsets, self._heads)
            transformer.add_and_normalise(states, layer.join_heads(attended), *layer.first_norm)
            transformer.gelu((wide := layer.widen(states)).ravel())
            transformer.add_and_normalise(states, layer.narrow(wide), *layer.second_norm)
        whole = np.add.reduceat(states, starts) if self._files.takes_mean else states[starts]
        return np.stack([whole, states[starts + np.minimum(self._first_word, lengths - 1)]])
