"""`tiercnn export`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from tiercnn.cli.options import ModelPath, check_output
from tiercnn.errors import announce
from tiercnn.storage.output_file import replacing

Format = Literal["onnx", "int8"]


def export(
    model: ModelPath,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="OUT", help="The file to write.")
    ],
    format: Annotated[Format, typer.Option(help="For onnxruntime, or a smaller model file.")],
) -> None:
    """Write a model as an ONNX graph, or at a third of its size."""
    check_output(output, [model])

    from tiercnn.storage.model_file import read_model

    stored = read_model(model)
    if format == "int8":
        from tiercnn.inference.int8 import with_int8_vectors

        with_int8_vectors(stored).save(output)
    else:
        from tiercnn.integrations.onnx_graph import onnx_bytes

        with replacing(output) as file:
            file.write(onnx_bytes(stored))
    announce(f"Wrote {output} ({output.stat().st_size / 1e6:.1f} MB).")
