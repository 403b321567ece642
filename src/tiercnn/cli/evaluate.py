"""`tiercnn evaluate`."""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

from tiercnn.cli.options import AsJson, Labelled, ModelPath, Threads, check_output, reads_data
from tiercnn.errors import announce
from tiercnn.readers import Layout, ReadOptions, read_labelled


@reads_data
def evaluate(
    *,
    model: ModelPath,
    data: Labelled,
    as_json: AsJson = False,
    page: Annotated[
        Path | None, typer.Option("--report", metavar="FILE.html", help="Write a page to share.")
    ] = None,
    threads: Threads = None,
    reading: ReadOptions,
) -> None:
    """Score a model on labelled texts."""
    if page:
        check_output(page, [model, *data])

    from tiercnn.inference.model import Model, evaluate
    from tiercnn.reports.terminal import print_evaluation, print_json
    from tiercnn.storage.model_file import read_model
    from tiercnn.text.corpus import TextSpool

    stored = read_model(model)
    layout, loaded = Layout.of(stored.manifest), Model(stored, threads)
    # The texts wait on disk, so a fault in the last row is found before any is predicted.
    with tempfile.TemporaryFile() as file:
        texts = TextSpool(file)
        found = read_labelled(data, reading, layout, texts, scores=not stored.task.has_labels)
        scored = evaluate(loaded, texts, found.spelled_as(loaded.labels))
        if page:
            from tiercnn.reports.evaluation_page import write_report

            # Names alone: the page is for sharing, and paths tell of the machine.
            files = ", ".join(Path(name).name for name in data)
            sources = {"model": model.name, "data": files, "checksum": stored.checksum()}
            write_report(page, loaded, stored, texts, scored, sources)
            announce(f"Wrote {page}.")
    if as_json:
        print_json(scored.report)
    else:
        print_evaluation(scored.report, stored.task)
