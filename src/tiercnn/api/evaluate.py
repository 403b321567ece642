"""Scoring a model on labelled texts."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple, Unpack

from tiercnn.api.curves import by_class
from tiercnn.api.models import AnyModel, opened, with_thresholds
from tiercnn.api.options import ByLabel, Data, Reading, checked_output, name_of, read_options
from tiercnn.api.rows import Reader, Rows
from tiercnn.errors import TiercnnError, announce, check_share, listing, silently, warn
from tiercnn.inference.model import Model, check_has_labels, label_columns, stored_of
from tiercnn.inference.model import evaluate as scored_by
from tiercnn.readers import Layout, Origins, label_key
from tiercnn.readers.labels.cells import split_into_known
from tiercnn.readers.labels.spellings import respeller
from tiercnn.readers.sources.shards import Location
from tiercnn.reports.comparison import ROW_KEYS, comparison
from tiercnn.reports.routing import target_report
from tiercnn.storage.model_file import StoredModel
from tiercnn.tasks import MULTI_LABEL, TASKS
from tiercnn.tasks.evaluation import ScoreEvaluation
from tiercnn.tasks.examples import Examples
from tiercnn.tasks.ranking import Curve, threshold_report
from tiercnn.tasks.targets import Label
from tiercnn.training.data.overlap import doubt_of_rows
from tiercnn.writers.record_files import check_kept

_CURVES = 12  # on a page


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """docs/outputs.md describes the fields. Those that do not apply are None."""

    task: str
    rows: int
    accuracy: float | None = None
    macro_f1: float | None = None
    micro_f1: float | None = None
    pearson: float | None = None
    spearman: float | None = None
    mae: float | None = None
    rmse: float | None = None
    intervals: dict[str, list[float]]
    calibration_error: float | None = None
    coverage: list[dict[str, Any]] | None = field(default=None, repr=False)
    classes: list[dict[str, Any]] | None = field(default=None, repr=False)
    confusions: list[dict[str, Any]] | None = field(default=None, repr=False)
    unknown_labels: list[Any] | None = None
    inflated: str | None = None
    target: dict[str, Any] | None = None
    against: dict[str, Any] | None = field(default=None, repr=False)

    def to_dict(self) -> dict[str, Any]:
        """As `tiercnn evaluate --json` prints it."""
        found = asdict(self).items()
        return {k: v for k, v in found if k != "task" and (v is not None or k == "inflated")}

    def _repr_html_(self) -> str:
        from tiercnn.reports.pages import rendered

        return rendered("notebook.html", report=self.to_dict(), task=TASKS[self.task])


def evaluate(
    model: AnyModel,
    texts: Data,
    labels: Any = None,
    against: AnyModel | None = None,
    *,
    target_accuracy: float | None = None,
    positive: Label | None = None,
    target_precision: float | None = None,
    target_recall: float | None = None,
    threshold: ByLabel = (),
    report: Location | None = None,
    keep: Sequence[str] = (),
    threads: int | None = None,
    **reading: Unpack[Reading],
) -> Evaluation:
    """Score `model` on `texts` and their `labels`, or on labelled files, and return the scores.

    Args:
        against: An older model to compare it with, row by row.
        target_accuracy: Find the `min_probability` at which the answers kept are so often right.
        positive: The label to find a threshold for, by `target_precision` or `target_recall`.
        threshold: As for a model's `classify`.
        report: An HTML page to write.
        keep: Columns of the files to show beside the rows that are named.
        threads: The most to use.
        reading: How the files are read.
    """
    options = read_options(**reading)
    page = checked_output(report, [model, against, texts]) if report else None
    stored, name = stored_of(new := opened(model, threads)), name_of(against, "the old model")
    aim = _aim(new, positive, target_accuracy, precision=target_precision, recall=target_recall)
    new = with_thresholds(new, threshold)
    if target_accuracy is not None:
        check_has_labels(stored.task, "--target-accuracy")
        check_share("--target-accuracy", target_accuracy)
    old = None if against is None else _comparable(stored_of(opened(against)), stored, name)
    # The texts wait on disk, so a fault in the last row is found before any is predicted.
    with Reader(options) as reader:
        rows, column = labelled_rows(reader, new, texts, labels, keep)
        origins, has_scores = rows.origins or Origins(), rows.has_scores
        check_kept(origins.kept, ROW_KEYS)
        examples = Examples.of(rows.texts, column, stored.task)
        unknown = (
            Examples.of((), rows.column, stored.task).unknown()
            if stored.task == MULTI_LABEL
            else {}
        )
        scored = scored_by(new, rows.texts, column, unknown)
        found: dict[str, Any] = {**scored.report}
        found["inflated"] = doubt_of_rows(stored, examples, "the model")
        if target_accuracy is not None and not isinstance(scored, ScoreEvaluation):
            found["target"] = target_report(scored.answers, target_accuracy)
            if missed := [x["label"] for x in found["classes"] if x["rows"] and x["recall"] < 0.5]:
                warn(
                    f"Accuracy hides that most rows of {listing(missed)} are missed. To set a "
                    "threshold for one class, give --positive with --target-recall."
                )
        curves = {} if has_scores else _add_rankings(found, new, rows.texts, column, unknown, aim)
        if old:
            respelled = old if has_scores else _respelled(old, examples.label_set(new.labels))
            with silently():  # of labels that it lacks
                before = scored_by(Model(respelled, threads), rows.texts, column, unknown)
            found["against"] = {
                "model": name,
                "checksum": old.checksum(),
                "inflated": doubt_of_rows(old, examples, "the old model"),
            } | comparison(scored, before, rows.texts, origins)
        if page:
            from tiercnn.reports.evaluation_page import write_report

            sources = {"model": name_of(model, "the model"), "data": name_of(texts, "a list")}
            sources["checksum"] = stored.checksum()
            write_report(
                page, new, rows.texts, scored, origins, curves, sources=sources, report=found
            )
            announce(f"Wrote {page}.")
    return Evaluation(task=stored.task.name, **found)


def labelled_rows(
    reader: Reader, model: Model, texts: Data, labels: Any, keep: Sequence[str] | None = None
) -> tuple[Rows, list[Any]]:
    """Rows to judge a model by, and their labels as it spells them."""
    layout = Layout.of(stored_of(model).manifest)
    rows = reader.rows(texts, labels, not model.labels, model.labels, layout, keep=keep)
    if not rows.found:
        return rows, _spelled(rows.column, model)
    if rows.found.soft and stored_of(model).task == MULTI_LABEL:  # more than the likeliest counts
        return rows, list(Examples.of((), rows.column, MULTI_LABEL).labels)
    return rows, rows.found.spelled_as(model.labels)


class _Aim(NamedTuple):
    label: Label
    metric: str
    least: float


def _aim(model: Model, positive: Any, accuracy: Any, **targets: float | None) -> _Aim | None:
    given = {metric: least for metric, least in targets.items() if least is not None}
    if positive is None and not given:
        return None
    if positive is None or len(given) != 1 or accuracy is not None:
        raise TiercnnError(
            "Give --positive with one target, which is --target-precision or --target-recall."
        )
    [(metric, least)], [column] = given.items(), label_columns(model, positive)
    check_share(f"--target-{metric}", least)
    return _Aim(model.labels[column], metric, least)


def _add_rankings(
    found: dict[str, Any],
    model: Model,
    texts: Sequence[str],
    column: list[Any],
    unknown: dict[int, set[Label]],
    aim: _Aim | None,
) -> dict[Label, Curve]:
    """Add the average precisions and any target. Returns the curves that a page should draw."""
    classes = {each["label"]: each for each in found["classes"]}
    present = (label for label in model.labels if classes[label]["rows"])
    rarest, curves = sorted(present, key=lambda x: classes[x]["rows"])[:_CURVES], {}
    for each in classes.values():
        each["average_precision"] = None
    for label, probabilities, marks in by_class(model, texts, column, unknown):
        if not len(marks):
            continue
        curve = Curve.of(probabilities, marks)
        classes[label]["average_precision"] = curve.average_precision()
        if aim and label == aim.label:
            if not classes[label]["rows"]:
                raise TiercnnError(f"No row has the label {label!r}, so no threshold can be found.")
            report = threshold_report(probabilities, marks, aim.metric, aim.least)
            found["target"], curves[label] = {"label": label} | report, curve
        elif label in rarest:
            curves[label] = curve
    return curves


def _spelled(column: list[Any], model: Model) -> list[Any]:
    """A caller's labels as the model spells them, as if they had been read from a file."""
    task, respelled = stored_of(model).task, respeller(model.labels, {})
    if not task.has_labels:
        return column
    keys, hard = {label_key(str(x)) for x in model.labels}, Examples.of((), column, task).labels
    if task.exclusive:
        return [
            [respelled(str(x)) for x in row] if type(row) is list else respelled(str(row))
            for row in hard
        ]
    return [[respelled(str(x)) for x in split_into_known(row, keys)] for row in hard]


def _comparable(old: StoredModel, new: StoredModel, name: str) -> StoredModel:
    if old.task.has_labels != new.task.has_labels:
        raise TiercnnError(
            f"{name} is {old.task.name}, and the model is {new.task.name}. "
            "Compare two that give labels, or two that give scores."
        )
    ours, theirs = (Layout.of(each.manifest).text_columns for each in (new, old))
    if ours and theirs and len(ours) != len(theirs):
        warn(f"{name} was trained on {listing(theirs)}, but gets the same text as the new model.")
    return old


def _respelled(old: StoredModel, labels: Sequence[Any]) -> StoredModel:
    """The model, with its labels spelled as these are."""
    respelled = respeller(labels, {})
    own = [respelled(str(label)) for label in old.manifest.labels]
    return replace(old, manifest=replace(old.manifest, labels=own))
