"""One step of learning: from some rows to updated weights."""

import operator
from functools import partial
from typing import NamedTuple, SupportsFloat

import numpy as np

from tiercnn.arrays import Array, Floats, Ids, library_of
from tiercnn.network.batch import Batch
from tiercnn.network.layers import Mode, Parameters
from tiercnn.network.model import SENTENCE_OUTPUT, WORDS, Network
from tiercnn.network.optimizers import Optimizer, limit_row_norms
from tiercnn.ops.interface import Ops
from tiercnn.randomness import Stream, generator
from tiercnn.training.loop.job import Job, State

_MOST_FIXED_BYTES = 2 << 30  # on the device. Frozen sentence vectors can be far more.


class StepResult(NamedTuple):
    loss: SupportsFloat  # summed over the rows, and still on the device
    word_rows: Ids  # the vectors that took part


class Learner:
    def __init__(self, job: Job, ops: Ops, worker: int = 0) -> None:
        self._ops, self._network = ops, Network(ops, job.architecture)
        self._data, self._settings, self._worker = job.data, job.settings, worker
        self._optimizer = Optimizer(ops, job.settings.optimizer)
        # A class with no rows stays out of the loss, which would only teach never to choose it.
        self._present = present = job.data.targets.present()
        self._columns = slice(None) if present.all() else ops.put(np.flatnonzero(present))
        self._fixed_words = job.data.initial_vectors
        if not job.data.trains_words and self._fixed_words.nbytes <= _MOST_FIXED_BYTES:
            self._fixed_words = ops.put(self._fixed_words)

    def step(self, state: State, rows: Array, rate: float) -> StepResult:
        settings, data, parameters = self._settings, self._data, state.parameters
        ops, rng = self._ops, generator(settings.seed, Stream.DROPOUT, state.step, self._worker)
        key = rng.bit_generator.random_raw() >> 1  # fits int64
        batch = Batch.of(data.corpus, rows, settings.token_dropout, key)
        word_rows = data.row_of_token[batch.distinct_tokens]  # those of the noise are not learnt
        batch = data.noise.added_to(batch, rng) if data.noise else batch
        marks = np.ascontiguousarray(data.targets.probabilities(rows)[:, self._present])
        class_weights = data.class_weights[self._present]
        soft = data.task.smoothed(marks, settings.label_smoothing, class_weights)
        targets, weights = ops.put(soft), ops.put(data.targets.weights[rows])

        known = None if data.targets.unknown is None else ~data.targets.unknown[rows]

        def sentence_gradient(logits: Floats) -> Floats:
            """Each sentence should give its document's label. They share its weight."""
            counts = np.diff(batch.documents.document_offsets)
            shares = settings.sentence_loss * data.targets.weights[rows]
            shares = shares / (len(rows) * np.maximum(counts, 1))
            d_logits = self._loss(logits, ops.put(soft.repeat(counts, axis=0)))[1]
            shares = shares[:, None] if known is None else shares[:, None] * known
            d_logits *= ops.put(shares.repeat(counts, axis=0))
            return d_logits

        has_sentence_loss = f"{SENTENCE_OUTPUT}.bias" in parameters
        mode = Mode(
            rng,
            settings.dropout,
            settings.sentence_dropout,
            rounded=settings.precision == "int8",
            fixed_vectors=WORDS not in parameters and not settings.adversarial_step,
            sentence_gradient=sentence_gradient if has_sentence_loss else None,
        )

        def differentiate(vectors: Floats) -> tuple[SupportsFloat, Parameters]:
            logits, backward = self._network.forward(parameters, vectors, batch.documents, mode)
            losses, d_logits = self._loss(logits, targets)
            d_logits *= (weights / len(rows))[:, None]
            if known is not None:
                d_logits *= ops.put(known)
            gradients: Parameters = {}
            gradients[WORDS] = backward(d_logits, gradients)
            return (losses * weights).sum(), gradients

        words = parameters.get(WORDS, self._fixed_words)
        vectors = ops.gather(words, data.row_of_token[batch.distinct_tokens])
        loss, gradients = differentiate(vectors)
        if settings.adversarial_step:
            # Learn also from vectors that are each pushed the way that most raises the loss.
            ops.by_rows(partial(_push, settings.adversarial_step), vectors, gradients[WORDS])
            for name, gradient in differentiate(vectors)[1].items():
                ops.by_rows(operator.iadd, gradients[name], gradient)
        if WORDS not in parameters:
            del gradients[WORDS]
        else:
            gradients[WORDS] = gradients[WORDS][: len(word_rows)]
            gradients[WORDS][ops.put(np.flatnonzero(data.fixed_rows[word_rows]))] = 0
            gradients[WORDS][:, : data.fixed_columns] = 0

        state.step += 1
        touched = {WORDS: word_rows}
        rates = dict.fromkeys(gradients, rate) | {WORDS: rate * settings.word_rate}
        self._optimizer.step(parameters, state.optimizer, gradients, touched, state.step, rates)
        if settings.max_norm:
            # Kim limits weights that dropout's keep rate scales down later. Ours include it.
            limit_row_norms(parameters["output.weight"], settings.max_norm * (1 - settings.dropout))
        return StepResult(loss, word_rows)

    def _loss(self, logits: Floats, targets: Floats) -> tuple[Floats, Floats]:
        loss, d_logits = self._data.task.loss, library_of(logits).zeros_like(logits)
        losses, d_logits[:, self._columns] = loss(logits[:, self._columns], targets)
        return losses, d_logits


def _push(length: float, vectors: Floats, directions: Floats) -> None:
    xp = library_of(vectors)
    lengths = xp.sqrt(xp.einsum("ij,ij->i", directions, directions))
    vectors += directions * (length / (lengths + 1e-12))[:, None]
