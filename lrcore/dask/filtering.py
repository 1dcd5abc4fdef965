"""The filter on a cluster. Workers read and write the shards, and only counts come back."""

from collections.abc import Sequence
from typing import Any

from distributed import as_completed

from lrcore.api.estimator import LogisticRegression, state_of
from lrcore.core.types import PathLike
from lrcore.dask.graph import Parts, broadcast, each
from lrcore.formats.choose import Paths
from lrcore.score.filtering.run import FilterSummary, Runner, ShardJob, filter_corpus
from lrcore.score.filtering.shard import Filtering, Resources, Watcher

__all__ = ["filter"]


def filter(
    model: LogisticRegression, sources: Paths, out: PathLike, **options: Any
) -> FilterSummary:
    """Write what `model.filter` does. Every worker must reach the sources and the outputs."""
    return filter_corpus(state_of(model).scorer, _on_cluster, sources, out, **options)


def _on_cluster(job: Filtering) -> Runner:
    shared = broadcast(job)

    def run(task: ShardJob, names: Sequence[str], watcher: Watcher) -> list[Any]:
        results = each(_call, broadcast(task), shared, Parts(names))
        try:
            for future in as_completed(results.items):
                if future.status != "finished":
                    break
                watcher.tell(*future.result()[1])
            return [result for result, _ in results.gather()]
        finally:
            shared.future.client.cancel(results.items)

    return run


def _call(task: ShardJob, job: Filtering, name: str) -> tuple[Any, list[int]]:
    watcher = Watcher()
    return task(job, name, Resources(1, watcher)), watcher.totals.tolist()
