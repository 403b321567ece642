"""Explaining many texts, and writing a page of them."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Unpack

from tiercnn.api.models import AnyModel, opened
from tiercnn.api.options import Data, TextReading, checked_output, files_in, read_options
from tiercnn.errors import TiercnnError, announce
from tiercnn.inference.explanation import Explanation
from tiercnn.inference.model import stored_of
from tiercnn.readers import Layout, ReadOptions, open_records
from tiercnn.readers.labels.spellings import respeller
from tiercnn.readers.sources.shards import Location
from tiercnn.tasks.targets import Label
from tiercnn.text.inputs import as_texts
from tiercnn.writers.record_files import check_kept

MOST_CHARACTERS = 1_000_000  # the record has an entry for each word
_KEYS = "row", "label", "probability", "score", "bias", "sentences", "words"
_MOST_ON_A_PAGE = 1000


def explain(
    model: AnyModel,
    texts: Data,
    label: Label | None = None,
    *,
    html: Location | None = None,
    keep: Sequence[str] = (),
    on_each: Callable[[Explanation], object] | None = None,
    **reading: Unpack[TextReading],
) -> list[Explanation]:
    """Return what `model` says of each of the `texts`, a list or files, with each word's share.

    Args:
        label: The label to explain, in place of each text's likeliest.
        html: A page to write them to.
        keep: Columns of the files to copy into each explanation's `place`.
        on_each: A function that gets each as it is done. The list is then empty.
        reading: How the files are read.
    """
    options, page = read_options(**reading), checked_output(html, [model, texts]) if html else None
    model, found, characters = opened(model), list[Explanation](), 0
    label = None if label is None else respeller(model.labels, {})(str(label))
    for place, text in _placed(texts, options, Layout.of(stored_of(model).manifest), keep):
        try:
            if len(text) > MOST_CHARACTERS:
                raise TiercnnError(
                    f"At most {MOST_CHARACTERS:,} characters are explained. Give a part."
                )
            explanation = model.explain(text, label)
        except TiercnnError as error:
            raise TiercnnError(f"Row {place['row']:,}: {error}") if place else error from None
        explanation.place, characters = place, characters + len(text)
        if page and (len(found) == _MOST_ON_A_PAGE or characters > MOST_CHARACTERS):
            raise TiercnnError(
                f"--html takes {_MOST_ON_A_PAGE:,} texts and {MOST_CHARACTERS:,} characters at "
                "most. Give fewer."
            )
        found += [explanation] if page or not on_each else []
        if on_each:
            on_each(explanation)
    if page:
        from tiercnn.reports.pages import write_page

        write_page(page, "explanation.html", texts=found)
        announce(f"Wrote {page}.")
    return [] if on_each else found


def _placed(
    texts: Data, options: ReadOptions, layout: Layout, keep: Sequence[str]
) -> Iterator[tuple[dict[str, Any], str]]:
    if not (files := files_in(texts)):
        yield from (({}, text or "") for text in as_texts(texts))
        return
    with open_records(files, options, layout) as stream:
        check_kept(kept := stream.kept(keep), _KEYS)
        for row, record in enumerate(stream, 1):
            yield {"row": row} | {name: record.cells.get(name) for name in kept}, record.text
