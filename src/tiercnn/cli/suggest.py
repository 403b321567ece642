"""`tiercnn suggest`."""

from typing import Annotated

import typer

from tiercnn.cli.options import (
    ModelPath,
    Overwrite,
    RecordOutput,
    Threads,
    check_output,
    reads_data,
)
from tiercnn.errors import TiercnnError, announce, counted, listing, warn
from tiercnn.readers import Layout, ReadOptions, open_records
from tiercnn.reports.notices import progress_bar
from tiercnn.storage.overwriting import Guard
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
    overwrite: Overwrite = False,
    threads: Threads = None,
    reading: ReadOptions,
) -> None:
    """Choose the unlabelled texts that are most worth labelling."""
    check_suffix(output, SUFFIXES)
    check_output(output, [model, *data, *(exclude or ())], guard := Guard(overwrite))

    from tiercnn.inference.model import Model
    from tiercnn.storage.model_file import read_model
    from tiercnn.text.inputs import text_key
    from tiercnn.training.workflows.suggestion import MOST_SUGGESTIONS, Candidates
    from tiercnn.writers.suggestions import write_suggestions

    if count > MOST_SUGGESTIONS:
        raise TiercnnError(f"-n can be at most {MOST_SUGGESTIONS:,}. Label in several rounds.")
    stored = read_model(model)
    layout, candidates = Layout.of(stored.manifest), Candidates(Model(stored, threads), count)
    with open_records(data, reading, layout, marks_labelled=True) as pool:
        known = layout if layout.text_columns else Layout(tuple(pool.text_columns))
        for name in exclude or ():  # which may have another format than DATA
            options = ReadOptions(encoding=reading.encoding)
            with open_records(name, options, known, marks_labelled=True) as done:
                candidates.labelled |= {
                    text_key(x.text) for x in done if x.is_labelled is not False
                }
        with progress_bar("Reading"):
            candidates.add(pool)
    with progress_bar("Choosing") as progress:
        chosen = candidates.chosen(progress)
    if not chosen:
        raise TiercnnError(
            f"Of {counted(candidates.read, 'row')}, each is labelled, excluded or blank. "
            "Give texts that have no label yet."
        )
    if len(chosen) < count:
        warn(f"There are only {counted(len(chosen), 'different text')} without a label.")
    empty = write_suggestions(output, pool, chosen, layout, guard)
    announce(
        f"Wrote {len(chosen):,} of {counted(candidates.read, 'row')} to {output}. Fill in "
        f"{listing(empty)}, and give the file to `tiercnn train` beside your others."
    )
