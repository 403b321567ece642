"""Training a model further without forgetting: it is taught its own answers beside the new rows."""

from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from tiercnn.arrays import Array
from tiercnn.errors import TiercnnError, announce, counted, listing, warn
from tiercnn.inference.model import Model, logits_of
from tiercnn.network.layers import Parameters
from tiercnn.settings.resolve import ResolvedSettings
from tiercnn.settings.schema import Settings
from tiercnn.storage.model_file import StoredModel
from tiercnn.tasks.targets import Label, Targets, class_weights, listed
from tiercnn.teachers.rehearsal import rehearsal_texts
from tiercnn.training.data.examples import Examples
from tiercnn.training.data.starting_point import StartingPoint
from tiercnn.training.data.training_data import TrainingData
from tiercnn.training.data.unlabelled import Unlabelled
from tiercnn.training.randomness import Stream, generator
from tiercnn.training.workflows.teaching import Taught
from tiercnn.vectors.coverage import spread_sample

_TEXTS_A_LABEL, _FEWEST_TEXTS, _MOST_TEXTS = 80, 2000, 12_000
_MOST_CELLS = 100_000_000  # of the soft targets
_OWN_SHARE = 0.1  # of the rehearsed texts: fewer new rows are repeated up to it
_MOST_EPOCHS, _RATE = 4, 0.5
_STEP_OF_CORRECTIONS = 0.5  # of the way from the old weights to the trained ones
_HOLD_ON_NEW_LABELS = 0.75  # in logits, if no old label has a row


@dataclass(frozen=True)
class Rehearsal:
    base: StoredModel
    taught: Taught
    labels: list[Label]  # the model's, and then the new ones
    real_texts: int  # this many first taught texts are the user's unlabelled ones
    is_news: bool  # most rows are the model's mistakes or new labels, unlike the texts to come

    def sized(self, requested: Settings, used: ResolvedSettings, own: Targets) -> ResolvedSettings:
        """A short and gentle run. The rehearsed targets are smooth already, and of no balance."""
        weights = used.class_weight
        if weights == "balanced":
            balanced = class_weights(weights, own, range(own.class_count)).tolist()
            if self.is_news:
                earlier = self.base.manifest.training.get("class_weights") or []
                balanced = earlier + [1.0] * (own.class_count - len(earlier))
            weights = dict(zip(self.labels, balanced, strict=True))
        return replace(
            used,
            epochs=requested.epochs or min(used.epochs, _MOST_EPOCHS),
            learning_rate=requested.learning_rate or _RATE * used.learning_rate,
            label_smoothing=0.0,
            class_weight=weights,
        )

    def arranged(self, data: TrainingData, smoothing: float) -> TrainingData:
        """With the new rows smoothed, and repeated if they are few."""
        own = len(data.targets) - len(self.taught.texts)
        soft = data.targets.probabilities(np.arange(len(data.targets)))
        soft[:own] = data.task.smoothed(soft[:own], smoothing, data.class_weights)
        new = data.rows[data.rows < own]
        repeats = max(round(_OWN_SHARE * len(self.taught.texts) / len(new)), 1)
        rows = np.r_[data.rows, np.tile(new, repeats - 1)]
        return replace(data, targets=replace(data.targets, soft=soft), rows=rows)

    def settle(self, trained: Parameters, initial: Parameters, own: Targets) -> None:
        """Allow for how biased a sample the new rows are."""
        old = len(self.base.manifest.labels)
        if self.is_news and len(self.labels) == old:  # part of the way to mistakes is better
            for name in trained.keys() & initial.keys():
                trained[name] += (1 - _STEP_OF_CORRECTIONS) * (initial[name] - trained[name])
        elif self.base.task.exclusive:  # beside made texts, any real one looks like a new label's
            trained["output.bias"][old:] -= _HOLD_ON_NEW_LABELS * (~own.present()[:old]).mean()


def prepare_rehearsal(
    start: StartingPoint,
    examples: Examples,
    labels: list[Label],
    unlabelled: Unlabelled,
    settings: Settings,
    threads: int,
) -> Rehearsal | None:
    """None if scores have taken another scale, or the new rows are too many to need it."""
    if not (base := start.base):
        return None
    old, rows = len(base.manifest.labels), len(examples.labels)
    count = min(max(_TEXTS_A_LABEL * old, _FEWEST_TEXTS), _MOST_TEXTS)
    count = min(count, _MOST_CELLS // len(labels) - rows)
    units = zip(base.task.tensors().values(), examples.task.tensors().values(), strict=True)
    if count < _FEWEST_TEXTS or not all(np.array_equal(*pair) for pair in units):
        return None
    if unlabelled.classes:
        warn("The class names need a teacher, and go unused: with --from, name one.")
    model, rng = Model(base, threads), generator(settings.seed, Stream.TEACHER)
    pool = list(islice(unlabelled.texts or (), count // 2))
    if pool and len(labels) > old:
        warn("The unlabelled texts go unused: the model would give old labels to the new ones'.")
        pool = []
    new = start.encoder.whole(spread_sample(examples.texts, rows))
    texts = pool + rehearsal_texts(base, model, new, count, rng)
    announce(f"The model rehearses what it knows on {counted(len(texts), 'text')}.")
    logits = logits_of(model, texts) - np.log(base.manifest.training.get("class_weights") or 1)
    logits /= 1 if base.task.has_labels else base.manifest.temperature
    soft = np.pad(base.task.soft_targets(logits), [(0, 0), (0, len(labels) - old)])
    taught = Taught(texts, soft.astype(np.float32), {})
    return Rehearsal(base, taught, labels, len(pool), _is_news(model, examples))


def _is_news(model: Model, examples: Examples) -> bool:
    """Whether under half of the labels that are given are ones that the model gives too."""
    if not examples.task.has_labels:
        return False
    some = examples.subset(np.arange(rows := len(examples.labels)) % (rows // 1000 + 1) == 0)
    pairs = zip(map(listed, some.labels), map(listed, model.predict(list(some.texts))), strict=True)
    found: Array = np.array([label in said for given, said in pairs for label in given])
    return bool(len(found) and found.mean() < 0.5)


def check_needs_no_rehearsal(base: StoredModel, examples: Examples) -> None:
    present = set(examples.all_labels())
    if len(present) == 1 < base.task.fewest_labels:
        raise TiercnnError(
            f"Every row has the label {listing(present)}, so there is nothing to tell it from. "
            "Add some rows of the model's other labels."
        )
    if absent := [label for label in base.manifest.labels if label not in present]:
        warn(
            f"The new data has no row of {listing(absent)}. The model keeps them, but cannot "
            "learn to tell them from new labels: add some of their rows for that."
        )
