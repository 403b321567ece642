"""`tiercnn embed`."""

from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from tiercnn.cli.batches import full_batches
from tiercnn.cli.options import ModelPath, Threads, check_output, reads_data
from tiercnn.errors import TiercnnError, announce, counted, listing
from tiercnn.readers import Layout, ReadOptions, open_records
from tiercnn.reports.record_files import check_suffix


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
    reading: ReadOptions,
) -> None:
    """Write a vector for each text, or for each sentence."""
    check_suffix(output, (".npy", ".parquet"))
    check_output(output, [model, data])

    from tiercnn.arrays import unit_length
    from tiercnn.inference.model import Model, embed_sentences
    from tiercnn.model_file import read_model
    from tiercnn.reports.vector_files import VectorBatch, write_vectors

    stored = read_model(model)
    loaded = Model(stored, threads)
    by_sentence = level is Level.sentence
    places = ["row", "start", "end"] if by_sentence else ["row"]
    with open_records(data, reading, Layout.from_json(stored.manifest.layout)) as stream:
        kept = list(dict.fromkeys(_column(name, stream.columns, places) for name in keep or ()))

        def batches() -> Iterator[VectorBatch]:
            first = 0
            for batch in full_batches(stream):
                texts = [record.text for record in batch]
                if by_sentence:
                    vectors, spans = embed_sentences(loaded, texts)
                else:
                    vectors, spans = loaded.embed(texts), [[row] for row in range(len(batch))]
                records = [
                    dict(zip(places, [first + row, *span], strict=True))
                    | {name: batch[row].cells[name] for name in kept}
                    for row, *span in spans
                ]
                yield unit_length(vectors) if normalize else vectors, records
                first += len(batch)

        dimensions = stored.manifest.tiers[0 if by_sentence else -1].features
        types = {field.name: field.type for field in stream.schema or () if field.name in kept}
        count = write_vectors(output, dimensions, [*places, *kept], batches(), types)
    announce(f"Wrote {counted(count, 'vector')} of {dimensions} dimensions to {output}.")


def _column(asked: str, columns: list[str], taken: list[str]) -> str:
    names = {str(position): name for position, name in enumerate(columns, 1)}
    names |= {name.strip().casefold(): name for name in columns} | {name: name for name in columns}
    name = names.get(asked, names.get(asked.strip().casefold()))
    if name is None:
        raise TiercnnError(f"--keep {asked!r} is not a column. There are {listing(columns, 30)}.")
    if name in (*taken, "vector"):
        raise TiercnnError(f"The output has its own column {name!r}. Rename yours to keep it.")
    return name
