"""The `against` of `evaluate --against`: two models' answers on the same rows."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from tiercnn.arrays import Array
from tiercnn.readers import Origins
from tiercnn.tasks.evaluation import Evaluation, ScoreEvaluation
from tiercnn.tasks.metrics import intervals_of

Report = dict[str, Any]

ROW_KEYS = "row", "line", "file", "text", "label", "old", "new"
_TEXT_SHOWN = 200


def comparison(
    new: Evaluation | ScoreEvaluation,
    old: Evaluation | ScoreEvaluation,
    texts: Sequence[str],
    origins: Origins,
) -> Report:
    """The old model's scores, and the new one's `differences` from them, with paired intervals."""

    def gains(rows: Array) -> dict[str, float]:
        before = old.scores(rows)
        return {name: score - before[name] for name, score in new.scores(rows).items()}

    changes, ends = {}, intervals_of(gains, len(texts))
    if isinstance(new, Evaluation) and isinstance(old, Evaluation):
        changes = _changes(new, old, texts, origins)
        ends["accuracy"] = _paired(changes["fixed"], changes["broken"], len(texts))
    ours, theirs = new.report, old.report
    differences = {x: {"difference": ours[x] - theirs[x], "interval": ends[x]} for x in ends}
    return {name: theirs[name] for name in ends} | {"differences": differences} | changes


def _paired(fixed: int, broken: int, rows: int) -> list[float]:
    """Agresti and Min's interval, which has width even if no row changed."""
    changed, gained, rows = fixed + broken + 1, fixed - broken, rows + 2
    margin = 1.96 * (changed - gained**2 / rows) ** 0.5
    return [max((gained - margin) / rows, -1), min((gained + margin) / rows, 1)]


def _changes(new: Evaluation, old: Evaluation, texts: Sequence[str], origins: Origins) -> Report:
    rows: dict[str, list[Report]] = {"fixed": [], "broken": []}
    for row, (truth, now, before) in enumerate(
        zip(new.actual, new.predicted, old.predicted, strict=True)
    ):
        if (is_right := {*now} == {*truth}) != ({*before} == {*truth}):
            found = {"text": texts[row][:_TEXT_SHOWN], "label": truth, "old": before, "new": now}
            rows["fixed" if is_right else "broken"].append(origins.place(row) | found)
    counts = {kind: Counter(x for row in rows[kind] for x in row["label"]) for kind in rows}
    f1_before = {each["label"]: each["f1"] for each in old.report["classes"]}
    classes = []
    for now in new.report["classes"]:
        label, f1 = now["label"], f1_before.get(now["label"], 0.0)
        found = {"label": label, "rows": now["rows"], "f1": f1, "difference": now["f1"] - f1}
        classes.append(found | {kind: counts[kind][label] for kind in counts})
    return {
        **{kind: len(rows[kind]) for kind in rows},
        "classes": sorted(classes, key=lambda each: each["difference"]),
        **{f"{kind}_rows": rows[kind] for kind in rows},
    }


def place_of(row: Report) -> Report:
    """Of a row that was fixed or broken."""
    return {key: cell for key, cell in row.items() if key not in ROW_KEYS[3:]}


def change(metric: str, value: float) -> str:
    """A difference between two scores: in points for shares."""
    return f"{100 * value:+.1f}" if metric.endswith(("accuracy", "f1")) else f"{value:+.3g}"


def verdict(metric: str, interval: Sequence[float]) -> str:
    if interval[0] <= 0 <= interval[1]:
        return "could be chance"
    return "better" if (interval[0] > 0) != (metric in ("mae", "rmse")) else "worse"
