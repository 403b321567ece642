"""Choosing the texts that are most worth labelling: those nearest to a decision, and unalike."""

import heapq
import warnings
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from tiercnn.api.models import AnyModel, opened
from tiercnn.api.options import Data, Reading, checked_output, files_in, read_options
from tiercnn.arrays import Array, Floats, unit_length
from tiercnn.errors import (
    Progress,
    TiercnnError,
    announce,
    check_count,
    counted,
    listing,
    progress_bar,
    warn,
)
from tiercnn.inference.model import Model, affordable, label_columns, margins, stored_of
from tiercnn.readers import Layout, ReadOptions, Record, full_batches, open_records
from tiercnn.readers.sources.shards import Location
from tiercnn.storage.overwriting import Guard
from tiercnn.tasks.targets import Label
from tiercnn.text.inputs import as_texts, text_key
from tiercnn.writers.record_files import SUFFIXES, check_suffix
from tiercnn.writers.suggestions import write_suggestions

MOST_SUGGESTIONS = 5000
_CANDIDATES_EACH, _CANDIDATES_TO_FIND, _MOST_CANDIDATES = 10, 2, 15_000
_MOST_CENTRES = 500  # of one k-means, which costs their product with the candidates

Entry = tuple[float, bytes, int, Record]  # its margin, its text's key, and its position


def suggest(
    model: AnyModel,
    texts: Data,
    n: int = 100,
    find: Label | None = None,
    *,
    output: Location | None = None,
    exclude: Data = (),
    overwrite: bool = False,
    threads: int | None = None,
    **reading: Unpack[Reading],
) -> list[int]:
    """Return the positions in `texts` of the `n` that `model` would learn most from, best first.

    Args:
        texts: A list of texts, or files. Rows that have a label there are left out.
        find: Choose texts that are likely to have this label, and not those that are unsure.
        output: A table to write those rows to, with room for their labels.
        exclude: Texts that are labelled already, or files of them.
        overwrite: Replace `output` even if it shows someone's work.
        threads: The most to use.
        reading: How the files are read.
    """
    options, guard, pool = read_options(**reading), Guard(overwrite), None
    if output:
        check_suffix(Path(output), (*SUFFIXES, ".xlsx"))
        output = checked_output(output, [model, texts, exclude], guard)
    check_count("-n", n)
    if n > MOST_SUGGESTIONS:
        raise TiercnnError(f"-n can be at most {MOST_SUGGESTIONS:,}. Label in several rounds.")
    loaded = opened(model, threads)
    candidates = Candidates(loaded, n, None if find is None else label_columns(loaded, find)[0])
    layout = known = Layout.of(stored_of(candidates.model).manifest)
    with ExitStack() as stack:
        if files := files_in(texts):
            pool = stack.enter_context(open_records(files, options, layout, marks_labelled=True))
            known = layout if layout.text_columns else Layout(tuple(pool.text_columns))
        candidates.labelled.update(map(text_key, _labelled_texts(exclude, options, known)))
        with progress_bar("Reading"):
            candidates.add(pool or (Record(x or "", {}) for x in as_texts(texts)))
    with progress_bar("Choosing") as progress:
        chosen = candidates.chosen(progress)
    if not chosen:
        raise TiercnnError(
            f"Of {counted(candidates.read, 'row')}, each is labelled, excluded or blank. "
            "Give texts that have no label yet."
        )
    if len(chosen) < n:
        warn(f"There are only {counted(len(chosen), 'different text')} without a label.")
    if output:
        records = list(chosen.values())
        empty = write_suggestions(Path(output), pool, records, layout, loaded.labels, guard)
        announce(
            f"Wrote {len(chosen):,} of {counted(candidates.read, 'row')} to {output}. Fill in "
            f"{listing(empty)}, and give the file to `tiercnn train` beside your others."
        )
    return list(chosen)


