"""`curate` and `filter` on a cluster. Workers read and write the shards, and return counts."""

from collections.abc import Callable, Sequence
from typing import Any

from distributed import as_completed

from lrcore.api.base import Estimator, state_of
from lrcore.api.curation import curate_on
from lrcore.api.filtering import filter_on
from lrcore.core.types import PathLike
from lrcore.dask.graph import Parts, broadcast, each
from lrcore.formats.choose import Paths
from lrcore.score.filtering.run import FilterSummary, Runner, ShardJob
from lrcore.score.filtering.shard import Filtering, Resources, Watcher

__all__ = ["curate", "filter"]


def curate(sources: Paths, out: PathLike, **options: Any) -> FilterSummary:
    """Write what `lrcore.curate` does. Every worker must reach the sources and the outputs."""
    return curate_on(_on_cluster, sources, out, **options)


def filter(model: Estimator, sources: Paths, out: PathLike, **options: Any) -> FilterSummary:
    """Write what `model.filter` does. Every worker must reach the sources and the outputs."""
    return filter_on(_on_cluster, state_of(model).scorer, sources, out, **options)


def _on_cluster(job: Filtering) -> Runner:
    shared = broadcast(job)

    def run(
        task: ShardJob, names: Sequence[str], watcher: Watcher, use: Callable[[str, Any], None]
    ) -> None:
        waiting = dict(
            zip(each(_call, broadcast(task), shared, Parts(names)).items, names, strict=True)
        )
        try:
            for future in as_completed(list(waiting)):
                if future.status != "finished":
                    Parts(list(waiting)).gather()  # which raises the error of the first shard
                result, totals = future.result()
                watcher.tell(*totals)
                use(waiting.pop(future), result)
        finally:
            shared.future.client.cancel(list(waiting))

    return run


def _call(task: ShardJob, job: Filtering, name: str) -> tuple[Any, list[int]]:
    watcher = Watcher()
    return task(job, name, Resources(1, watcher)), watcher.totals.tolist()
