"""`tiercnn evaluate`."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tiercnn.cli.options import (
    AsJson,
    Keep,
    Labelled,
    ModelPath,
    Threads,
    check_output,
    reads_labels,
)
from tiercnn.errors import TiercnnError, announce, listing, warn
from tiercnn.readers import Layout, Origins, ReadOptions, read_labelled
from tiercnn.readers.labels.spellings import respeller
from tiercnn.scratch import scratch_file
from tiercnn.writers.record_files import check_kept

if TYPE_CHECKING:
    from tiercnn.storage.model_file import StoredModel


@reads_labels
def evaluate(
    *,
    model: ModelPath,
    data: Labelled,
    against: Annotated[
        Path | None, typer.Option(metavar="OLD_MODEL", help="Compare with it, row by row.")
    ] = None,
    target_accuracy: Annotated[
        float | None,
        typer.Option(metavar="A", min=0, max=1, help="Find the --min-probability for it."),
    ] = None,
    as_json: AsJson = False,
    page: Annotated[
        Path | None, typer.Option("--report", metavar="FILE.html", help="Write a page to share.")
    ] = None,
    keep: Keep = None,
    threads: Threads = None,
    reading: ReadOptions,
) -> None:
    """Score a model on labelled texts."""
    if page:
        check_output(page, [model, against, *data])

    from tiercnn.inference.model import Model, check_has_labels, evaluate
    from tiercnn.reports.comparison import ROW_KEYS, comparison
    from tiercnn.reports.evaluation_tables import print_evaluation
    from tiercnn.reports.routing import target_report
    from tiercnn.reports.terminal import print_json
    from tiercnn.storage.model_file import read_model
    from tiercnn.tasks.evaluation import Evaluation
    from tiercnn.text.corpus import TextSpool
    from tiercnn.training.data.examples import Examples
    from tiercnn.training.workflows.overlap import doubt_of_rows

    stored, origins = read_model(model), Origins(keep or ())
    layout, loaded = Layout.of(stored.manifest), Model(stored, threads)
    if target_accuracy is not None:
        check_has_labels(stored.task, "--target-accuracy")
        if math.isnan(target_accuracy):
            raise TiercnnError("--target-accuracy must be from 0 to 1, not nan.")
    old = _comparable(against, stored) if against else None
    # The texts wait on disk, so a fault in the last row is found before any is predicted.
    with scratch_file() as file:
        texts, scores = TextSpool(file), not stored.task.has_labels
        found = read_labelled(data, reading, layout, texts, None, scores, origins)
        check_kept(origins.kept, ROW_KEYS)
        column = found.spelled_as(loaded.labels)
        rows, scored = Examples.of(texts, column, stored.task), evaluate(loaded, texts, column)
        report = scored.report | {"inflated": doubt_of_rows(stored, rows, "the model")}
        if target_accuracy is not None and isinstance(scored, Evaluation):
            report["target"] = target_report(scored.answers, target_accuracy)
        if old and against:
            respelled = old if scores else _respelled(old, rows.label_set(loaded.labels))
            with warnings.catch_warnings(action="ignore"):  # of labels that it lacks
                before = evaluate(Model(respelled, threads), texts, column)
            report["against"] = {
                "model": against.name,
                "checksum": old.checksum(),
                "inflated": doubt_of_rows(old, rows, "the old model"),
            } | comparison(scored, before, texts, origins)
        if page:
            from tiercnn.reports.evaluation_page import write_report

            # Names alone: the page is for sharing, and paths tell of the machine.
            files = ", ".join(Path(name).name for name in data)
            sources = {"model": model.name, "data": files, "checksum": stored.checksum()}
            write_report(
                page, loaded, stored, texts, scored, origins, sources=sources, report=report
            )
            announce(f"Wrote {page}.")
    print_json(report) if as_json else print_evaluation(report, stored.task)


def _comparable(path: Path, new: "StoredModel") -> "StoredModel":
    from tiercnn.storage.model_file import read_model

    if (old := read_model(path)).task.has_labels != new.task.has_labels:
        raise TiercnnError(
            f"{path} is {old.task.name}, and the model is {new.task.name}. "
            "Compare two that give labels, or two that give scores."
        )
    ours, theirs = (Layout.of(each.manifest).text_columns for each in (new, old))
    if ours and theirs and len(ours) != len(theirs):
        warn(f"{path} was trained on {listing(theirs)}, but gets the same text as the new model.")
    return old


def _respelled(old: "StoredModel", labels: Sequence[Any]) -> "StoredModel":
    """The model, with its labels spelled as these are."""
    respelled = respeller(labels, {})
    own = [respelled(str(label)) for label in old.manifest.labels]
    return replace(old, manifest=replace(old.manifest, labels=own))