def _labelled_texts(given: Data, reading: ReadOptions, layout: Layout) -> Iterable[str]:
    """Of `reading`, only the encoding carries over: these files may have another format."""
    options = ReadOptions(encoding=reading.encoding)
    for name in (files := files_in(given)):
        with open_records(name, options, layout, marks_labelled=True) as done:
            yield from (record.text for record in done if record.is_labelled is not False)
    yield from () if files else filter(None, as_texts(given))


@dataclass
class Candidates:
    """The distinct unlabelled texts with the smallest margins. The rest of a pool is not kept."""

    model: Model
    count: int  # of the suggestions that are wanted
    sought: int | None = None  # a label's column; then a likelier text has the smaller margin
    labelled: set[bytes] = field(default_factory=set)  # by `text_key`
    read: int = 0
    _found: dict[bytes, Entry] = field(default_factory=dict)

    def add(self, records: Iterable[Record]) -> None:
        for batch in full_batches(records):
            self.labelled.update(text_key(x.text) for x in batch if x.is_labelled)
            free = {
                i: x for i, x in enumerate(batch, self.read) if not x.is_labelled and x.text.strip()
            }
            found = self._margins([x.text for x in free.values()]).tolist()
            for (position, record), margin in zip(free.items(), found, strict=True):
                key = text_key(record.text)  # it breaks ties, so the pool's order does not
                self._found.setdefault(key, (margin, key, position, record))
            self.read += len(batch)
            if len(self._found) > 2 * self._most:
                self._found = {entry[1]: entry for entry in self._smallest()}

    def chosen(self, progress: Progress) -> dict[int, Record]:
        """At most `count` records by their positions, the most uncertain first."""
        found = [(position, record) for *_, position, record in self._smallest()]
        if len(found) <= self.count:
            return dict(found)
        vectors = unit_length(self.model.embed([record.text for _, record in found]))
        return dict(found[row] for row in _varied(vectors, self.count, progress).tolist())

    def _margins(self, texts: list[str]) -> Array:
        if self.sought is None:
            return margins(self.model, texts)
        batches = affordable(self.model, texts)
        return -np.concatenate([self.model.predict_proba(x)[:, self.sought] for x in batches])

    @property
    def _most(self) -> int:
        each = _CANDIDATES_EACH if self.sought is None else _CANDIDATES_TO_FIND
        return min(each * self.count, _MOST_CANDIDATES)

    def _smallest(self) -> list[Entry]:
        free = (entry for key, entry in self._found.items() if key not in self.labelled)
        return heapq.nsmallest(self._most, free)


def _varied(vectors: Floats, count: int, progress: Progress) -> Array:
    """`count` rows in order. For many, each region of the vectors gives its share of them."""
    if count <= _MOST_CENTRES:
        return _central(vectors, count)
    region_of_row = _k_means(vectors, 4 * count // _MOST_CENTRES).labels_
    regions = [np.flatnonzero(region_of_row == x) for x in np.unique(region_of_row)]
    totals = np.cumsum(list(map(len, regions))) * count // len(vectors)
    chosen = []
    for rows, share, done in zip(regions, np.diff(totals, prepend=0), totals, strict=True):
        chosen.append(rows[_central(vectors[rows], share)] if share else rows[:0])
        progress(done, count)
    return np.sort(np.concatenate(chosen))


def _k_means(vectors: Floats, count: int) -> Any:
    from sklearn.cluster import KMeans

    with warnings.catch_warnings(action="ignore"):  # of fewer distinct vectors than centres
        return KMeans(count, n_init=1, max_iter=10, random_state=0).fit(vectors)


def _central(vectors: Floats, count: int) -> Array:
    """`count` rows in order: the nearest to each centre of k-means, then the first of the rest."""
    means = _k_means(vectors, count)
    distances = np.linalg.norm(vectors - means.cluster_centers_[means.labels_], axis=1)
    nearest = np.argsort(distances, kind="stable")
    is_central = np.zeros(len(vectors), bool)
    is_central[nearest[np.unique(means.labels_[nearest], return_index=True)[1]]] = True
    return np.sort(np.argsort(~is_central, kind="stable")[:count])
