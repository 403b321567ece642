"""A search for better settings within a time limit. It starts from the settings as they stand."""

import math
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from tiercnn.errors import TiercnnError, announce, listing, needs_extra, quietly, warn
from tiercnn.storage.model_file import StoredModel
from tiercnn.tasks.folds import rows_to_hold
from tiercnn.tasks.metrics import with_interval
from tiercnn.tasks.task import ROWS_TO_CHOOSE
from tiercnn.training.data.starting_point import starting_point
from tiercnn.training.inputs import Inputs, Run
from tiercnn.training.pipeline import train
from tiercnn.vectors.language import with_vectors

with needs_extra("tune"):
    import optuna

_RANDOM_TRIALS = 4  # before the sampler learns from them: a search may have time for only ten
_MOST_FAILURES = 5
_STAGES = 4  # trials of any length are compared after the same shares of their epochs

# A share is how far a value may be from the first trial's, down and up. A list holds choices.
_SPACE: dict[str, tuple[float, float] | list[Any]] = {
    "learning_rate": (0.5, 2.5),
    "word_rate": (0.25, 2.5),
    "epochs": (0.7, 2.5),
    "dropout": [0.1, 0.3, 0.5],
    "token_dropout": [0.0, 0.05, 0.1, 0.2],
    "label_smoothing": [0.0, 0.05, 0.1],
    "adversarial_step": [0.025, 0.05, 0.1, 0.2],
    "filters": [128, 256],
    "sentence_loss": [0.0, 1.0, 2.0, 4.0, 8.0],
    "paragraph_filters": [64, 128],
}
_OF_TWO_TIERS = "sentence_loss", "paragraph_filters"
_NO_VALIDATION = "No rows are held out to compare trials on. Give --valid, or use `tiercnn train`."


@dataclass(frozen=True)
class Outcome:
    model: StoredModel
    changes: dict[str, Any]  # to the settings that the search started from
    trial: int  # from 1

    @property
    def scores(self) -> Any:
        return self.model.manifest.training["validation"]

    @property
    def score(self) -> float:
        return float(self.scores[self.scores["metric"]])

    @property
    def loss(self) -> float:
        return float(self.scores["calibrated_loss"])

    @property
    def highest(self) -> float:
        """The top of the score's interval."""
        return float(self.scores["intervals"][self.scores["metric"]][1])

    def is_matched_by(self, other: "Outcome") -> bool:
        """On few rows, only a score beyond the interval shows that."""
        if self.scores["evidence"] < ROWS_TO_CHOOSE:
            return other.score > self.highest
        return other.score >= self.score


def verdict(first: Outcome, best: Outcome) -> str:
    """What the search gained, in words."""
    if best is first:
        return "No other trial did better than trial 1. The settings were kept as they were."
    line = f"That is trial {best.trial}: {_described(best)}. Trial 1 had {_described(first)}."
    return line + " So small a gain may be chance." * (best.score <= first.highest)


class _OutOfTimeError(Exception):
    pass


