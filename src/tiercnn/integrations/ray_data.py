"""Predicting and embedding on Ray Data: workers take whole files, and each writes its results.

A file is read by the same reader as on one machine. Its results take the place of any that a
failed attempt left, so a retry neither loses nor doubles a row.
"""

import json
import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from operator import add
from pathlib import Path
from typing import Any, NamedTuple

from tiercnn.errors import TiercnnError, counted, listing, quietly, warn
from tiercnn.inference.model import Model
from tiercnn.integrations.ray_cluster import Placement, connected, gist
from tiercnn.readers import Layout, ReadOptions, open_records
from tiercnn.readers.sources.shards import shards
from tiercnn.storage.model_file import StoredModel
from tiercnn.storage.output_file import new_folder
from tiercnn.writers.results import Results, Written


class _Job(NamedTuple):
    results: Results
    stored: StoredModel
    reading: ReadOptions
    text_columns: Sequence[str]  # of the first file
    sources: list[Path]
    targets: list[Path]


def write_on_cluster(
    results: Results,
    stored: StoredModel,
    data: list[str],
    reading: ReadOptions,
    output: Path,
    place: Placement,
) -> Written:
    """Make the folder `output`, with a file for each of `data`."""
    files = [path for name in data for path in shards(name, every_file=True)]
    layout = Layout.of(stored.manifest)
    if any(output.resolve().is_relative_to(Path(name).resolve()) for name in data):
        raise TiercnnError(f"The output {output} is among the input. Choose another place for it.")
    with open_records(files[0], reading, layout) as first:  # finds a mistake before Ray starts
        columns = first.text_columns
    with (
        new_folder(output) as folder,
        connected(replace(place, threads=place.threads or 1)) as sized,
    ):
        import ray.data

        context = ray.data.DataContext.get_current()
        context.enable_progress_bars = context.print_on_execution_start = False
        logging.getLogger("ray.data").setLevel(logging.CRITICAL)
        digits = max(len(str(len(files))), 5)  # so that the names sort as the inputs do
        stems = (f"{i:0{digits}}-{x.name.partition('.')[0][:50]}" for i, x in enumerate(files))
        sources = [path.absolute() for path in files]
        targets = [folder / (stem + output.suffix) for stem in stems]
        given = ray.put(_Job(results, stored, reading, columns, sources, targets))
        # Not `range`, whose tasks would wait for ever for a CPU that the workers do not hold.
        numbers = ray.data.from_items(list(range(len(files))), override_num_blocks=len(files))
        outcomes = numbers.map(
            _FileWorker,
            fn_constructor_args=([given], sized.threads),
            compute=ray.data.ActorPoolStrategy(
                min_size=1, max_size=sized.count, initial_size=min(sized.count, len(files))
            ),
            num_cpus=sized.threads,
        )
        total, said = Written(0), Counter[str]()
        try:
            for row in outcomes.iter_rows():
                count, mistake, messages = json.loads(row["outcome"])
                if mistake:
                    raise TiercnnError(mistake)
                total = Written(*map(add, total, count))
                said.update(messages)
        except ray.exceptions.RayError as error:
            raise TiercnnError(
                f"The workers failed: {gist(error)} Every machine needs this release of tiercnn, "
                f"and the same {', '.join(data[:3])} and {output.absolute().parent}."
            ) from error
    for message, count in said.items():
        warn(f"In {counted(count, 'file')}: {message}")
    return total


class _FileWorker:
    """Loads the model once, for all the files that it is given."""

    def __init__(self, given: list[Any], threads: int) -> None:
        import ray

        self._job: _Job = ray.get(given[0])
        stored = self._job.stored
        self._model, self._layout = Model(stored, threads), Layout.of(stored.manifest)

    def __call__(self, row: dict[str, int]) -> dict[str, Any]:
        job, count, error = self._job, Written(0), ""
        source, target = job.sources[row["item"]], job.targets[row["item"]]
        said: list[str] = []
        with quietly(on_warning=said.append, spell=str):
            try:
                with open_records(source, job.reading, self._layout) as stream:
                    if stream.text_columns != job.text_columns:
                        warn(
                            f"Text was read from {listing(stream.text_columns)}, unlike in the "
                            "first file. If that is wrong, set --text."
                        )
                    count = job.results.write(self._model, stream, target, None)
            except TiercnnError as mistake:
                error = str(mistake) if source.name in str(mistake) else f"{source}: {mistake}"
        return {"outcome": json.dumps([count, error, said])}  # Arrow cannot hold every string
