"""`tiercnn embed`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from tiercnn.cli.options import Keep, ModelPath, Overwrite, check_output, has_placement, reads_data
from tiercnn.cli.result_files import write_results
from tiercnn.errors import announce, counted
from tiercnn.integrations.ray_cluster import Placement
from tiercnn.readers import ReadOptions
from tiercnn.storage.overwriting import Guard
from tiercnn.writers.record_files import check_suffix

Level = Literal["document", "sentence"]


@reads_data
@has_placement
def embed(
    *,
    model: ModelPath,
    data: Annotated[str, typer.Argument(metavar="DATA", help="Texts; - is standard input.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="A .npy or .parquet file.")
    ],
    level: Annotated[Level, typer.Option(help="One vector for each of these.")] = "document",
    keep: Keep = None,
    normalize: Annotated[bool, typer.Option("--normalize", help="Scale to length 1.")] = False,
    overwrite: Overwrite = False,
    place: Placement,
    reading: ReadOptions,
) -> None:
    """Write a vector for each text, or for each sentence."""
    check_suffix(output, (".npy", ".parquet"))
    guard, is_table = Guard(overwrite), output.suffix.lower() == ".parquet"
    if place.ray is None:
        check_output(output, [model, data], guard if is_table else None)

    from tiercnn.storage.model_file import read_model
    from tiercnn.writers.results import Vectors

    stored, by_sentence = read_model(model), level == "sentence"
    tier = stored.architecture.bottom if by_sentence else stored.architecture.top
    dimensions = tier.shape.features
    origin = {"name": model.name, "checksum": stored.checksum()}
    vectors = Vectors(dimensions, by_sentence, keep or [], normalize, origin)
    count = write_results(vectors, stored, [data], reading, output, place, guard).total
    announce(f"Wrote {counted(count, 'vector')} of {dimensions} dimensions to {output}.")
