"""`tiercnn serve`."""

from typing import Annotated

import typer

from tiercnn.cli.options import ModelPath, Threads


def serve(
    model: ModelPath,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="Where to listen.")] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, help="0 takes any free one.")
    ] = 8000,
    threads: Threads = None,
) -> None:
    """Answer over HTTP, with a page to try a text."""
    from tiercnn.integrations import server
    from tiercnn.storage.model_file import read_model

    server.serve(read_model(model), host, port, threads)
