"""`tiercnn predict`."""

import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from tiercnn.cli.batches import as_they_arrive, full_batches
from tiercnn.cli.options import ModelPath, Threads, check_output, reads_data
from tiercnn.errors import announce, counted, warn
from tiercnn.readers import Layout, ReadOptions, Record, RecordStream, open_records
from tiercnn.reports.record_files import SUFFIXES, check_suffix, json_line, write_records

Classify = Callable[[list[str]], list[dict[str, Any]]]


@reads_data
def predict(
    *,
    model: ModelPath,
    data: Annotated[str, typer.Argument(metavar="DATA", help="Texts; - is standard input.")] = "-",
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="A .csv, .tsv, .jsonl or .parquet file."
        ),
    ] = None,
    top_k: Annotated[
        int, typer.Option(metavar="K", min=1, help="List the K likeliest labels.")
    ] = 1,
    min_probability: Annotated[
        float, typer.Option(metavar="P", min=0, max=1, help="Give no label below this.")
    ] = 0.0,
    threads: Threads = None,
    reading: ReadOptions,
) -> None:
    """Label texts: one result for each input record, in order."""
    if output:
        check_suffix(output, SUFFIXES)
        check_output(output, [model, data])

    from tiercnn.inference.model import Model
    from tiercnn.model_file import MULTI_LABEL, read_model

    stored = read_model(model)
    if data == "-" and sys.stdin.isatty() and reading == ReadOptions():
        announce("Type one text a line, and end with Ctrl-D.")
        reading = ReadOptions(format="lines")
    open_stream = partial(open_records, data, reading, Layout.from_json(stored.manifest.layout))
    classify = partial(
        Model(stored, threads).classify, top_k=top_k, min_probability=min_probability
    )
    if output:
        with open_stream() as stream:
            _to_file(output, stream, classify, with_candidates=top_k > 1)
        return
    show = _print_json_line
    if sys.stdout.isatty():
        from tiercnn.reports.terminal import PredictionTable

        show = PredictionTable(
            stored.manifest.labels, stored.manifest.task == MULTI_LABEL, top_k
        ).add
    try:
        for batch in _answered(as_they_arrive(open_stream), classify):
            for record, answer in batch:
                show(record.text, answer)
            sys.stdout.flush()
    except BrokenPipeError:  # as in `| head`: the reader has all that it wants
        raise typer.Exit from None


def _print_json_line(text: str, record: dict[str, Any]) -> None:
    sys.stdout.write(json_line(record) + "\n")


def _answered(
    records: Iterable[Record | None], classify: Classify
) -> Iterator[list[tuple[Record, dict[str, Any]]]]:
    for batch in full_batches(records):
        yield list(zip(batch, classify([record.text for record in batch]), strict=True))


def _to_file(output: Path, stream: RecordStream, classify: Classify, with_candidates: bool) -> None:
    added = {}
    for key in ["label", "probability", "candidates"][: 2 + with_candidates]:
        name = wanted = f"predicted_{key}"
        while name in stream.columns:
            name += "_new"
        if name != wanted:
            warn(f"The input has a column {wanted!r}, which is kept. The new one is {name!r}.")
        added[name] = key
    rows = 0

    def batches() -> Iterator[list[dict[str, Any]]]:
        nonlocal rows
        for batch in _answered(stream, classify):
            rows += len(batch)
            yield [
                record.cells | {name: answer[key] for name, key in added.items()}
                for record, answer in batch
            ]

    types = {field.name: field.type for field in stream.schema or ()}
    write_records(output, [*stream.columns, *added], batches(), types)
    announce(f"Wrote {counted(rows, 'row')} to {output}.")
