"""What `predict -o` and `embed` share: results go to a file, or by way of a cluster to a folder."""

from pathlib import Path
from typing import TYPE_CHECKING

from tiercnn.readers import Layout, ReadOptions, open_records

if TYPE_CHECKING:
    from tiercnn.model_file import StoredModel
    from tiercnn.writers.results import Results


def write_results(
    results: "Results",
    stored: "StoredModel",
    data: str,
    reading: ReadOptions,
    output: Path,
    threads: int | None,
    ray: str | None,
    workers: int | None,
) -> int:
    """Gives the number of rows or vectors written."""
    if ray is not None:
        from tiercnn.integrations.ray_data import write_on_cluster

        return write_on_cluster(results, stored, data, reading, output, ray, workers, threads)
    from tiercnn.inference.model import Model

    with open_records(data, reading, Layout.from_json(stored.manifest.layout)) as stream:
        return results.write(Model(stored, threads), stream, output)
