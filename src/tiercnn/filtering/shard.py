"""Filtering one file. This is all that a worker does, here or on a cluster."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tiercnn.errors import TiercnnError, quietly
from tiercnn.filtering.copying import Verdicts, copy_kept
from tiercnn.filtering.rule import Rule, Tally
from tiercnn.inference.model import Model, stored_of
from tiercnn.readers import Layout, ReadOptions, RecordStream, full_batches, open_records
from tiercnn.readers.sources.streams import PACKED_SUFFIXES, plain_suffix

_FORMAT_OF = {".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl", ".parquet": "parquet"}


class Shard(NamedTuple):
    name: str  # of its output, within the folder
    source: Path
    target: Path


@dataclass
class Outcome:
    shard: Shard
    tally: Tally = field(default_factory=Tally)
    text_columns: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    fault: str | None = None  # why it has no output


def sift(rule: Rule, reading: ReadOptions, model: Model, shard: Shard) -> Outcome:
    outcome, name, layout = Outcome(shard), str(shard.source), Layout.of(stored_of(model).manifest)
    with quietly(on_warning=outcome.warnings.append, spell=str):  # the job spells them
        try:
            with open_records(name, reading, layout, keeps_bytes=True) as stream:
                _check_is_as_named(shard.source, stream, reading)
                verdicts = _verdicts(rule, model, stream, outcome.tally)
                copy_kept(shard.source, stream.table, verdicts, shard.target)
            outcome.text_columns = stream.text_columns if outcome.tally.read else []
        except TiercnnError as error:
            outcome.fault = str(error) if name in str(error) else f"{name}: {error}"
    return outcome


def _check_is_as_named(path: Path, stream: RecordStream, reading: ReadOptions) -> None:
    """A shard with a ruined start would else pass for plain text, and a lost one for empty."""
    if path.suffix.lower() in (*PACKED_SUFFIXES, ".parquet") and not path.stat().st_size:
        raise TiercnnError(f"{path} is cut off: it has no bytes. Copy it again.")
    expected, found = _FORMAT_OF.get(plain_suffix(path.name)), stream.table.layout.format
    is_odd = expected and found not in (expected, "json") and not reading.format
    if is_odd and any(record.text.strip() for record in stream):
        raise TiercnnError(
            f"{path} is not {expected}, or is damaged. Copy it again, or set --format."
        )


def _verdicts(rule: Rule, model: Model, stream: RecordStream, tally: Tally) -> Verdicts:
    step = rule.step(stored_of(model))
    for batch in full_batches(stream):
        rows = [row for row, x in enumerate(batch) if x.text and not x.text.isspace()]
        kept = np.zeros(len(batch), bool)
        kept[rows], values = rule.judge(model, [batch[row].text for row in rows])
        bins = Counter(map(int, np.floor(values / step).tolist()))
        tally.add(Tally(len(batch), int(kept.sum()), len(batch) - len(rows), bins))
        yield from zip((record.number for record in batch), kept.tolist(), strict=True)
