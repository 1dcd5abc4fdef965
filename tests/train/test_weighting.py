"""Column statistics, and the scales that follow from them, against dense tables."""

import numpy as np
import pytest
from scipy.sparse import csr_matrix

from lrcore.core.matrix import Matrix, dense
from lrcore.targets.task import OneOfMany, SeveralLabels, TwoClasses
from lrcore.train.weighting import PLAIN_WEIGHTINGS, ColumnStatistics

TASKS = [TwoClasses((0, 1)), OneOfMany(tuple(range(9))), SeveralLabels(tuple(range(9)))]


@pytest.fixture(params=TASKS, ids=lambda task: task.name)
def case(request):
    task, random = request.param, np.random.default_rng(0)
    ones = random.random((120, 60)) < 1 / np.arange(2, 62)
    truth = (random.random(120) ** 2 * len(task.classes)).astype(np.int32)
    if isinstance(task, SeveralLabels):
        truth = random.random((120, 9)) < 1 / np.arange(2, 11)
    weights = random.choice([0, 0.5, 2], 120)

    def statistics(rows=slice(None)):
        csr = csr_matrix(ones[rows])
        presence = Matrix.checked(csr.indptr, csr.indices, None, 60)
        return ColumnStatistics.of(presence, truth[rows], task, weights[rows])

    return ones, task.targets(truth) * weights[:, None], weights, statistics


def test_the_statistics_of_blocks_add_up_to_the_counts_of_the_whole(case):
    ones, targets, weights, statistics = case
    for found in (statistics(), statistics(slice(40)) + statistics(slice(40, None))):
        assert found.rows == weights.sum()
        np.testing.assert_array_equal(found.class_rows[-targets.shape[1] :], targets.sum(axis=0))
        np.testing.assert_array_equal(found.feature_rows, weights @ ones)
        np.testing.assert_array_equal(found.support, np.where(weights == 0.5, 1, weights) @ ones)
        np.testing.assert_array_equal(dense(found.inside), ones.T @ targets)
        if targets.shape[1] > 1:
            assert found.inside.values.all(), "only the pairs that occur are stored"


@pytest.mark.parametrize("min_count", [1, 4])
def test_nb_is_the_mean_size_of_the_log_count_ratios(case, min_count):
    ones, targets, weights, statistics = case
    kept = statistics().kept(min_count)
    inside, outside = (ones.T[kept] @ side + 1 for side in (targets, weights[:, None] - targets))
    ratios = np.log(inside / inside.sum(axis=0)) - np.log(outside / outside.sum(axis=0))
    scale = PLAIN_WEIGHTINGS["nb"].column_scale(statistics(), kept)
    np.testing.assert_allclose(scale[kept], abs(ratios) @ targets.sum(axis=0) / targets.sum())
    assert not scale[~kept].any()
