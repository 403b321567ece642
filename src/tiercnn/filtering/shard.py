"""Filtering one file. This is all that a worker does, here or on a cluster."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tiercnn.errors import TiercnnError, quietly
from tiercnn.filtering.copying import copy_kept
from tiercnn.filtering.rule import Rule, Tally
from tiercnn.inference.model import Model
from tiercnn.readers import Layout, ReadOptions, RecordStream, full_batches, open_records
from tiercnn.readers.sources.streams import PACKED_SUFFIXES, plain_suffix
from tiercnn.storage.model_file import StoredModel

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


class Sieve:
    def __init__(self, stored: StoredModel, rule: Rule, reading: ReadOptions, threads: int) -> None:
        self._stored, self._rule, self._reading = stored, rule, reading
        self._model, self._layout = Model(stored, threads), Layout.of(stored.manifest)

    def sift(self, shard: Shard) -> Outcome:
        outcome, name = Outcome(shard), str(shard.source)
        with quietly(on_warning=outcome.warnings.append, spell=str):  # the job spells them
            try:
                with open_records(name, self._reading, self._layout, for_copying=True) as stream:
                    self._check_is_as_named(shard.source, stream)
                    verdicts = self._verdicts(stream, outcome.tally)
                    copy_kept(shard.source, stream.table, verdicts, shard.target)
                outcome.text_columns = stream.text_columns if outcome.tally.read else []
            except TiercnnError as error:
                outcome.fault = str(error) if name in str(error) else f"{name}: {error}"
        return outcome

    def _check_is_as_named(self, path: Path, stream: RecordStream) -> None:
        """A shard with a ruined start would else pass for plain text, and a lost one for empty."""
        if path.suffix.lower() in (*PACKED_SUFFIXES, ".parquet") and not path.stat().st_size:
            raise TiercnnError(f"{path} is cut off: it has no bytes. Copy it again.")
        expected, found = _FORMAT_OF.get(plain_suffix(path.name)), stream.table.format
        is_odd = expected and found not in (expected, "json") and not self._reading.format
        if is_odd and any(record.text.strip() for record in stream):
            raise TiercnnError(
                f"{path} is not {expected}, or is damaged. Copy it again, or set --format."
            )

    def _verdicts(self, stream: RecordStream, tally: Tally) -> Iterator[tuple[int, bool]]:
        step = self._rule.step(self._stored)
        for batch in full_batches(stream):
            rows = [row for row, x in enumerate(batch) if x.text and not x.text.isspace()]
            kept, texts = np.zeros(len(batch), bool), [batch[row].text for row in rows]
            kept[rows], values = self._rule.judge(self._model, self._stored, texts)
            bins = Counter(map(int, np.floor(values / step).tolist()))
            tally.add(Tally(len(batch), int(kept.sum()), len(batch) - len(rows), bins))
            yield from zip((record.number for record in batch), kept.tolist(), strict=True)
