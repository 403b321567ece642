"""`tiercnn predict`."""

import sys
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from tiercnn.cli.options import (
    MinFamiliarity,
    ModelPath,
    check_familiarity,
    check_output,
    has_placement,
    label_columns,
    reads_data,
)
from tiercnn.cli.result_files import write_results
from tiercnn.errors import TiercnnError, announce, counted
from tiercnn.integrations.ray_cluster import Placement
from tiercnn.readers import Layout, ReadOptions, as_they_arrive, open_records
from tiercnn.writers.record_files import SUFFIXES, check_suffix, json_line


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
    place: Placement,
    reading: ReadOptions,
) -> None:
    """Label or score texts: one result for each input record, in order."""
    data = data or ["-"]
    if output:
        check_suffix(output, SUFFIXES)
        if place.ray is None:
            check_output(output, [model, *data])
    elif place.ray is not None:
        raise TiercnnError("--ray writes a folder of results. Name it, as in -o labelled.parquet.")

    from tiercnn.inference.model import Model, check_has_labels
    from tiercnn.inference.predictor import largest_kernels
    from tiercnn.ops.second_compiler import compiling
    from tiercnn.storage.model_file import read_model
    from tiercnn.writers.results import Predictions

    stored = read_model(model)
    if top_k > 1 or min_probability:
        check_has_labels(stored.task, "--top-k" if top_k > 1 else "--min-probability")
    check_familiarity(stored, min_familiarity)
    shown = label_columns(stored, probability_of or [])
    predictions = Predictions(top_k, min_probability, shown, min_familiarity)
    if data == ["-"] and sys.stdin.isatty() and reading == ReadOptions() and place.ray is None:
        announce("Type one text a line, and end with Ctrl-D.")
        reading = ReadOptions(format="lines")
    if output:
        with compiling(largest_kernels(stored)):
            rows = write_results(predictions, stored, data, reading, output, place)
        announce(f"Wrote {counted(rows, 'row')} to {output}.")
        return
    show = _print_json_line
    if sys.stdout.isatty():
        from tiercnn.reports.prediction_table import PredictionTable

        show = PredictionTable(stored.manifest.labels, stored.task, top_k).add
    open_stream = partial(open_records, data, reading, Layout.of(stored.manifest))
    try:
        with compiling(largest_kernels(stored)):
            loaded = Model(stored, place.threads)
            for batch in predictions.answered(loaded, as_they_arrive(open_stream)):
                for record, answer in batch:
                    show(record.text, answer)
                sys.stdout.flush()
    except BrokenPipeError:  # as in `| head`: the reader has all that it wants
        raise typer.Exit from None


def _print_json_line(text: str, record: dict[str, Any]) -> None:
    sys.stdout.write(json_line(record) + "\n")
