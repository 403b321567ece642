"""The contents of `evaluate --report`."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tiercnn.inference.model import Model, stored_of
from tiercnn.readers import Origins
from tiercnn.reports.charts import Axis, Chart, Scale, confusion_matrix, flat_map, learning_curves
from tiercnn.reports.pages import LONGEST_EXPLAINED, write_page
from tiercnn.tasks.confidence import Answers
from tiercnn.tasks.evaluation import Evaluation, LabelLists, ScoreEvaluation
from tiercnn.tasks.ranking import Curve
from tiercnn.tasks.targets import Label

_MAPPED_ROWS, _PLOTTED_ROWS = 1500, 2000
_EXPLAINED_ROWS = 2000  # for the phrases, shared among the labels
_PHRASES, _MISTAKES, _NAMED_ON_MAP = 8, 20, 30


def write_report(
    path: Path,
    model: Model,
    texts: Sequence[str],
    scored: Evaluation | ScoreEvaluation,
    origins: Origins,
    rankings: dict[Label, Curve],
    **shown: Any,  # the `report`, and the names of its `sources`
) -> None:
    task, training = stored_of(model).task, stored_of(model).manifest.training
    if isinstance(scored, ScoreEvaluation):
        shown |= _of_scores(model, texts, scored, origins)
        curves = learning_curves(training, ["pearson", "spearman"], "{:.2f}")
        write_page(path, "score_report.html", **shown, task=task, curves=curves)
        return
    labels = [each["label"] for each in scored.report["classes"]]
    order = np.random.default_rng(0).permutation(len(texts)).tolist()
    write_page(
        path,
        "report.html",
        **shown,
        task=task,
        matrix=confusion_matrix(scored, labels),
        curves=learning_curves(training, task.metrics, "{:.0%}"),
        rankings={label: _precision_chart(curve) for label, curve in rankings.items()},
        **_confidence_charts(scored.answers),
        map=_map(model, texts, scored.actual, order[:_MAPPED_ROWS], labels),
        phrases=_strongest_phrases(model, texts, scored, order),
        mistakes=_mistakes(model, texts, scored, origins),
    )


def _of_scores(
    model: Model, texts: Sequence[str], scored: ScoreEvaluation, origins: Origins
) -> dict[str, Any]:
    actual, predicted = scored.actual, scored.predicted
    plotted = np.random.default_rng(0).permutation(len(actual))[:_PLOTTED_ROWS].tolist()
    values = np.r_[actual[plotted], predicted[plotted]]
    step = 10 ** np.floor(np.log10(np.ptp(values) or 1) - 1)
    worst: list[Any] = []
    for row in np.argsort(-abs(predicted - actual), kind="stable")[: 10 * _MISTAKES].tolist():
        if len(worst) < _MISTAKES and len(text := texts[row]) <= LONGEST_EXPLAINED:
            worst.append((actual[row], origins.place(row), model.explain(text)))
    return {
        "axis": Axis.covering(Scale("", "{:.10g}", step), values.tolist()),
        "points": [(actual[row], predicted[row], texts[row][:200]) for row in plotted],
        "worst": worst,
    }


def _precision_chart(curve: Curve) -> Chart:
    """At the first threshold that reaches each hundredth of the recall."""
    points = np.unique(curve.recall.searchsorted(np.linspace(0.01, 1, 100)))
    line = list(zip(curve.recall[points].tolist(), curve.precision[points].tolist(), strict=True))
    x, y = (Axis.covering(Scale(title), [0, 1]) for title in ("recall", "precision"))
    return Chart(x, y, {"": line})


def _confidence_charts(answers: Answers) -> dict[str, Chart | None]:
    bins = [(x["probability"], x["accuracy"]) for x in answers.reliability()]
    lowest = min((min(point) for point in bins), default=0)
    reliability = {"this model": bins, "perfect": [(lowest, lowest), (1, 1)]}
    levels: Any = np.quantile(answers.probabilities, np.linspace(0, 0.95, 39)) if bins else []
    tradeoff: list[Any] = [(x["coverage"], x["accuracy"]) for x in map(answers.at, levels)]
    return {
        "reliability": Chart.of(reliability, Scale("stated probability"), Scale("right")),
        "coverage": Chart.of({"": tradeoff}, Scale("texts that get a label"), Scale("right")),
    }


def _map(
    model: Model, texts: Sequence[str], actual: LabelLists, rows: list[int], labels: list[Label]
) -> dict[str, Any]:
    """The map's points and names. A row with several labels takes its first one's colour."""
    places = flat_map(model.embed([texts[row] for row in rows]))
    # The golden angle keeps neighbours in the list far apart in hue.
    colours = {
        label: f"hsl({(215 + 137.5 * i) % 360:.0f} 70% {(48, 36, 60)[i // 8 % 3]}%)"
        for i, label in enumerate(labels)
    }
    points, by_label = [], defaultdict(list)
    for row, place in zip(rows, places.tolist(), strict=True):
        colour = colours[actual[row][0]] if actual[row] else "gray"
        points.append({"at": place, "colour": colour, "labels": actual[row], "text": texts[row]})
        for label in actual[row][:1]:
            by_label[label].append(place)
    names: dict[Label, Any] = {}
    for label in sorted(by_label, key=lambda label: -len(by_label[label])):
        x, y = np.median(by_label[label], axis=0).tolist()
        clear = all(abs(x - a) > 0.17 or abs(y - b) > 0.035 for a, b in names.values())
        if clear and len(names) < _NAMED_ON_MAP:
            names[label] = x, y
    return {"points": points, "names": names, "colours": colours}


def _strongest_phrases(
    model: Model, texts: Sequence[str], scored: Evaluation, order: list[int]
) -> dict[Label, list[str]]:
    """Each rightly labelled text votes for its strongest phrase, with that phrase's share."""
    rows_of: dict[Label, list[int]] = defaultdict(list)
    for row in order:
        for label in scored.predicted[row]:
            if label in scored.actual[row] and len(texts[row]) <= LONGEST_EXPLAINED:
                rows_of[label].append(row)
    phrases = {}
    for label, rows in rows_of.items():
        votes: Counter[str] = Counter()
        for row in rows[: max(_EXPLAINED_ROWS // len(rows_of), 2)]:
            if run := _strongest_run(model.explain(texts[row], label)["words"]):
                phrase = " ".join(texts[row][run[0]["start"] : run[-1]["end"]].lower().split())
                votes[phrase] += sum(word["share"] for word in run)
        phrases[label] = [phrase for phrase, _ in votes.most_common(_PHRASES)]
    return phrases


def _strongest_run(words: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The word with the largest share, and each neighbour that has a third as much."""
    shares = [word["share"] * any(map(str.isalnum, word["text"])) for word in words]
    if not words or max(shares) <= 0:
        return []
    top = shares.index(max(shares))
    near = range(max(top - 1, 0), min(top + 2, len(words)))
    return [words[i] for i in near if shares[i] >= shares[top] / 3]


def _mistakes(
    model: Model, texts: Sequence[str], scored: Evaluation, origins: Origins
) -> list[Any]:
    answers = scored.answers
    labels = [label for row in scored.predicted for label in row]  # one for each answer
    short = np.array([len(text) <= LONGEST_EXPLAINED for text in texts])
    wrong = np.flatnonzero(~answers.right & short[answers.rows])
    mistakes = []
    for answer in wrong[np.argsort(-answers.probabilities[wrong], kind="stable")[:_MISTAKES]]:
        row = int(answers.rows[answer])
        mistakes.append(
            (scored.actual[row], origins.place(row), model.explain(texts[row], labels[answer]))
        )
    return mistakes
