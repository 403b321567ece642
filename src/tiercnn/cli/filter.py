"""`tiercnn filter`."""

import math
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from tiercnn.cli.options import (
    MinFamiliarity,
    ModelPath,
    Overwrite,
    check_familiarity,
    has_placement,
    label_columns,
    reads_data,
)
from tiercnn.errors import TiercnnError, counted, listing
from tiercnn.integrations.ray_cluster import Placement
from tiercnn.readers import ReadOptions
from tiercnn.reports.notices import notify, progress_bar
from tiercnn.storage.overwriting import Guard


@reads_data
@has_placement
def filter(
    *,
    model: ModelPath,
    data: Annotated[list[str], typer.Argument(metavar="DATA", help="Files, folders or patterns.")],
    output: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="OUT", help="A folder; or a file, for one input."),
    ],
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="LABEL", help="Keep records that get this label. Repeatable."),
    ] = None,
    min_probability: Annotated[
        float | None,
        typer.Option(metavar="P", min=0, max=1, help="Instead, those where it reaches P."),
    ] = None,
    min_score: Annotated[
        float | None, typer.Option(metavar="S", help="Keep records that score at least S.")
    ] = None,
    min_familiarity: MinFamiliarity = None,
    resume: Annotated[bool, typer.Option("--resume", help="Skip the finished files.")] = False,
    overwrite: Overwrite = False,
    place: Placement,
    reading: ReadOptions,
) -> None:
    """Keep the records whose label or score passes, in the format that they came in."""
    from tiercnn.filtering.job import Sift, run_job
    from tiercnn.filtering.plan import plan
    from tiercnn.filtering.processes import sift_here
    from tiercnn.filtering.rule import Rule
    from tiercnn.integrations.ray_filter import sift_on_cluster
    from tiercnn.ops.threads import thread_count
    from tiercnn.reports.terminal import print_filter_summary
    from tiercnn.storage.model_file import read_model

    stored = read_model(model)
    check_familiarity(stored, min_familiarity)
    value = "--min-probability" if only else "--min-score"
    if min_familiarity is not None and not only and min_probability is min_score is None:
        value = "--min-familiarity"
    elif not stored.task.has_labels:
        if only or min_probability is not None or min_score is None:
            raise TiercnnError("This model gives scores. Say which to keep with --min-score alone.")
    elif not only or min_score is not None:
        raise TiercnnError(
            "This model gives labels and no score. Say which to keep with --only: it has "
            f"{listing(stored.manifest.labels)}."
        )
    least = min_probability if only else min_score
    if least is not None and not math.isfinite(least):
        raise TiercnnError(f"The threshold must be a finite number, not {least}.")
    rule = Rule(tuple(sorted(label_columns(stored, only or []))), least, min_familiarity)
    planned = plan(data, output, model)

    sift: Sift = partial(sift_here, model, stored, rule, reading, thread_count(place.threads))
    if place.ray is not None:
        sift = partial(sift_on_cluster, stored, rule, reading, place)
    try:
        with progress_bar("Filtering") as progress:
            summary = run_job(
                stored, rule, reading, planned, resume, Guard(overwrite), sift, progress
            )
    except (KeyboardInterrupt, SystemExit):
        if planned.folder:
            notify("Stopped. To skip the finished files, repeat the command with --resume.")
        raise
    if summary.finished and not summary.is_withheld:
        print_filter_summary(summary.tally, summary.finished, output, value, rule.step(stored))
    if summary.failed:
        names = listing(sorted(shard.source.name for shard in summary.failed))
        kept = f"{output} stays as it was until all are done. " * summary.is_withheld
        raise TiercnnError(
            f"{counted(len(summary.failed), 'file')} failed, and gave no output: {names}. {kept}"
            "Mend that, and repeat the command with --resume."
        )
