"""A model's answers or vectors for files of any size. For lists, a model has its own methods."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, Unpack

from tiercnn.api.models import AnyModel, opened, with_thresholds
from tiercnn.api.options import (
    ByLabel,
    Reading,
    Source,
    checked_output,
    file_names,
    name_of,
    read_options,
)
from tiercnn.errors import TiercnnError, announce, check_count, check_share, counted
from tiercnn.inference import predictor
from tiercnn.inference.familiarity import check_has_familiarity
from tiercnn.inference.model import Model, check_has_labels, label_columns, stored_of
from tiercnn.integrations.ray_cluster import Placement
from tiercnn.ops.second_compiler import compiling
from tiercnn.readers import Layout, ReadOptions, RecordStream, open_records
from tiercnn.readers.records import as_they_arrive
from tiercnn.readers.sources.shards import Location
from tiercnn.storage.overwriting import Guard
from tiercnn.tasks.targets import Label
from tiercnn.writers.record_files import SUFFIXES, check_kept, check_suffix
from tiercnn.writers.results import Predictions, Results, Vectors, Written

Answers = list[tuple[str, dict[str, Any], dict[str, Any]]]  # a text, its record, its kept cells


def predict(
    model: AnyModel,
    source: Source,
    output: Location | Callable[[Answers], object],
    *,
    top_k: int = 1,
    min_probability: float = 0.0,
    threshold: ByLabel = (),
    probability_of: Sequence[Label] = (),
    min_familiarity: float | None = None,
    keep: Sequence[str] = (),
    overwrite: bool = False,
    threads: int | None = None,
    ray: str | None = None,
    workers: int | None = None,
    **reading: Unpack[Reading],
) -> int:
    """Give each record of the files `source` the answer of `model`, and return their number.

    Args:
        output: A table to write; or a function, which gets each batch as soon as it is done.
        top_k, min_probability, min_familiarity, threshold: As for a model's `classify`.
        probability_of: Labels whose probabilities are added.
        keep: The columns whose cells a function gets. A table has them all.
        overwrite: Replace `output` even if it shows someone's work.
        threads, ray, workers: Where to work, as for `train`. On Ray, `output` is a new folder.
        reading: How the files are read.
    """
    files, options = file_names(source), read_options(**reading)
    place = Placement(threads, ray, workers)
    if not callable(output):
        check_suffix(Path(output), SUFFIXES)
        if ray is None:
            checked_output(output, [model, files], Guard(overwrite))
    elif ray is not None:
        raise TiercnnError("--ray writes a folder of results. Name it, as in -o labelled.parquet.")
    stored = stored_of(model := with_thresholds(opened(model, threads), threshold))
    check_count("--top-k", top_k)
    check_share("--min-probability", min_probability)
    check_share("--min-familiarity", min_familiarity)
    if top_k > 1 or min_probability:
        check_has_labels(stored.task, "--top-k" if top_k > 1 else "--min-probability")
    if min_familiarity is not None:
        check_has_familiarity(stored)
    shown = label_columns(model, probability_of)
    predictions = Predictions(top_k, min_probability, shown, min_familiarity, keep)
    with compiling([predictor.predict]):
        if callable(output):
            written = _streamed(predictions, model, files, options, output)
        else:
            written = _written(predictions, model, files, options, Path(output), place, overwrite)
            announce(f"Wrote {counted(written['total'], 'row')} to {output}.")
    rows, declined = written["total"], written["declined"]
    if predictions.may_decline and rows:
        announce(f"Declined {declined:,} of {counted(rows, 'row')} ({declined / rows:.1%}).")
    return rows


def embed(
    model: AnyModel,
    source: Source,
    output: Location,
    *,
    level: Literal["document", "sentence"] = "document",
    normalize: bool = False,
    keep: Sequence[str] = (),
    overwrite: bool = False,
    threads: int | None = None,
    ray: str | None = None,
    workers: int | None = None,
    **reading: Unpack[Reading],
) -> int:
    """Write the vectors that `model` gives the files `source`, and return their number.

    Args:
        output: A .npy or .parquet file.
        level: One vector for each "document", or for each "sentence".
        normalize: Scale each to length 1.
        keep: Columns to copy beside the vectors.
        overwrite, threads, ray, workers, reading: As for `predict`.
    """
    files, options = file_names(source), read_options(**reading)
    place = Placement(threads, ray, workers)
    check_suffix(path := Path(output), (".npy", ".parquet"))
    if level not in ("document", "sentence"):
        raise TiercnnError(f"--level must be 'document' or 'sentence', not {level!r}.")
    if ray is None:
        guard = None if path.suffix.lower() == ".npy" else Guard(overwrite)
        checked_output(path, [model, files], guard)
    stored, by_sentence = stored_of(loaded := opened(model, threads)), level == "sentence"
    dimensions = stored.architecture.tiers[0 if by_sentence else -1].shape.features
    origin = {"name": name_of(model, ""), "checksum": stored.checksum()}
    vectors = Vectors(dimensions, by_sentence, keep, normalize, origin)
    count = _written(vectors, loaded, files, options, path, place, overwrite)["total"]
    announce(f"Wrote {counted(count, 'vector')} of {dimensions} dimensions to {output}.")
    return count


def _written(
    results: Results,
    model: Model,
    files: list[str],
    options: ReadOptions,
    output: Path,
    place: Placement,
    overwrite: bool,
) -> Written:
    if place.ray is not None:
        from tiercnn.integrations.ray_files import write_on_cluster

        return write_on_cluster(results, stored_of(model), files, options, output, place)
    with open_records(files, options, Layout.of(stored_of(model).manifest)) as stream:
        return results.write(model, stream, output, Guard(overwrite))


def _streamed(
    predictions: Predictions,
    model: Model,
    files: list[str],
    options: ReadOptions,
    take: Callable[[Answers], object],
) -> Written:
    own, kept = predictions.keys(model) if predictions.keep else [], list[str]()
    written = Written()

    @contextmanager
    def records() -> Iterator[RecordStream]:
        with open_records(files, options, Layout.of(stored_of(model).manifest)) as stream:
            kept.extend(stream.kept(predictions.keep))
            check_kept(kept, own)
            yield stream

    for batch in predictions.answered(model, as_they_arrive(records), written):
        take([(x.text, answer, {name: x.cells.get(name) for name in kept}) for x, answer in batch])
    return written
