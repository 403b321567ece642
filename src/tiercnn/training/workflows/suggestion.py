"""Choosing the texts that are most worth labelling: those nearest to a decision, and unalike."""

import heapq
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tiercnn.arrays import Array, Floats, unit_length
from tiercnn.inference.model import Model, margins
from tiercnn.readers import Record, full_batches
from tiercnn.teachers.interface import Progress, unwatched
from tiercnn.text.inputs import text_key

MOST_SUGGESTIONS = 5000
_CANDIDATES_EACH, _MOST_CANDIDATES = 10, 15_000
_MOST_CENTRES = 500  # of one k-means, which costs their product with the candidates


@dataclass
class Candidates:
    """The distinct unlabelled texts with the smallest margins. The rest of a pool is not kept."""

    model: Model
    count: int  # of the suggestions that are wanted
    labelled: set[bytes] = field(default_factory=set)  # by `text_key`
    read: int = 0
    _found: dict[bytes, tuple[float, bytes, Record]] = field(default_factory=dict)

    def add(self, records: Iterable[Record]) -> None:
        for batch in full_batches(records):
            self.read += len(batch)
            self.labelled.update(text_key(x.text) for x in batch if x.is_labelled)
            batch = [x for x in batch if not x.is_labelled and x.text.strip()]
            found = margins(self.model, [x.text for x in batch]).tolist()
            for record, margin in zip(batch, found, strict=True):
                key = text_key(record.text)  # it breaks ties, so the pool's order does not
                self._found.setdefault(key, (margin, key, record))
            if len(self._found) > 2 * self._most:
                self._found = {entry[1]: entry for entry in self._smallest()}

    def chosen(self, progress: Progress = unwatched) -> list[Record]:
        """At most `count` records, the most uncertain first."""
        records = [record for *_, record in self._smallest()]
        if len(records) <= self.count:
            return records
        vectors = unit_length(self.model.embed([record.text for record in records]))
        return [records[row] for row in _varied(vectors, self.count, progress).tolist()]

    @property
    def _most(self) -> int:
        return min(_CANDIDATES_EACH * self.count, _MOST_CANDIDATES)

    def _smallest(self) -> list[tuple[float, bytes, Record]]:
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