class Search:
    """Runs trials. All have the same seed, and so the same validation rows."""

    def __init__(self, inputs: Inputs) -> None:
        examples, settings = inputs.examples, inputs.requested
        if not (inputs.validation or rows_to_hold(len(examples.labels), settings.held_share)):
            raise TiercnnError(_NO_VALIDATION)
        settings = with_vectors(settings, examples.texts, len(examples.labels))
        start = starting_point(examples.texts, len(examples.labels), settings)
        self._inputs = replace(inputs, requested=settings, given_start=start)
        self.failed: list[int] = []  # trials

    def improvements(self, deadline: float, fixed: Collection[str]) -> Iterator[Outcome]:
        """The first trial, which always finishes, and then each that is the best so far.

        The best has the lowest loss among those that score at least as well as the first: on a
        few thousand rows, the highest score is mostly luck. `deadline` is of `time.monotonic`.
        """
        best = first = Outcome(self._train({}, self._inputs.run), {}, 1)
        if first.scores is None:
            raise TiercnnError(_NO_VALIDATION)
        announce(f"Trial 1: {_described(first)}")
        yield first
        used = first.model.manifest.settings | first.model.manifest.training["sizing"]
        space = self._space(used, fixed)
        if not space:
            warn("Your settings fix all that can be searched. Leave some out of --config.")
            return
        announce(f"Searching over {listing(space, len(space))}.")
        with _quiet_optuna():
            study = self._study(space, first, used)
            while time.monotonic() < deadline:
                trial = study.ask(space)
                run = self._watched(trial, deadline, first.scores["metric"])
                try:
                    with quietly():
                        model = self._train(trial.params, run)
                except _OutOfTimeError:
                    return
                except TiercnnError as error:
                    study.tell(trial, state=optuna.trial.TrialState.FAIL)
                    warn(f"Trial {trial.number + 1} failed, with {trial.params}. {error}")
                    self.failed.append(trial.number + 1)
                    if all(x.state.name == "FAIL" for x in study.trials[-_MOST_FAILURES:]):
                        warn(f"{_MOST_FAILURES} trials failed in a row, so the search ends.")
                        return
                    continue
                except optuna.TrialPruned:
                    study.tell(trial, state=optuna.trial.TrialState.PRUNED)
                    announce(f"Trial {trial.number + 1}: stopped early.")
                    continue
                outcome = Outcome(model, trial.params, trial.number + 1)
                study.tell(trial, outcome.loss)
                announce(f"Trial {outcome.trial}: {_described(outcome)}")
                if outcome.loss < best.loss and first.is_matched_by(outcome):
                    outcome.scores.setdefault("inflated", "the trial was chosen on these rows")
                    yield (best := outcome)

    def _train(self, changes: dict[str, Any], run: Run) -> StoredModel:
        settings = replace(self._inputs.requested, **changes)
        return train(replace(self._inputs, requested=settings, run=run))

    def _space(self, used: dict[str, Any], fixed: Collection[str]) -> dict[str, Any]:
        left_out = {*fixed, *(_OF_TWO_TIERS if used["tiers"] == 1 else ())}
        left_out |= {"filters"} if used["sentence_tier"] else set()
        left_out |= set() if self._inputs.examples.task.has_labels else {"label_smoothing"}
        kinds = optuna.distributions
        space: dict[str, Any] = {}
        for name, values in _SPACE.items():
            if name in left_out:
                continue
            if isinstance(values, list):
                space[name] = kinds.CategoricalDistribution(sorted({*values, used[name]}))
                continue
            low, high = (used[name] * share for share in values)
            if name == "epochs":
                space[name] = kinds.IntDistribution(math.ceil(low), math.ceil(high), log=True)
            else:
                space[name] = kinds.FloatDistribution(low, high, log=True)
        return space

    def _study(self, space: dict[str, Any], first: Outcome, used: dict[str, Any]) -> Any:
        seed = self._inputs.requested.seed % 2**32
        sampler = optuna.samplers.TPESampler(n_startup_trials=_RANDOM_TRIALS, seed=seed)
        pruner = optuna.pruners.MedianPruner(n_startup_trials=2, n_warmup_steps=2)
        study = optuna.create_study(sampler=sampler, pruner=pruner)
        manifest, metric = first.model.manifest, first.scores["metric"]
        stages: dict[int, float] = {}
        for record in manifest.training["history"]:
            stages.setdefault(*_stage(record, manifest.settings["epochs"], metric))
        finished = optuna.trial.create_trial(
            params={name: used[name] for name in space},
            distributions=space,
            value=first.loss,
            intermediate_values=stages,
        )
        study.add_trial(finished)
        return study

    def _watched(self, trial: Any, deadline: float, metric: str) -> Run:
        reported = set()

        def on_step(done: int, total: int) -> None:
            if time.monotonic() > deadline:
                raise _OutOfTimeError

        def on_epoch(record: dict[str, Any], epochs: int) -> None:
            stage, error = _stage(record, epochs, metric)
            if stage not in reported:
                reported.add(stage)
                trial.report(error, stage)
                if stage < _STAGES and trial.should_prune():
                    raise optuna.TrialPruned

        return replace(self._inputs.run, on_step=on_step, on_epoch=on_epoch)


def _stage(record: dict[str, Any], epochs: int, metric: str) -> tuple[int, float]:
    """The stages that an epoch completes, and its error: the study looks for low values."""
    return _STAGES * record["epoch"] // epochs, 1 - record.get(f"validation_{metric}", 0)


def _described(outcome: Outcome) -> str:
    score = with_interval(outcome.scores["metric"], outcome.scores)
    return f"validation {score}, loss {outcome.loss:.4f}"


@contextmanager
def _quiet_optuna() -> Iterator[None]:
    level = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(level)
