"""One step of learning: from some rows to updated weights."""

import numpy as np

from tiercnn.arrays import Array, Floats
from tiercnn.network.batch import Batch
from tiercnn.network.layers import Mode, Parameters
from tiercnn.network.losses import sigmoid_loss, smoothed, softmax_loss
from tiercnn.network.model import SENTENCE_OUTPUT, Network
from tiercnn.network.optimizers import Optimizer, limit_row_norms
from tiercnn.settings import Settings
from tiercnn.training.course import Course
from tiercnn.training.randomness import Stream, generator
from tiercnn.training.state import WORDS, State


class Learner:
    def __init__(
        self, network: Network, course: Course, settings: Settings, adversarial_step: float
    ) -> None:
        self._network, self._course, self._settings = network, course, settings
        self._optimizer = Optimizer(network.ops, settings.optimizer)
        present = course.targets.counts() > 0
        self._present = slice(None) if present.all() else present
        self._teaches_sentences = len(network.tiers) == 2 and settings.sentence_loss > 0
        self._adversarial_step = adversarial_step

    def initial_state(self, parameters: Parameters) -> State:
        if self._teaches_sentences:  # from zero, so that it sends no noise into a trained tier
            shape = self._course.targets.class_count, self._network.tiers[0].shape.features
            parameters = parameters | {
                f"{SENTENCE_OUTPUT}.weight": np.zeros(shape, np.float32),
                f"{SENTENCE_OUTPUT}.bias": parameters["output.bias"].copy(),
            }
        return State(parameters, self._optimizer.initial(parameters))

    def step(self, state: State, rows: Array, rate: float) -> float:
        """Learn from these rows, and give the sum of their losses."""
        settings, course, parameters = self._settings, self._course, state.parameters
        rng = generator(settings.seed, Stream.DROPOUT, state.step)
        key = rng.bit_generator.random_raw() >> 1  # fits int64
        batch = Batch.of(course.corpus, rows, settings.token_dropout, key)
        word_rows, rng_start = course.row_of_token[batch.distinct_tokens], rng.bit_generator.state
        targets = course.targets.matrix(rows).astype(np.float32)
        weights = course.targets.weights[rows]

        def sentence_gradient(logits: Floats) -> Floats:
            """Each sentence should give its document's label. They share its weight."""
            counts = np.diff(batch.documents.document_offsets)
            shares = settings.sentence_loss * weights / (len(rows) * np.maximum(counts, 1))
            d_logits = self._loss(logits, targets.repeat(counts, axis=0))[1]
            d_logits *= shares.repeat(counts)[:, None]
            return d_logits

        mode = Mode(
            rng,
            settings.dropout,
            settings.sentence_dropout,
            rounded=settings.precision == "int8",
            fixed_vectors=WORDS not in parameters and not self._adversarial_step,
            sentence_gradient=sentence_gradient if self._teaches_sentences else None,
        )

        def differentiate(vectors: Floats) -> tuple[float, Parameters]:
            logits, backward = self._network.forward(parameters, vectors, batch.documents, mode)
            losses, d_logits = self._loss(logits, targets)
            d_logits *= (weights / len(rows))[:, None]
            gradients: Parameters = {}
            gradients[WORDS] = backward(d_logits, gradients)
            return float((losses * weights).sum()), gradients

        vectors = self._network.ops.gather(course.words(parameters), word_rows)
        loss, gradients = differentiate(vectors)
        if self._adversarial_step:
            # Learn also from vectors that are each pushed the way that most raises the loss.
            push = gradients[WORDS]
            lengths = np.sqrt(np.einsum("ij,ij->i", push, push))
            vectors += push * (self._adversarial_step / (lengths + 1e-12))[:, None]
            rng.bit_generator.state = rng_start  # so that the same features are dropped
            for name, gradient in differentiate(vectors)[1].items():
                gradients[name] += gradient
        if WORDS in parameters:
            if course.fixed_rows or course.fixed_columns:
                gradients[WORDS][word_rows < course.fixed_rows] = 0
                gradients[WORDS][:, : course.fixed_columns] = 0
        else:
            del gradients[WORDS]

        state.step += 1
        touched = {WORDS: word_rows}
        rates = dict.fromkeys(gradients, rate) | {WORDS: rate * settings.word_rate}
        self._optimizer.step(parameters, state.optimizer, gradients, touched, state.step, rates)
        if settings.max_norm:
            # Kim limits weights that dropout's keep rate scales down later. Ours include it.
            limit_row_norms(parameters["output.weight"], settings.max_norm * (1 - settings.dropout))
        return loss

    def _loss(self, logits: Floats, targets: Floats) -> tuple[Floats, Floats]:
        """A class with no rows stays out of the loss, which would only teach never to choose it."""
        loss = sigmoid_loss if self._course.multi_label else softmax_loss
        present = self._present
        weights = self._course.class_weights[present]
        soft = smoothed(targets[:, present], self._settings.label_smoothing, weights)
        d_logits = np.zeros_like(logits)
        losses, d_logits[:, present] = loss(logits[:, present], soft)
        return losses, d_logits
