"""`tiercnn predict`."""

import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tiercnn.cli.options import (
    Keep,
    MinFamiliarity,
    ModelPath,
    Overwrite,
    check_familiarity,
    check_output,
    has_placement,
    label_columns,
    reads_data,
)
from tiercnn.cli.result_files import write_results
from tiercnn.errors import TiercnnError, announce, counted
from tiercnn.integrations.ray_cluster import Placement
from tiercnn.readers import Layout, ReadOptions, RecordStream, as_they_arrive, open_records
from tiercnn.storage.overwriting import Guard
from tiercnn.writers.record_files import SUFFIXES, check_kept, check_suffix, json_line

if TYPE_CHECKING:
    from tiercnn.storage.model_file import StoredModel
    from tiercnn.writers.results import Predictions, Written


@reads_data
@has_placement
def predict(
    *,
    model: ModelPath,
    data: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="DATA", help="Files, folders or patterns (default: standard input)."
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="A .csv, .tsv, .jsonl or .parquet."),
    ] = None,
    top_k: Annotated[
        int, typer.Option(metavar="K", min=1, help="List the K likeliest labels.")
    ] = 1,
    min_probability: Annotated[
        float, typer.Option(metavar="P", min=0, max=1, help="Give no label below this.")
    ] = 0.0,
    probability_of: Annotated[
        list[str] | None,
        typer.Option(metavar="LABEL", help="Add this label's probability. Repeatable."),
    ] = None,
    min_familiarity: MinFamiliarity = None,
    keep: Keep = None,
    overwrite: Overwrite = False,
    place: Placement,
    reading: ReadOptions,
) -> None:
    """Label or score texts: one result for each input record, in order."""
    data, guard = data or ["-"], Guard(overwrite)
    if output:
        check_suffix(output, SUFFIXES)
        if place.ray is None:
            check_output(output, [model, *data], guard)
    elif place.ray is not None:
        raise TiercnnError("--ray writes a folder of results. Name it, as in -o labelled.parquet.")

    from tiercnn.inference.model import check_has_labels
    from tiercnn.inference.predictor import largest_kernels
    from tiercnn.ops.second_compiler import compiling
    from tiercnn.storage.model_file import read_model
    from tiercnn.writers.results import Predictions

    stored = read_model(model)
    if top_k > 1 or min_probability:
        check_has_labels(stored.task, "--top-k" if top_k > 1 else "--min-probability")
    check_familiarity(stored, min_familiarity)
    shown = label_columns(stored, probability_of or [])
    predictions = Predictions(top_k, min_probability, shown, min_familiarity, keep or ())
    if data == ["-"] and sys.stdin.isatty() and reading == ReadOptions() and place.ray is None:
        keys = "Ctrl-Z and Enter" if platform.system() == "Windows" else "Ctrl-D"
        announce(f"Type one text a line, and end with {keys}.")
        reading = ReadOptions(format="lines")
    with compiling(largest_kernels(stored)):
        if output:
            written = write_results(predictions, stored, data, reading, output, place, guard)
            announce(f"Wrote {counted(written.total, 'row')} to {output}.")
        else:
            written = _print_results(predictions, stored, data, reading, place.threads)
    if predictions.may_decline and written.total:
        share = written.declined / written.total
        announce(f"Declined {written.declined:,} of {counted(written.total, 'row')} ({share:.1%}).")


def _print_results(
    predictions: "Predictions",
    stored: "StoredModel",
    data: list[str],
    reading: ReadOptions,
    threads: int | None,
) -> "Written":
    from tiercnn.inference.model import Model
    from tiercnn.writers.results import Written

    show = _print_json_line
    if sys.stdout.isatty():
        from tiercnn.reports.prediction_table import PredictionTable

        show = PredictionTable(stored.manifest.labels, stored.task, predictions.top_k).add
    model, kept, rows, declined = Model(stored, threads), list[str](), 0, 0
    own = predictions.keys(model) if predictions.keep else []

    @contextmanager
    def opened() -> Iterator[RecordStream]:
        with open_records(data, reading, Layout.of(stored.manifest)) as stream:
            kept.extend(stream.kept(predictions.keep))
            check_kept(kept, own)
            yield stream

    for batch in predictions.answered(model, as_they_arrive(opened)):
        for record, answer in batch:
            show(record.text, answer, {name: record.cells.get(name) for name in kept})
            declined += predictions.is_declined(answer)
        rows += len(batch)
        sys.stdout.flush()
    return Written(rows, declined)


def _print_json_line(text: str, record: dict[str, Any], kept: dict[str, Any]) -> None:
    sys.stdout.write(json_line(kept | record) + "\n")
