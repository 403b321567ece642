"""`tiercnn explain`."""

import io
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tiercnn.cli.options import Keep, ModelPath, check_output, reads_texts
from tiercnn.errors import TiercnnError, announce
from tiercnn.readers import Layout, ReadOptions, open_records
from tiercnn.readers.labels.spellings import respeller
from tiercnn.writers.record_files import check_kept, json_line

if TYPE_CHECKING:
    from tiercnn.inference.model import Model

_KEYS = "row", "label", "probability", "score", "bias", "sentences", "words"
_MOST_ON_A_PAGE = 1000
_MOST_CHARACTERS = 1_000_000  # the record has an entry for each word


@reads_texts
def explain(
    *,
    model: ModelPath,
    words: Annotated[
        str | None, typer.Argument(metavar="TEXT", help="One text; - is standard input.")
    ] = None,
    data: Annotated[
        list[str] | None,
        typer.Option("--data", metavar="DATA", help="Explain each text of a file. Repeatable."),
    ] = None,
    keep: Keep = None,
    explained: Annotated[
        str | None,
        typer.Option("--label", metavar="NAME", help="The label (default: the likeliest)."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON: an object a text.")] = False,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a page too.")] = None,
    reading: ReadOptions,
) -> None:
    """Show how much each sentence and word adds to a label's score."""
    if (words is None) == (not data):
        raise TiercnnError("Give either one TEXT or --data FILE.")
    if keep and not data:
        raise TiercnnError("--keep copies a column of --data. Give that too, or leave it out.")
    if words and Path(words).suffix and os.path.isfile(words):  # noqa: PTH113 (any length)
        raise TiercnnError(f"{words} is a file. To explain its texts, give it as --data {words}.")
    if html:
        check_output(html, [model, *(data or ())])

    from tiercnn.inference.model import Model
    from tiercnn.reports.highlights import print_explanation
    from tiercnn.reports.terminal import place_line, print_json
    from tiercnn.storage.model_file import read_model

    loaded = Model(stored := read_model(model))
    label = explained and respeller(loaded.labels, {})(explained)
    on_page: list[dict[str, Any]] = []
    if data:
        each = _explained_rows(loaded, label, data, reading, Layout.of(stored.manifest), keep or [])
        characters = 0
        for place, text, explanation in each:
            characters += len(text)
            if html and (len(on_page) == _MOST_ON_A_PAGE or characters > _MOST_CHARACTERS):
                raise TiercnnError(
                    f"--html takes {_MOST_ON_A_PAGE:,} texts and {_MOST_CHARACTERS:,} characters "
                    "at most. Give fewer."
                )
            on_page += [{"place": place, "text": text, "explanation": explanation}] * bool(html)
            if as_json or not sys.stdout.isatty():
                print(json_line(place | explanation))
            else:
                print(f"\n{place_line(place)}")
                print_explanation(text, explanation)
    else:
        text = _standard_input() if words == "-" else words or ""
        explanation = loaded.explain(_within_limit(text), label)
        on_page.append({"place": {}, "text": text, "explanation": explanation})
    if html:
        from tiercnn.reports.pages import write_page

        write_page(html, "explanation.html", texts=on_page)
        announce(f"Wrote {html}.")
    if not data:
        print_json(explanation) if as_json else print_explanation(text, explanation)


def _explained_rows(
    model: "Model",
    label: Any,
    data: list[str],
    reading: ReadOptions,
    layout: Layout,
    keep: list[str],
) -> Iterator[tuple[dict[str, Any], str, dict[str, Any]]]:
    with open_records(data, reading, layout) as stream:
        check_kept(kept := stream.kept(keep), _KEYS)
        for row, record in enumerate(stream, 1):
            place = {"row": row} | {name: record.cells.get(name) for name in kept}
            try:
                explanation = model.explain(_within_limit(record.text), label)
            except TiercnnError as error:
                raise TiercnnError(f"Row {row:,}: {error}") from None
            yield place, record.text, explanation


def _within_limit(text: str) -> str:
    if len(text) > _MOST_CHARACTERS:
        raise TiercnnError(f"At most {_MOST_CHARACTERS:,} characters are explained. Give a part.")
    return text


def _standard_input() -> str:
    """No more than shows that it is over the limit."""
    stream = io.TextIOWrapper(sys.stdin.buffer, "utf-8-sig", newline="")
    try:
        return stream.read(_MOST_CHARACTERS + 1)
    except UnicodeDecodeError as error:
        raise TiercnnError("Standard input is not UTF-8. Convert it first.") from error
    finally:
        stream.detach()
