"""Training a model further without forgetting: it is taught its own answers beside the new rows."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from tiercnn.arrays import Array, Floats
from tiercnn.errors import Progress, announce, counted, warn
from tiercnn.inference.model import Model, logits_of, stored_of
from tiercnn.network.activations import softmax
from tiercnn.network.layers import Parameters
from tiercnn.randomness import Stream, generator
from tiercnn.settings.resolve import ResolvedSettings
from tiercnn.storage.model_file import TOKEN_COUNTS
from tiercnn.storage.upgrades import guessed_token_counts
from tiercnn.tasks.examples import Examples
from tiercnn.tasks.targets import Targets, class_weights, listed
from tiercnn.teachers.interface import Lessons, Teacher
from tiercnn.text.documents import Documents, Encoder
from tiercnn.text.tokenizer import Tokenizer, library_tokenizer
from tiercnn.vectors.coverage import spread_sample
from tiercnn.vectors.word_tier import WordTier

_TEXTS_A_LABEL, _FEWEST_TEXTS, _MOST_TEXTS = 80, 2000, 12_000
_MOST_CELLS = 100_000_000  # of the soft targets
_MOST_TOKENS, _MOST_LOGITS = 20_000, 20_000_000  # that texts are made of; tokens times labels
_LENGTHS = 3, 60  # of a made text, in tokens
_OWN_SHARE = 0.1  # of the rehearsed texts: fewer new rows are repeated up to it
_MOST_EPOCHS, _RATE = 4, 0.5
_STEP_OF_CORRECTIONS = 0.5  # of the way from the old weights to the trained ones
_HOLD_ON_NEW_LABELS = 0.75  # in logits, if no old label has a row


@dataclass(frozen=True)
class Rehearsal(Teacher):
    """Its `labels` are the model's, and then the new ones."""

    model: Model
    count: int  # of the texts that are made
    is_news: bool  # most rows are the model's mistakes or new labels, unlike the texts to come

    @classmethod
    def of(cls, model: Model, plain: Teacher, texts: Iterable[str]) -> "Rehearsal | None":
        """None if scores have taken another scale, or the new rows are too many to need it."""
        base, examples, labels = stored_of(model), plain.examples, plain.labels
        old = len(base.manifest.labels)
        count = min(max(_TEXTS_A_LABEL * old, _FEWEST_TEXTS), _MOST_TEXTS)
        count = min(count, _MOST_CELLS // len(labels) - len(examples.labels))
        units = zip(base.task.tensors().values(), examples.task.tensors().values(), strict=True)
        if count < _FEWEST_TEXTS or not all(np.array_equal(*pair) for pair in units):
            return None
        if (pool := list(islice(texts, count // 2))) and len(labels) > old:
            warn(
                "The unlabelled texts go unused: the model would give old labels to the new ones'."
            )
            pool = []
        return cls(examples, labels, pool, plain.settings, model, count, _is_news(model, examples))

    def knows_the_classes(self) -> bool:
        return True

    def needs_every_row(self) -> bool:
        return self.is_news

    def teach(self, shown: Examples, words: WordTier, progress: Progress) -> Lessons:
        base, rng = stored_of(self.model), generator(self.settings.seed, Stream.TEACHER)
        encoder = Encoder(Tokenizer(words.tokenizer_definition), self.settings.language)
        new = encoder.whole(spread_sample(self.examples.texts, len(self.examples.labels)))
        texts = self.pool + _made_texts(self.model, new, self.count, rng)
        announce(f"The model rehearses what it knows on {counted(len(texts), 'text')}.")
        logits = logits_of(self.model, texts)
        logits = logits - np.log(base.manifest.training.get("class_weights") or 1)
        logits /= 1 if base.task.has_labels else base.manifest.temperature
        soft = np.pad(base.task.soft_targets(logits), [(0, 0), (0, len(self.labels) - self._old)])
        return Lessons(texts, soft.astype(np.float32), {})

    def paced(self, used: ResolvedSettings) -> ResolvedSettings:
        """A short and gentle run. The rehearsed targets are smooth already, and of no balance."""
        weights, size = used.class_weight, len(self.labels)
        if weights == "balanced":
            if self.is_news:
                earlier = stored_of(self.model).manifest.training.get("class_weights") or []
                balanced = earlier + [1.0] * (size - len(earlier))
            else:
                targets = self.examples.targets(self.labels)
                balanced = class_weights(weights, targets, range(size)).tolist()
            weights = dict(zip(self.labels, balanced, strict=True))
        return replace(
            used,
            epochs=self.settings.epochs or min(used.epochs, _MOST_EPOCHS),
            learning_rate=self.settings.learning_rate or _RATE * used.learning_rate,
            adversarial_step=self.settings.adversarial_step or 0.0,
            label_smoothing=0.0,
            class_weight=weights,
        )

    def arranged(self, targets: Targets, rows: Array, weights: Floats) -> tuple[Targets, Array]:
        """With the new rows smoothed, and repeated if they are few."""
        own, soft = len(self.examples.labels), targets.probabilities(np.arange(len(targets)))
        soft[:own] = self.examples.task.smoothed(soft[:own], self.settings.label_smoothing, weights)
        new = rows[rows < own]
        repeats = max(round(_OWN_SHARE * (len(targets) - own) / len(new)), 1)
        return replace(targets, soft=soft), np.r_[rows, np.tile(new, repeats - 1)]

    def settle(self, trained: Parameters, initial: Parameters) -> None:
        """Allow for how biased a sample the new rows are."""
        if self.is_news and len(self.labels) == self._old:  # part of the way to mistakes is better
            for name in trained.keys() & initial.keys():
                trained[name] += (1 - _STEP_OF_CORRECTIONS) * (initial[name] - trained[name])
        elif self.examples.task.exclusive:
            # Beside made texts, any real one looks like a new label's.
            is_absent = ~self.examples.targets(self.labels).present()[: self._old]
            trained["output.bias"][self._old :] -= _HOLD_ON_NEW_LABELS * is_absent.mean()

    @property
    def _old(self) -> int:
        return len(stored_of(self.model).manifest.labels)


def _is_news(model: Model, examples: Examples) -> bool:
    """Whether under half of the labels that are given are ones that the model gives too."""
    if not examples.task.has_labels:
        return False
    some = examples.subset(np.arange(rows := len(examples.labels)) % (rows // 1000 + 1) == 0)
    pairs = zip(map(listed, some.labels), map(listed, model.predict(list(some.texts))), strict=True)
    found: Array = np.array([label in said for given, said in pairs for label in given])
    return bool(len(found) and found.mean() < 0.5)


def _made_texts(model: Model, new: Documents, count: int, rng: np.random.Generator) -> list[str]:
    """Texts on which a model shows what it knows, since its training texts are gone.

    Each is a run of its training tokens in no order, drawn for one of its outputs. They are about
    as long as the `new` texts.
    """
    stored = stored_of(model)
    lengths = rng.choice(np.diff(new.sentence_offsets).clip(*_LENGTHS), count)
    counts = stored.tensors.get(TOKEN_COUNTS, np.zeros(0)).astype(np.float64)
    counts = counts if counts.any() else guessed_token_counts(stored, new.tokens)
    decode = library_tokenizer(stored.tokenizer_definition).decode
    most = min(_MOST_TOKENS, _MOST_LOGITS // len(stored.manifest.labels), np.count_nonzero(counts))
    tokens = np.argsort(-counts, kind="stable")[:most]
    logits = logits_of(model, [decode([token]) for token in tokens.tolist()]).astype(np.float64)
    if logits.shape[1] == 1:  # for a high output, and for a low one
        logits = np.c_[logits, -logits]
    # By Bayes' rule, a token's chance in a class is its own times the class's given the token.
    chances = np.cumsum(counts[tokens] * softmax(logits / stored.manifest.temperature).T, axis=1)
    outputs = np.resize(rng.permutation(len(chances)), count)
    texts = []
    for length, own in zip(lengths, outputs, strict=True):
        drawn = np.searchsorted(chances[own], rng.random(length) * chances[own, -1])
        texts.append(decode(tokens[drawn].tolist()))
    return texts
