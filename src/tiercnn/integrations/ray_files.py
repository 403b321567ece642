"""Working through files on Ray: each worker takes whole files, and writes its own results.

A file is read by the same reader as on one machine. Its results take the place of any that a
failed attempt left, so a retry neither loses nor doubles a row.
"""

from collections import Counter
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from tiercnn.errors import TiercnnError, counted, listing, quietly, warn
from tiercnn.inference.model import Model, stored_of
from tiercnn.integrations.ray_cluster import Placement, connected, gist
from tiercnn.readers import Layout, ReadOptions, open_records
from tiercnn.readers.sources.shards import shards
from tiercnn.storage.model_file import StoredModel
from tiercnn.storage.output_file import new_folder
from tiercnn.writers.results import Results, Written

_RESTARTS = 3  # of a worker that dies. Its file is begun again.


class _Worker:
    def __init__(self, stored: StoredModel, threads: int) -> None:
        self._model = Model(stored, threads)

    def do(self, work: Callable[[Model, Any], Any], item: Any) -> Any:
        return work(self._model, item)


def on_cluster(
    work: Callable[[Model, Any], Any], stored: StoredModel, items: Sequence[Any], place: Placement
) -> Generator[Any, None, None]:
    """work(model, item) for each item, as it is done."""
    with connected(replace(place, threads=place.threads or 1)) as sized:
        import ray

        worker = ray.remote(_Worker).options(
            num_cpus=sized.threads, max_restarts=_RESTARTS, max_task_retries=_RESTARTS
        )
        model, count = ray.put(stored), min(sized.count, len(items))
        pool = ray.util.ActorPool([worker.remote(model, sized.threads) for _ in range(count)])
        try:
            yield from pool.map_unordered(lambda each, x: each.do.remote(work, x), list(items))
        except ray.exceptions.RayError as error:
            raise TiercnnError(
                f"The workers failed: {gist(error)} Every machine needs this release of tiercnn, "
                "and the same paths. A filter can then go on with --resume."
            ) from error


def write_on_cluster(
    results: Results,
    stored: StoredModel,
    data: list[str],
    reading: ReadOptions,
    output: Path,
    place: Placement,
) -> Written:
    """Make the folder `output`, with a file for each of `data`."""
    files = [path.absolute() for name in data for path in shards(name, every_file=True)]
    if any(output.resolve().is_relative_to(Path(name).resolve()) for name in data):
        raise TiercnnError(f"The output {output} is among the input. Choose another place for it.")
    with open_records(files[0], reading, Layout.of(stored.manifest)) as first:  # before Ray starts
        work = partial(_write, results, reading, first.text_columns)
    digits = max(len(str(len(files))), 5)  # so that the names sort as the inputs do
    stems = (f"{i:0{digits}}-{x.name.partition('.')[0][:50]}" for i, x in enumerate(files))
    total, said = Written(), Counter[str]()
    with new_folder(output) as folder:
        pairs = list(zip(files, (folder / (x + output.suffix) for x in stems), strict=True))
        with closing(on_cluster(work, stored, pairs, place)) as outcomes:
            for written, warnings in outcomes:
                if isinstance(written, str):
                    raise TiercnnError(written)
                total.update(written)
                said.update(warnings)
    for message, count in said.items():
        warn(f"In {counted(count, 'file')}: {message}")
    return total


def _write(
    results: Results, reading: ReadOptions, columns: list[str], model: Model, paths: Sequence[Path]
) -> tuple[Written | str, list[str]]:
    """The count, or why there is none; and the warnings. `columns` held the first file's text."""
    (source, target), said = paths, list[str]()
    with quietly(on_warning=said.append, spell=str):
        try:
            with open_records(source, reading, Layout.of(stored_of(model).manifest)) as stream:
                if stream.text_columns != columns:
                    warn(
                        f"Text was read from {listing(stream.text_columns)}, unlike in the first "
                        "file. If that is wrong, set --text."
                    )
                return results.write(model, stream, target, None), said
        except TiercnnError as error:
            return str(error) if source.name in str(error) else f"{source}: {error}", said
