"""A whole job: skip what is finished, have the rest sifted, and keep the account."""

import json
import os
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, field

from tiercnn.errors import announce, counted, listing, progress_bar, warn
from tiercnn.filtering.destination import held_destination
from tiercnn.filtering.plan import Plan
from tiercnn.filtering.rule import Rule, Tally
from tiercnn.filtering.shard import Outcome, Shard
from tiercnn.readers import ReadOptions
from tiercnn.storage.model_file import StoredModel
from tiercnn.storage.output_file import check_writable
from tiercnn.storage.overwriting import Guard

Sift = Callable[[Sequence[Shard]], Generator[Outcome, None, None]]


@dataclass
class Summary:
    tally: Tally = field(default_factory=Tally)  # of the finished shards, an earlier run's too
    finished: int = 0
    failed: list[Shard] = field(default_factory=list)
    is_withheld: bool = False  # after a failure, the output still holds an earlier job's shards


def run_job(
    stored: StoredModel,
    rule: Rule,
    reading: ReadOptions,
    planned: Plan,
    resume: bool,
    guard: Guard,
    sift: Sift,
) -> Summary:
    (shards, root, folder), flags = planned, asdict(reading)
    del flags["ignored_labels"]  # `filter` has no such flag, and older journals lack it
    job: dict[str, object] = {
        "model": stored.checksum(),
        "rule": rule.to_json() | {"reading": flags},
    }
    if folder:
        job["input folder"] = os.path.relpath(root, folder)  # which the names are relative to
    else:
        check_writable(shards[0].target)
    with held_destination(planned, json.loads(json.dumps(job)), guard) as destination:
        if finished := destination.begin(resume):
            announce(f"Skipping {counted(len(finished), 'finished file')}.")
        summary, columns = Summary(finished=len(finished)), list[list[str]]()
        for tally in finished.values():
            summary.tally.add(tally)
        waiting = [destination.to_write(shard) for shard in shards if shard.name not in finished]
        with closing(sift(waiting)) as outcomes, progress_bar("Filtering") as progress:
            for outcome in outcomes if waiting else ():
                if outcome.fault:
                    warn(outcome.fault)
                    summary.failed.append(outcome.shard)
                else:
                    destination.add(outcome.shard, outcome.tally)
                    summary.tally.add(outcome.tally)
                    summary.finished += 1
                    _report(outcome, columns)
                progress(summary.finished + len(summary.failed), len(shards))
        if summary.failed:
            summary.is_withheld = destination.all_wait
        else:
            destination.finish()
    return summary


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
