"""A number a text. The network learns it standardised, with one output."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from tiercnn.arrays import Array, Floats
from tiercnn.errors import TiercnnError, announce, counted, warn
from tiercnn.network.losses import squared_loss
from tiercnn.tasks.evaluation import Record, ScoreEvaluation
from tiercnn.tasks.metrics import agreement
from tiercnn.tasks.targets import Label, Targets
from tiercnn.tasks.task import Calibration, Task, Validation

_UNITS = "output.units"  # the tensor of (mean, deviation)
_TAIL, _FENCE = 0.005, 5  # a score is an outlier this many ranges past all but those tails
_MEDIAN_ERROR = 0.6745  # of a normal distribution, in deviations
_LIKE_UNITS = 5  # new scores within this factor of a model's own keep its units


@dataclass(frozen=True)
class Regression(Task):
    name = "regression"
    has_labels = False
    metrics = headline_metrics = "pearson", "spearman", "mae", "rmse"

    mean: float = field(default=0.0, compare=False)
    deviation: float = field(default=1.0, compare=False)
    fences: tuple[float, float] = field(default=(-np.inf, np.inf), compare=False)  # for training

    def fitted_to(self, column: Sequence[Any], earlier: Task | None) -> Self:
        if not column:
            raise TiercnnError("No row has a score. Regression needs some to learn from.")
        given = np.array(column, np.float64)
        low = np.quantile(given, _TAIL, method="higher")
        high = np.quantile(given, 1 - _TAIL, method="lower")
        room = _FENCE * (high - low) if high > low and len(given) >= 20 else np.inf
        scores = given.clip(low - room, high + room)
        if outliers := given[scores != given].tolist():  # their squares would drown all others
            warn(
                f"Far from the other scores: {counted(len(outliers), 'row')}, such as "
                f"{outliers[0]:g}. Training takes them as {scores[scores != given][0]:g}."
            )
        mean, deviation = float(scores.mean()), float(scores.std()) if np.ptp(scores) else 0.0
        if isinstance(earlier, Regression):
            ratio, shift = deviation / earlier.deviation, abs(mean - earlier.mean)
            is_near = shift < _LIKE_UNITS * earlier.deviation
            if not deviation or (is_near and _LIKE_UNITS**-2 < ratio < _LIKE_UNITS):
                mean, deviation = earlier.mean, earlier.deviation
            else:
                announce(
                    "These scores are on another scale than the model's. It takes the new one."
                )
        if not deviation:
            raise TiercnnError(
                f"Every row has the score {mean:g}, so there is nothing to learn. If the wrong "
                "column was read, name the right one with --label."
            )
        return replace(self, mean=mean, deviation=deviation, fences=(low - room, high + room))

    def tensors(self) -> dict[str, Array]:
        return {_UNITS: np.array([self.mean, self.deviation])}

    def restored(self, tensors: Mapping[str, Array]) -> Self:
        mean, deviation = map(float, tensors[_UNITS])
        return replace(self, mean=mean, deviation=deviation)

    def all_labels(self, column: Iterable[Any]) -> Iterable[Label]:
        return ["score"]

    def targets(self, column: Sequence[Any], labels: Sequence[Label], weights: Any) -> Targets:
        """All rows are of one class, and `soft` holds their standardised scores."""
        scores, rows = np.array(column, np.float64).clip(*self.fences), len(column)
        standard = ((scores - self.mean) / self.deviation).clip(-1e15, 1e15).astype(np.float32)
        plain = Targets.of(np.zeros(rows, np.int32), np.arange(rows + 1), weights, 1)
        return replace(plain, soft=standard[:, None])

    def truth(self, targets: Targets, rows: Array) -> Array:
        return targets.probabilities(rows)

    def likeliest(self, probabilities: Mapping[Label, float]) -> Any:
        raise TiercnnError("are not one score")

    def check_targets(self, targets: Targets, labels: Sequence[Label]) -> str | None:
        return None

    def prior_logits(self, prior: Array) -> Array:
        return np.zeros_like(prior)

    def smoothed(self, targets: Floats, smoothing: float, class_weights: Floats) -> Floats:
        return targets

    def loss(self, logits: Floats, targets: Floats) -> tuple[Floats, Floats]:
        return squared_loss(logits, targets)

    def soft_targets(self, logits: Array) -> Array:
        return logits

    def directions(self, targets: Floats) -> Floats:
        """On an arc: scores that are two deviations apart are at right angles."""
        angles = targets.clip(-1.5, 1.5) * np.float32(np.pi / 4)
        return np.hstack([np.cos(angles), np.sin(angles)])

    def output(self, logits: Array) -> Array:
        return self.mean + self.deviation * logits.astype(np.float64)

    def onnx_output(self, graph: Any, logits: str) -> tuple[str, type]:
        scaled = graph.Mul(graph.CastLike(logits, 0.0), self.deviation)
        return graph.Add(scaled, self.mean, output="score"), np.float64

    def share_unit(self, fitted: Calibration) -> float:
        return self.deviation / fitted.temperature

    def explained(self, label: Label, output: float, parts: Record) -> Record:
        """The score is the predicted one. The bias takes the mean, and the table's rounding."""
        return parts | {"score": output, "bias": output - (parts["score"] - parts["bias"])}

    def predict(self, outputs: Array, labels: Sequence[Label], fitted: Calibration) -> list[Any]:
        return list(outputs[:, 0].tolist())

    def records(
        self, outputs: Array, labels: Sequence[Label], fitted: Calibration, min_probability: float
    ) -> list[Record]:
        return [{"score": score} for score in self.predict(outputs, labels, fitted)]

    def no_answer(self) -> Record:
        return {"score": None}

    def fit_of(self, outputs: Array, column: Sequence[Any], labels: Sequence[Label]) -> Array:
        return np.asarray(abs(outputs[:, 0] - column))

    def probability_of_fit(self, fit: Array) -> Array:
        """The chance of so large an error, were errors normal with the same median size."""
        from scipy.special import ndtr

        deviation = np.median(fit) / _MEDIAN_ERROR or self.deviation
        return np.asarray(2 * ndtr(-fit / deviation))

    def choose_metric(self, counts: Array, weighted: bool) -> str:
        return "pearson"

    def scores(self, logits: Floats, held: Validation) -> dict[str, float]:
        found = agreement(self.output(held.targets[:, 0]), self.output(logits[:, 0]), held.weights)
        return found | {"loss": self.validation_loss(logits, held)}

    def intervals(self, logits: Floats, held: Validation) -> dict[str, list[float]]:
        actual, predicted = self.output(held.targets[:, 0]), self.output(logits[:, 0])
        return dict(ScoreEvaluation(actual, predicted, held.weights).report["intervals"])

    def evaluate(
        self, records: Iterable[Record], column: Sequence[Any], labels: Sequence[Label]
    ) -> ScoreEvaluation:
        predicted = np.fromiter((record["score"] for record in records), np.float64)
        return ScoreEvaluation(np.array(column, np.float64), predicted)
