"""Keeping the records of a corpus whose label or score passes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Unpack

from tiercnn.api.options import (
    AnyModel,
    Reading,
    Result,
    Source,
    check_share,
    file_names,
    files_in,
    label_columns,
    opened,
    read_options,
)
from tiercnn.errors import TiercnnError, announce, counted, listing
from tiercnn.filtering.job import Sift, run_job
from tiercnn.filtering.plan import plan
from tiercnn.filtering.processes import sift_here
from tiercnn.filtering.rule import Rule
from tiercnn.inference.familiarity import check_has_familiarity
from tiercnn.inference.model import stored_of
from tiercnn.integrations.ray_cluster import Placement
from tiercnn.integrations.ray_filter import sift_on_cluster
from tiercnn.ops.threads import thread_count
from tiercnn.readers.sources.shards import Location
from tiercnn.storage.overwriting import Guard
from tiercnn.tasks.targets import Label


@dataclass(frozen=True)
class Filtered(Result):
    files: int
    read: int
    kept: int
    without_text: int
    option: str  # min_probability, min_score or min_familiarity
    thresholds: dict[float, int]  # some values of that option, and the records that each would keep


class PartlyFilteredError(TiercnnError):
    """Some files failed."""

    filtered: Filtered | None = None  # the tally of the others, if they are in the output


def filter_corpus(
    model: AnyModel,
    inputs: Source,
    output: Location,
    *,
    only: Sequence[Label] = (),
    min_probability: float | None = None,
    min_score: float | None = None,
    min_familiarity: float | None = None,
    resume: bool = False,
    overwrite: bool = False,
    threads: int | None = None,
    ray: str | None = None,
    workers: int | None = None,
    **reading: Unpack[Reading],
) -> Filtered:
    """Copy the records of the files `inputs` that pass `model`, and return the tally.

    Args:
        output: A folder; or a file, for one input.
        only: Keep the records that get one of these labels.
        min_probability: Instead, those in which one of them reaches this.
        min_score: Keep the records that a regression model scores at least so high.
        min_familiarity: Keep only records that are at least so familiar.
        resume: Skip the files that an earlier run finished.
        overwrite: Replace files that show someone's work, and delete another rule's.
        threads, ray, workers, reading: As for `predict`.
    """
    options, place = read_options(**reading), Placement(threads, ray, workers)
    stored, is_by_label = stored_of(loaded := opened(model)), isinstance(only, Label) or bool(only)
    check_share("--min-familiarity", min_familiarity)
    if min_familiarity is not None:
        check_has_familiarity(stored)
    option, least = (
        ("min_probability", min_probability) if is_by_label else ("min_score", min_score)
    )
    if min_familiarity is not None and not is_by_label and min_probability is min_score is None:
        option = "min_familiarity"
    elif not stored.task.has_labels:
        if is_by_label or min_probability is not None or min_score is None:
            raise TiercnnError("This model gives scores. Say which to keep with --min-score alone.")
    elif not is_by_label or min_score is not None:
        raise TiercnnError(
            "This model gives labels and no score. Say which to keep with --only: it has "
            f"{listing(stored.manifest.labels)}."
        )
    if least is not None and not math.isfinite(least):
        raise TiercnnError(f"The threshold must be a finite number, not {least}.")
    check_share("--min-probability", min_probability)
    rule = Rule(tuple(sorted(label_columns(loaded, only))), least, min_familiarity)
    planned = plan(file_names(inputs), Path(output), files_in(model))

    sift: Sift = partial(sift_here, stored, rule, options, thread_count(threads))
    if ray is not None:
        sift = partial(sift_on_cluster, stored, rule, options, place)
    try:
        summary = run_job(stored, rule, options, planned, resume, Guard(overwrite), sift)
    except (KeyboardInterrupt, SystemExit):
        if planned.folder:
            announce("Stopped. To skip the finished files, repeat the command with --resume.")
        raise
    tally, thresholds = summary.tally, summary.tally.thresholds(rule.step(stored))
    done = Filtered(
        summary.finished, tally.read, tally.kept, tally.without_text, option, thresholds
    )
    if not summary.failed:
        return done
    names = listing(sorted(shard.source.name for shard in summary.failed))
    kept = f"{output} stays as it was until all are done. " * summary.is_withheld
    error = PartlyFilteredError(
        f"{counted(len(summary.failed), 'file')} failed, and gave no output: {names}. {kept}"
        "Mend that, and repeat the command with --resume."
    )
    error.filtered = done if summary.finished and not summary.is_withheld else None
    raise error
