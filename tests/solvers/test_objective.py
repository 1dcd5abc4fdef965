import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, softmax

from lrcore import pure
from lrcore.core.matrix import Matrix
from lrcore.solvers.compact import Compact
from lrcore.solvers.loss import RowLoss
from lrcore.targets.task import OneOfMany, TwoClasses

pytestmark = pytest.mark.usefixtures("math_target")

TWO, MANY = TwoClasses((0, 1)), OneOfMany((0, 1, 2))
MARGINS = np.concatenate([np.linspace(-700, 700, 1401), np.linspace(-3, 3, 999), [1e-300]])


def loss_and_gradient(matrix, codes, weights, bias):
    expansion, _ = RowLoss(matrix, codes, None, len(bias)).expand(np.vstack([weights, bias]))
    return expansion.loss, expansion.gradient[:-1], expansion.gradient[-1]


def test_probabilities_are_accurate_to_the_last_digits():
    assert_allclose(TWO.probabilities(MARGINS[:, None])[:, 0], expit(MARGINS), rtol=2e-15)
    wide = np.random.default_rng(0).normal(size=(150, 7)) * 30
    assert_allclose(MANY.probabilities(wide), softmax(wide, axis=1), rtol=4e-15)


def test_probabilities_of_extreme_and_missing_margins():
    margins = np.array([[-np.inf], [-1e300], [-1000], [0], [1000], [1e300], [np.inf], [np.nan]])
    assert_allclose(TWO.probabilities(margins)[:, 0], [0, 0, 0, 0.5, 1, 1, 1, np.nan])
    wide = np.array([[1000, -1000, 0], [np.nan] * 3, [np.inf, 0, -np.inf]])
    assert_allclose(MANY.probabilities(wide), [[1, 0, 0], [np.nan] * 3, [1, 0, 0]])
    assert MANY.probabilities(np.empty((0, 3))).shape == (0, 3)


@pytest.mark.parametrize("width", [1, 3])
def test_one_rows_loss_is_accurate_at_any_margin(width):
    matrix, codes = Matrix.checked([0, 0], [], None, 0), np.array([1])
    for margin in [*MARGINS[::13], -1000, 1000, -1e300]:
        bias = np.array([margin] if width == 1 else [0, margin, -1e305])
        loss, _, slope = loss_and_gradient(matrix, codes, np.empty((0, width)), bias)
        assert loss == pytest.approx(np.logaddexp(0, -margin), rel=2e-15, abs=0)
        assert slope[width // 2] == pytest.approx(-expit(-margin), rel=2e-15, abs=0)


@pytest.mark.parametrize("kind", ["ones", "real"])
def test_the_pure_twin_agrees(dense_case, kind):
    case = dense_case.draw(0, kind=kind, n_rows=200)
    weights = np.random.default_rng(1).normal(size=(30, 1))
    data = pure.Dataset([dict(enumerate(row)) for row in case.x.tolist()], case.codes.tolist())
    twin = pure.LogisticRegression(penalty=0)
    twin.weights, twin.bias = dict(enumerate(weights[:, 0])), 0.3
    slopes, bias_slope = twin.gradient(data)
    ours = loss_and_gradient(case.matrix, case.codes, weights, np.array([0.3]))
    assert_allclose(
        np.hstack([part.ravel() for part in map(np.asarray, ours)]),
        [twin.cost(data), *slopes.values(), bias_slope],
        atol=1e-11,
    )
    hypotheses = TWO.probabilities(case.matrix.times(weights) + 0.3)[:, 0]
    assert_allclose(hypotheses, [twin.hypothesis(row) for row in data.rows], atol=1e-13)


@pytest.mark.parametrize("kind", ["ones", "weighted"])
@pytest.mark.parametrize("n_classes", [2, 3, 8, 11])
def test_derivatives_match_numerical_ones(dense_case, kind, n_classes):
    case = dense_case.draw(2, n_classes, kind, n_features=60)
    compact = Compact(case.matrix, case.codes, n_classes)
    loss = RowLoss(compact, compact.codes, compact.arrange(case.row_weights), case.width)
    point, direction = np.random.default_rng(3).normal(size=(2, *compact.parameters().shape))
    expansion, state = loss.expand(point)
    assert expansion.loss == pytest.approx(case.cost(*compact.unpack(point)), rel=1e-13)

    above, below = (loss.expand(point + h * direction)[0] for h in (1e-5, -1e-5))
    assert (expansion.gradient * direction).sum() == pytest.approx((above.loss - below.loss) / 2e-5)
    assert_allclose(
        loss.hessian_times(state, direction), (above.gradient - below.gradient) / 2e-5, atol=1e-6
    )

    for place in (0, -2, -1):
        unit = np.zeros(point.shape)
        unit[place, 0] = 1
        column = loss.hessian_times(state, unit)
        assert column[place, 0] == pytest.approx(expansion.second_moments[place, 0])
        assert column[-1, 0] == pytest.approx(expansion.first_moments[place, 0])
    assert_allclose(column[-1], expansion.bias_hessian[0])


@pytest.mark.parametrize("n_classes", [2, 3])
def test_expansions_of_parts_add_up_to_the_whole(dense_case, n_classes):
    case = dense_case.draw(4, n_classes)
    point = np.random.default_rng(5).normal(size=(31, case.width))
    whole, head, tail, none = (
        RowLoss(case.matrix.take(rows), case.codes[rows], None, case.width).expand(point)[0]
        for rows in (slice(None), slice(20), slice(20, None), slice(0))
    )
    for summed, expected in zip(head.plus(tail).plus(none), whole, strict=True):
        assert_allclose(summed, expected, atol=1e-12)


def test_mismatched_arrays_never_reach_a_kernel(dense_case):
    case = dense_case.draw(0, 3)
    weights, bias = np.zeros((30, 3)), np.zeros(3)
    with pytest.raises(ValueError, match="each row"):
        loss_and_gradient(case.matrix, case.codes[1:], weights, bias)
    with pytest.raises(ValueError, match="codes"):
        loss_and_gradient(case.matrix, case.codes - 1, weights, bias)
    with pytest.raises(ValueError, match="shape"):
        loss_and_gradient(case.matrix, case.codes, weights[1:], bias)
