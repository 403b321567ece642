"""`tiercnn explain`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from tiercnn.cli.options import AsJson, ModelPath, check_output
from tiercnn.errors import TiercnnError, announce
from tiercnn.readers.labels.spellings import respeller


def explain(
    model: ModelPath,
    text: Annotated[str, typer.Argument(metavar="TEXT", help="One text; - is standard input.")],
    label: Annotated[
        str | None, typer.Option(metavar="NAME", help="The label (default: the likeliest).")
    ] = None,
    as_json: AsJson = False,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a page too.")] = None,
) -> None:
    """Show how much each sentence and word adds to a label's score."""
    if html:
        check_output(html, [model])
    if text == "-":
        try:
            text = sys.stdin.buffer.read().decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise TiercnnError("Standard input is not UTF-8. Convert it first.") from error

    from tiercnn.inference.model import load
    from tiercnn.reports.highlights import print_explanation
    from tiercnn.reports.terminal import print_json

    loaded = load(model)
    explanation = loaded.explain(text, label and respeller(loaded.labels, {})(label))
    if html:
        from tiercnn.reports.pages import write_page

        write_page(html, "explanation.html", text=text, explanation=explanation)
        announce(f"Wrote {html}.")
    if as_json:
        print_json(explanation)
    else:
        print_explanation(text, explanation)
