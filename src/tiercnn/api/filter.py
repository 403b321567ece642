"""Keeping the records of a corpus whose label or score passes."""

import math
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Unpack

from tiercnn.api.models import AnyModel, opened, with_thresholds
from tiercnn.api.options import (
    ByLabel,
    Reading,
    Result,
    Source,
    by_label,
    file_names,
    files_in,
    read_options,
)
from tiercnn.errors import TiercnnError, announce, check_share, counted, listing, progress_bar, warn
from tiercnn.filtering.destination import held_destination
from tiercnn.filtering.journal import job_of
from tiercnn.filtering.plan import plan
from tiercnn.filtering.processes import in_processes
from tiercnn.filtering.rule import Rule, Tally
from tiercnn.filtering.shard import Outcome, sift
from tiercnn.inference.familiarity import check_has_familiarity
from tiercnn.inference.model import Model, label_columns, stored_of
from tiercnn.integrations.ray_cluster import Placement
from tiercnn.integrations.ray_files import on_cluster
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
    threshold: ByLabel = (),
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
        threshold: As for a model's `classify`. Its labels are the default of `only`.
        min_score: Keep the records that a regression model scores at least so high.
        min_familiarity: Keep only records that are at least so familiar.
        resume: Skip the files that an earlier run finished.
        overwrite: Replace files that show someone's work, and delete another rule's.
        threads, ray, workers, reading: As for `predict`.
    """
    options, place = read_options(**reading), Placement(threads, ray, workers)
    loaded = with_thresholds(opened(model), threshold)
    if threshold and min_probability is not None:
        raise TiercnnError("Give either --threshold or --min-probability.")
    if threshold and not isinstance(only, Label) and not only:
        only = list(by_label("--threshold", threshold))
    option, rule = _rule(loaded, only, min_probability, min_score, min_familiarity)
    stored, planned = stored_of(loaded), plan(file_names(inputs), Path(output), files_in(model))
    work, tally, failed, columns = partial(sift, rule, options), Tally(), [], list[list[str]]()
    with held_destination(planned, job_of(stored, rule, options), Guard(overwrite)) as destination:
        if finished := destination.begin(resume):
            announce(f"Skipping {counted(len(finished), 'finished file')}.")
        waiting = [destination.to_write(x) for x in planned.shards if x.name not in finished]
        if ray is None:
            outcomes = in_processes(work, stored, waiting, thread_count(threads))
        else:
            outcomes = on_cluster(work, stored, waiting, place)
        with closing(outcomes), progress_bar("Filtering") as progress:
            for outcome in outcomes if waiting else ():
                if outcome.fault:
                    warn(outcome.fault)
                    failed.append(outcome.shard.source.name)
                else:
                    destination.add(outcome.shard, outcome.tally)
                    finished[outcome.shard.name] = outcome.tally
                    _report(outcome, columns)
                progress(len(finished) + len(failed), len(planned.shards))
        if not failed:
            destination.finish()
    for each in finished.values():
        tally.add(each)
    thresholds = tally.thresholds(rule.step(stored))
    done = Filtered(len(finished), tally.read, tally.kept, tally.without_text, option, thresholds)
    if not failed:
        return done
    kept = f"{output} stays as it was until all are done. " * destination.all_wait
    error = PartlyFilteredError(
        f"{counted(len(failed), 'file')} failed, and gave no output: {listing(sorted(failed))}. "
        f"{kept}Fix that, and repeat the command with --resume."
    )
    error.filtered = done if finished and not destination.all_wait else None
    raise error


def _rule(
    model: Model, only: Any, probability: float | None, score: float | None, familiar: float | None
) -> tuple[str, Rule]:
    """The option that sets the threshold, and the rule."""
    check_share("--min-familiarity", familiar)
    if familiar is not None:
        check_has_familiarity(stored_of(model))
    is_by_label = isinstance(only, Label) or bool(only)
    option, least = ("min_probability", probability) if is_by_label else ("min_score", score)
    if familiar is not None and not is_by_label and probability is score is None:
        option = "min_familiarity"
    elif not model.labels:
        if is_by_label or probability is not None or score is None:
            raise TiercnnError("This model gives scores. Say which to keep with --min-score alone.")
    elif not is_by_label or score is not None:
        raise TiercnnError(
            "This model gives labels and no score. Say which to keep with --only: it has "
            f"{listing(model.labels)}."
        )
    if least is not None and not math.isfinite(least):
        raise TiercnnError(f"The threshold must be a finite number, not {least}.")
    check_share("--min-probability", probability)
    return option, Rule(tuple(sorted(label_columns(model, only))), least, familiar)


def _report(outcome: Outcome, seen: list[list[str]]) -> None:
    for message in outcome.warnings:
        warn(message)
    if (columns := outcome.text_columns) and columns not in seen:
        said = f"{outcome.shard.name}: text from {listing(columns)}"
        if seen:
            warn(f"{said}, unlike in the files before. If that is wrong, set --text.")
        else:
            announce(said)
        seen.append(columns)
