"""The training loop. Randomness comes from (seed, step), so a resumed run equals a whole one."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tiercnn.arrays import Array, Floats, Ids
from tiercnn.errors import TiercnnError, announce
from tiercnn.network.layers import Parameters
from tiercnn.network.losses import sigmoid_loss, softmax_loss
from tiercnn.network.model import Batch, Network
from tiercnn.network.optimizers import DEFAULT_RATES, Optimizer, limit_row_norms
from tiercnn.settings import Settings
from tiercnn.text.documents import Documents
from tiercnn.training.checkpoints import WorkFolder
from tiercnn.training.interruption import deferred_signals
from tiercnn.training.state import WORDS, State
from tiercnn.training.targets import Targets
from tiercnn.training.validation import Judge

OnStep = Callable[[int, int], None]  # steps done, steps in all

_ORDER, _TOKENS, _DROPOUT = range(1, 4)  # streams of randomness
_WARM_UP_SHARE = 0.1
_FINAL_PASS_RATE = 0.3  # of the learning rate
_ADVERSARIAL_STEP = 0.08
_VALIDATION_BATCH = 500
_LARGEST_WEIGHT = 1e4  # word vectors must fit float16


@dataclass(frozen=True)
class Validation:
    corpus: Documents
    rows: Array
    judge: Judge


@dataclass(frozen=True)
class Course:
    """What a run learns from."""

    corpus: Documents
    targets: Targets
    multi_label: bool
    rows: Array  # those of the epochs
    final_rows: Array  # those that join only the final pass
    validation: Validation | None
    row_of_token: Ids  # in the WORDS parameter
    logit_shift: Floats  # added outside training: the log of the class weights
    update_masks: dict[str, Floats]  # by parameter, broadcast against it: 0 where it is fixed


def default_epochs(rows: int, tiers: int) -> int:
    """Steps grow with the square root of the rows: 4 epochs on 20,000 documents, 40 on 200."""
    return min(max(round((800 if tiers == 1 else 560) / math.sqrt(rows)), 2), 100)


class Trainer:
    def __init__(self, network: Network, course: Course, settings: Settings) -> None:
        self._network, self._course, self._settings = network, course, settings
        self._optimizer = Optimizer(network.ops, settings.optimizer)
        self._rate = settings.learning_rate or DEFAULT_RATES[settings.optimizer]
        self._loss = sigmoid_loss if course.multi_label else softmax_loss
        self._adversarial_step = settings.adversarial_step
        if self._adversarial_step is None:  # it doubles the time, and pays only on short texts
            self._adversarial_step = _ADVERSARIAL_STEP if len(network.tiers) == 1 else 0.0
        self._present = course.targets.counts() > 0
        self._fixed_words = not course.update_masks.get(WORDS, np.ones(1)).any()
        self.epochs = settings.epochs or default_epochs(len(course.rows), len(network.tiers))
        self._epoch_steps = math.ceil(len(course.rows) / settings.batch_size)

    def initial_state(self, parameters: Parameters) -> State:
        moving = {k: v for k, v in parameters.items() if k != WORDS or not self._fixed_words}
        return State(parameters, self._optimizer.initial(moving))

    def run(self, state: State, work: WorkFolder | None, on_step: OnStep | None = None) -> None:
        """Go on from `state` through the epochs and then, from the best one, the final pass."""
        size, main_steps = self._settings.batch_size, self.epochs * self._epoch_steps
        final_order = self._final_order()
        final_steps = math.ceil(len(final_order) / size)
        order = None
        # Overflow is reported by `_check_finite`, once.
        with deferred_signals(work is not None) as signals, np.errstate(all="ignore"):
            while state.step < main_steps + final_steps and not signals:
                if state.step < main_steps:
                    epoch, batch = divmod(state.step, self._epoch_steps)
                    if order is None or batch == 0:
                        order = self._random(_ORDER, epoch).permutation(self._course.rows)
                    rate = self._scheduled(state.step, main_steps)
                    self._step(state, order[batch * size : (batch + 1) * size], rate)
                    if batch + 1 == self._epoch_steps:
                        self._close_epoch(state, epoch + 1)
                else:
                    batch = state.step - main_steps
                    rate = _FINAL_PASS_RATE * self._scheduled(batch, final_steps)
                    self._step(state, final_order[batch * size : (batch + 1) * size], rate)
                if on_step:
                    on_step(state.step, main_steps + final_steps)
                if work:
                    work.save_if_due(state)
            self._check_weights(state)
            if work and signals:
                work.save(state)

    def validation_logits(self, parameters: Parameters, validation: Validation) -> Floats:
        parts = []
        for start in range(0, len(validation.rows), _VALIDATION_BATCH):
            documents = validation.corpus.take(validation.rows[start : start + _VALIDATION_BATCH])
            batch = Batch.of(documents, self._course.row_of_token)
            vectors = self._network.ops.gather(parameters[WORDS], batch.word_rows)
            parts.append(self._network.forward(parameters, vectors, batch.documents)[0])
        return np.concatenate(parts) + self._course.logit_shift

    def _step(self, state: State, rows: Array, rate: float) -> None:
        settings, course, parameters = self._settings, self._course, state.parameters
        documents = course.corpus.take(rows)
        if settings.token_dropout:
            draws = self._random(_TOKENS, state.step).random(len(documents.tokens), np.float32)
            documents = documents.keep_tokens(draws >= settings.token_dropout)
        batch = Batch.of(documents, course.row_of_token)
        targets = course.targets.matrix(rows).astype(np.float32)
        weights = course.targets.weights[rows]

        fixed = self._fixed_words and not self._adversarial_step

        def differentiate(vectors: Floats) -> tuple[float, Parameters]:
            rng = self._random(_DROPOUT, state.step)  # both passes drop the same features
            logits, backward = self._network.forward(
                parameters, vectors, batch.documents, rng, fixed
            )
            losses, d_logits = self._loss_over_present(logits, targets)
            d_logits *= (weights / len(rows))[:, None]
            gradients: Parameters = {}
            gradients[WORDS] = backward(d_logits, gradients)
            return float((losses * weights).sum()), gradients

        vectors = self._network.ops.gather(parameters[WORDS], batch.word_rows)
        loss, gradients = differentiate(vectors)
        self._check_finite(state, loss)
        if self._adversarial_step:
            # Learn also from vectors that are each pushed the way that most raises the loss.
            push = gradients[WORDS]
            lengths = np.sqrt(np.einsum("ij,ij->i", push, push))
            vectors += push * (self._adversarial_step / (lengths + 1e-12))[:, None]
            for name, gradient in differentiate(vectors)[1].items():
                gradients[name] += gradient
        if self._fixed_words:
            del gradients[WORDS]
        for name in gradients.keys() & course.update_masks.keys():
            mask = course.update_masks[name]
            gradients[name] *= mask[batch.word_rows] if name == WORDS and len(mask) > 1 else mask

        state.step += 1
        state.epoch_loss += loss
        touched = {WORDS: batch.word_rows}
        rates = dict.fromkeys(gradients, rate) | {WORDS: rate * settings.word_rate}
        self._optimizer.step(parameters, state.optimizer, gradients, touched, state.step, rates)
        if settings.max_norm:
            limit_row_norms(parameters["output.weight"], settings.max_norm)

    def _loss_over_present(self, logits: Floats, targets: Floats) -> tuple[Floats, Floats]:
        """A class with no rows stays out of the loss, which would only teach never to choose it."""
        smoothing, present = self._settings.label_smoothing, self._present
        if present.all():
            return self._loss(logits, targets, smoothing)
        d_logits = np.zeros_like(logits)
        losses, d_logits[:, present] = self._loss(
            logits[:, present], targets[:, present], smoothing
        )
        return losses, d_logits

    def _close_epoch(self, state: State, epoch: int) -> None:
        self._check_weights(state)
        validation = self._course.validation
        record: dict[str, Any] = {"epoch": epoch, "loss": state.epoch_loss / len(self._course.rows)}
        state.epoch_loss = 0.0
        state.history.append(record)
        line = f"Epoch {epoch}/{self.epochs}: loss {record['loss']:.3f}"
        if validation is None:
            state.best_epoch = epoch
        else:
            scores = validation.judge.scores(self.validation_logits(state.parameters, validation))
            self._check_finite(state, scores["loss"])
            record |= {f"validation_{name}": score for name, score in scores.items()}
            metric = validation.judge.metric
            line += f", validation {metric.replace('_f1', '-F1')} {scores[metric]:.1%}"
            if validation.judge.best_epoch(state.history) == epoch:
                state.best, state.best_epoch = _copy(state.parameters), epoch
            if epoch == self.epochs:
                state.parameters = _copy(state.best)
        if epoch % math.ceil(self.epochs / 12) == 0 or epoch == self.epochs:
            announce(line)

    def _final_order(self) -> Array:
        """The held-out rows, among twice as many others that keep the rest from being forgotten."""
        course, rng = self._course, self._random(_ORDER, self.epochs)
        others = rng.permutation(course.rows)[: 2 * len(course.final_rows)]
        return np.concatenate(
            [
                rng.permutation(np.concatenate([course.final_rows, part]))
                for part in np.array_split(others, 2)
            ]
        )

    def _scheduled(self, step: int, steps: int) -> float:
        """Adam warms up and then falls to zero. The other rules shrink their own steps."""
        if self._settings.optimizer != "adam":
            return self._rate
        warm_up = math.ceil(_WARM_UP_SHARE * steps)
        return self._rate * min((step + 1) / warm_up, (steps - step) / (steps - warm_up + 1))

    def _random(self, stream: int, count: int) -> np.random.Generator:
        return np.random.default_rng([self._settings.seed, stream, count])

    def _check_weights(self, state: State) -> None:
        for weights in state.parameters.values():
            within = weights.size == 0 or max(weights.max(), -weights.min()) < _LARGEST_WEIGHT
            self._check_finite(state, 0.0 if within else math.inf)

    def _check_finite(self, state: State, value: float) -> None:
        if not math.isfinite(value):
            epoch = min(max(state.step - 1, 0) // self._epoch_steps + 1, self.epochs)
            raise TiercnnError(
                f"Training overflowed in epoch {epoch}, so no model was written. "
                f"Set a learning_rate below {self._rate:g}."
            )


def _copy(parameters: Parameters) -> Parameters:
    return {name: weights.copy() for name, weights in parameters.items()}
