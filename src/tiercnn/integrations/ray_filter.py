"""Filtering on Ray: each worker takes whole shards, exactly as a process on one machine does."""

from collections.abc import Generator, Sequence
from dataclasses import replace

from tiercnn.errors import TiercnnError
from tiercnn.filtering.rule import Rule
from tiercnn.filtering.shard import Outcome, Shard, Sieve
from tiercnn.integrations.ray_cluster import Placement, connected, gist
from tiercnn.readers import ReadOptions
from tiercnn.storage.model_file import StoredModel

_RESTARTS = 3  # of a worker that dies. Its shard is begun again.


def sift_on_cluster(
    stored: StoredModel, rule: Rule, reading: ReadOptions, place: Placement, shards: Sequence[Shard]
) -> Generator[Outcome, None, None]:
    with connected(replace(place, threads=place.threads or 1)) as sized:
        import ray
        from ray.util import ActorPool

        worker = ray.remote(Sieve).options(
            num_cpus=sized.threads, max_restarts=_RESTARTS, max_task_retries=_RESTARTS
        )
        job = ray.put(stored), rule, reading, sized.threads
        pool = ActorPool([worker.remote(*job) for _ in range(min(sized.count, len(shards)))])
        try:
            yield from pool.map_unordered(lambda each, shard: each.sift.remote(shard), list(shards))
        except ray.exceptions.RayError as error:
            raise TiercnnError(
                f"The workers failed: {gist(error)} Every machine needs this release of tiercnn, "
                "and the same paths. Then repeat the command with --resume."
            ) from error
