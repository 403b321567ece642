"""`tiercnn embed`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from tiercnn.cli.options import (
    ModelPath,
    Ray,
    Threads,
    Workers,
    check_output,
    check_workers,
    reads_data,
)
from tiercnn.cli.result_files import write_results
from tiercnn.errors import announce, counted
from tiercnn.readers import ReadOptions
from tiercnn.writers.record_files import check_suffix


class Level(StrEnum):
    document = "document"
    sentence = "sentence"


@reads_data
def embed(
    *,
    model: ModelPath,
    data: Annotated[str, typer.Argument(metavar="DATA", help="Texts; - is standard input.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="A .npy or .parquet file.")
    ],
    level: Annotated[Level, typer.Option(help="One vector for each of these.")] = Level.document,
    keep: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Copy this column. Repeatable.")
    ] = None,
    normalize: Annotated[bool, typer.Option("--normalize", help="Scale to length 1.")] = False,
    threads: Threads = None,
    ray: Ray = None,
    workers: Workers = None,
    reading: ReadOptions,
) -> None:
    """Write a vector for each text, or for each sentence."""
    check_suffix(output, (".npy", ".parquet"))
    check_workers(ray, workers)
    if ray is None:
        check_output(output, [model, data])

    from tiercnn.model_file import read_model
    from tiercnn.writers.results import Vectors

    stored, by_sentence = read_model(model), level is Level.sentence
    dimensions = stored.manifest.tiers[0 if by_sentence else -1].features
    vectors = Vectors(dimensions, by_sentence, keep or [], normalize)
    count = write_results(vectors, stored, data, reading, output, threads, ray, workers)
    announce(f"Wrote {counted(count, 'vector')} of {dimensions} dimensions to {output}.")
