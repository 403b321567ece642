"""How common each class is in a corpus. docs/rare-classes.md has the methods."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np

from tiercnn.api.evaluate import labelled_rows
from tiercnn.api.models import AnyModel, opened
from tiercnn.api.options import Data, Reading, Result, files_in, read_options
from tiercnn.api.rows import Reader
from tiercnn.arrays import Array
from tiercnn.errors import TiercnnError, announce, counted, listing, progress_bar, warn
from tiercnn.inference.model import Model, affordable, check_has_labels, label_name, stored_of
from tiercnn.readers import Layout, ReadOptions, open_records
from tiercnn.storage.model_file import RATES
from tiercnn.tasks.examples import Examples
from tiercnn.tasks.shares import Estimates, adjusted, with_sample
from tiercnn.tasks.targets import Label
from tiercnn.text.documents import chunks
from tiercnn.text.inputs import as_strings
from tiercnn.training.data.overlap import doubt_of_rows


@dataclass(frozen=True)
class Share(Result):
    share: float
    low: float  # with `high`, a 95% interval
    high: float


class Shares(dict[Label, Share]):
    rows: int  # the texts that were counted

    def to_dict(self) -> dict[str, Any]:
        """As `tiercnn estimate --json` prints it."""
        return {"rows": self.rows, "shares": {label_name(k): x.to_dict() for k, x in self.items()}}


def estimate(
    model: AnyModel,
    texts: Data,
    sample: Any = None,
    *,
    threads: int | None = None,
    **reading: Unpack[Reading],
) -> Shares:
    """Return, for each label of `model`, its `share` of the `texts`, between `low` and `high`.

    Args:
        texts: A list of texts, or files of any size.
        sample: A random sample of them with true labels: a pair of texts and labels, or a file.
        threads: The most to use.
        reading: How the files are read.
    """
    options, stored = read_options(**reading), stored_of(loaded := opened(model, threads))
    check_has_labels(stored.task, "estimate")
    if sample is None and RATES not in stored.tensors:
        raise TiercnnError(
            "This model keeps no record of its errors on held-out rows, so a count of its answers "
            "cannot be corrected. Give --sample, or train it again with validation rows."
        )
    judged = None if sample is None else _judged(loaded, sample, options)
    sums, rows = np.zeros(len(loaded.labels)), 0
    with progress_bar("Reading"):
        for chunk in chunks(
            _not_blank(texts, options, Layout.of(stored.manifest)), 5000, 4_000_000
        ):
            sums += sum(loaded.predict_proba(x).sum(axis=0) for x in affordable(loaded, chunk))
            rows += len(chunk)
    if not rows:
        raise TiercnnError("There is no text to count.")
    if judged:
        found = with_sample(sums / rows, rows, *judged)
    else:
        found = adjusted(sums / rows, rows, stored.tensors[RATES])
        basis = "its teacher's view of unlabelled text, which a few labels leave uncertain"
        basis = "its validation rows" if stored.manifest.training.get("validation") else basis
        announce(
            "This assumes that only the shares have changed, and that within each class the model "
            f"errs as it did on {basis}. --sample needs no such assumption."
        )
    if stored.task.exclusive and not judged and (total := found.share.sum()):
        share = found.share / total
        found = Estimates(share, np.minimum(found.low, share), np.maximum(found.high, share))
    each = (Share(*values) for values in np.transpose(found).tolist())
    (shares := Shares(zip(loaded.labels, each, strict=True))).rows = rows
    return shares


def _judged(model: Model, sample: Any, options: ReadOptions) -> tuple[Array, Array]:
    """The sample's probabilities and true labels, both (rows, labels)."""
    is_pair = isinstance(sample, tuple | list) and len(sample) == 2 and not files_in(sample)
    if not is_pair and not files_in(sample):
        raise TiercnnError("--sample must be a labelled file, or a pair of texts and labels.")
    stored = stored_of(model)
    with Reader(ReadOptions() if is_pair else options) as reader:
        rows, column = labelled_rows(reader, model, *(sample if is_pair else (sample, None)))
        examples = Examples.of(rows.texts, column, stored.task)
        if doubt := doubt_of_rows(stored, examples, "the model"):
            raise TiercnnError(f"The sample must be new to the model, but {doubt}.")
        if unknown := sorted({*examples.all_labels()} - {*model.labels}, key=str):
            warn(f"The model lacks the sample's label {listing(unknown)}, so it gets no share.")
        truth = examples.targets(model.labels).matrix(np.arange(len(column)))
        return model.predict_proba(list(rows.texts)), truth.astype(float)


def _not_blank(texts: Data, options: ReadOptions, layout: Layout) -> Iterator[str]:
    def kept(given: Iterable[str]) -> Iterator[str]:
        blank = 0
        for text in given:
            if text.strip():
                yield text
            else:
                blank += 1
        if blank:
            announce(f"Left out {counted(blank, 'row')} with no text.")

    if files := files_in(texts):
        with open_records(files, options, layout) as records:
            yield from kept(record.text for record in records)
    else:
        yield from kept(as_strings(texts))
