"""Which rows each fold holds out, kept on the workers."""

from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from lrcore.core.task import one_label_task
from lrcore.core.types import Ids
from lrcore.dask.dataset import Dataset, Partition
from lrcore.dask.graph import Parts, each, run
from lrcore.metrics.folds import assign_folds, check_settings

__all__ = ["ClusterFolds", "assign_cluster_folds"]


@dataclass(frozen=True, eq=False)
class ClusterFolds:
    of_row: Parts[Ids]
    count: int
    description: str


def assign_cluster_folds(
    data: Dataset, folds: int, shuffle: bool | None, stratify: bool | None, seed: int
) -> ClusterFolds:
    """Give the folds that one machine would, if one worker can hold all the labels."""
    check_settings(len(data), folds, seed)
    if data._can_gather or shuffle is False or stratify is False:
        data._require_gathering("turning off shuffle or stratify", "leave both out")
        codes = data._gathered_codes()
        whole = run(
            assign_folds, one_label_task(data.classes), codes, folds, shuffle, stratify, seed
        )
        of_row = run(attrgetter("of_row"), whole).split(data._bounds)
        return ClusterFolds(of_row, folds, run(attrgetter("description"), whole).fetch())
    of_row = each(_dealt, data._partitions, Parts(data._bounds[:-1]), folds, seed)
    description = f"{folds} shuffled stratified folds (seed {seed}), dealt within each partition"
    return ClusterFolds(of_row, folds, description)


def _dealt(partition: Partition, first_row: int, folds: int, seed: int) -> Ids:
    """Deal each class's rows in random order, going on from where the partition before ended."""
    codes = partition.codes
    order = np.random.RandomState([seed, *divmod(first_row, 2**32)]).permutation(len(codes))
    of_row = np.empty(len(codes), np.int32)
    by_class = order[np.argsort(codes[order], kind="stable")]
    of_row[by_class] = (first_row + np.arange(len(codes), dtype=np.int64)) % folds
    return of_row
