"""What `predict -o` and `embed` share: results go to a file, or by way of a cluster to a folder."""

from pathlib import Path
from typing import TYPE_CHECKING

from tiercnn.integrations.ray_cluster import Placement
from tiercnn.readers import Layout, ReadOptions, open_records
from tiercnn.storage.overwriting import Guard

if TYPE_CHECKING:
    from tiercnn.storage.model_file import StoredModel
    from tiercnn.writers.results import Results, Written


def write_results(
    results: "Results",
    stored: "StoredModel",
    data: list[str],
    reading: ReadOptions,
    output: Path,
    place: Placement,
    guard: Guard,
) -> "Written":
    """Write a file here, or a folder on a cluster."""
    if place.ray is not None:
        from tiercnn.integrations.ray_data import write_on_cluster

        return write_on_cluster(results, stored, data, reading, output, place)
    from tiercnn.inference.model import Model

    with open_records(data, reading, Layout.of(stored.manifest)) as stream:
        return results.write(Model(stored, place.threads), stream, output, guard)
