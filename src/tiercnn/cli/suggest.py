"""`tiercnn suggest`."""

import warnings
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from tiercnn.cli.options import ModelPath, RecordOutput, Threads, check_output, reads_data
from tiercnn.errors import TiercnnError, announce, announcements_off, counted, listing, warn
from tiercnn.readers import Layout, ReadOptions, open_records
from tiercnn.writers.record_files import SUFFIXES, check_suffix


@reads_data
def suggest(
    *,
    model: ModelPath,
    data: Annotated[list[str], typer.Argument(metavar="DATA", help="Files, folders or patterns.")],
    count: Annotated[int, typer.Option("-n", metavar="N", min=1, help="How many to choose.")] = 100,
    output: RecordOutput,
    exclude: Annotated[
        list[str] | None,
        typer.Option(metavar="LABELLED", help="Leave out its labelled texts. Repeatable."),
    ] = None,
    threads: Threads = None,
    reading: ReadOptions,
) -> None:
    """Choose the unlabelled texts that are most worth labelling."""
    check_suffix(output, SUFFIXES)
    check_output(output, [model, *data, *(exclude or ())])

    from tiercnn.inference.model import Model
    from tiercnn.storage.model_file import read_model
    from tiercnn.text.inputs import text_key
    from tiercnn.training.workflows.suggestion import MOST_SUGGESTIONS, Candidates
    from tiercnn.writers.suggestions import write_suggestions

    if count > MOST_SUGGESTIONS:
        raise TiercnnError(f"-n can be at most {MOST_SUGGESTIONS:,}. Label in several rounds.")
    stored = read_model(model)
    layout, candidates = Layout.of(stored.manifest), Candidates(Model(stored, threads), count)
    _check_holds_no_labels(output, layout)
    with open_records(data, reading, layout, marks_labelled=True) as pool:
        known = layout if layout.text_columns else Layout(tuple(pool.text_columns))
        for name in exclude or ():  # which may have another format than DATA
            options = ReadOptions(encoding=reading.encoding)
            with open_records(name, options, known, marks_labelled=True) as done:
                candidates.labelled |= {
                    text_key(x.text) for x in done if x.is_labelled is not False
                }
        candidates.add(pool)
    if not (chosen := candidates.chosen()):
        raise TiercnnError(
            f"Of {counted(candidates.read, 'row')}, each is labelled, excluded or blank. "
            "Give texts that have no label yet."
        )
    if len(chosen) < count:
        warn(f"There are only {counted(len(chosen), 'different text')} without a label.")
    empty = write_suggestions(output, pool, chosen, layout.label_columns)
    announce(
        f"Wrote {len(chosen):,} of {counted(candidates.read, 'row')} to {output}. Fill in "
        f"{listing(empty)}, and give the file to `tiercnn train` beside your others."
    )


def _check_holds_no_labels(output: Path, layout: Layout) -> None:
    """The same command is run each round, and the last round's file is a person's work."""
    has_labels = False
    if output.is_file():
        with (
            suppress(TiercnnError),
            announcements_off(),
            warnings.catch_warnings(action="ignore"),
            open_records(output, remembered=layout, marks_labelled=True) as earlier,
        ):
            has_labels = any(record.is_labelled for record in earlier)
    if has_labels:
        raise TiercnnError(f"{output} has labels in it. Keep it, and choose another name for -o.")
