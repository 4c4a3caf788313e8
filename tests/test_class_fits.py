"""Fits with one score a class, against scikit-learn, SciPy's optimizers and linear programs."""

import pickle
import tracemalloc
import warnings

import numpy as np
import pytest
from scipy import optimize, sparse, special
from sklearn import datasets
from sklearn.linear_model import LogisticRegression

import symreg

pytestmark = pytest.mark.xdist_group("classes")


def softmax(penalty=None):
    return symreg.solver("softmax", penalty=penalty)


def problem(m, n, K, seed=0, signal=1.5):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(m, n)) + 0.5 * rng.normal(size=(m, 1))
    z = X @ rng.normal(size=(n, K))
    return X, np.argmax(signal * z / z.std() + rng.gumbel(size=(m, K)), axis=1)


def loss_gradient(theta, X, y, weights=None, offset=0):
    weights = np.ones(len(y)) if weights is None else weights
    errors = special.softmax(X @ theta[1:] + theta[0] + offset, axis=1) - np.eye(theta.shape[1])[y]
    errors *= weights[:, None] / weights.sum()
    return np.vstack([errors.sum(axis=0), X.T @ errors])


def imbalance(result, X, y, ridge=0.0, lasso=0.0, **data):
    gradient, coef = loss_gradient(result.theta, X, y, **data), result.coef
    inner = gradient[1:] + ridge * coef
    inner = np.where(coef != 0, inner + lasso * np.sign(coef), np.maximum(abs(inner) - lasso, 0))
    return max(abs(gradient[0]).max(), abs(inner).max())


@pytest.mark.parametrize("load", [datasets.load_iris, datasets.load_wine, datasets.load_digits])
def test_the_l2_fit_is_scikit_learns(load):
    X, y = load(return_X_y=True)
    X, y = X[:600], y[:600]
    peer = LogisticRegression(alpha=3.0, solver="newton-cholesky", tol=1e-11).fit(X, y)
    result = softmax("l2").fit(X, y, lam=3)
    assert result.converged and not result.local
    np.testing.assert_allclose(result.coef, peer.coef_.T, atol=1e-6)
    np.testing.assert_allclose(result.intercept, peer.intercept_, atol=1e-5)
    np.testing.assert_allclose(softmax("l2").predict(result, X), peer.predict_proba(X), atol=1e-6)


# Between them the shapes reach each solver, each preconditioner and the start from a sample.
@pytest.mark.parametrize("shape", [(300, 4, 3), (9_000, 6, 4), (900, 40, 12), (90, 700, 4)])
@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("penalty", ["l2", "elasticnet"])
def test_the_optimality_conditions_hold(shape, kind, penalty):
    (X, y), rng = problem(*shape), np.random.default_rng(1)
    X *= rng.random(X.shape) < 0.6
    weights, offset = rng.choice([0, 1, 2.5], len(y)), rng.normal(size=(len(y), shape[2]))
    result = softmax(penalty).fit(kind(X), y, lam=0.02, sample_weight=weights, offset=offset)
    strengths = (0.02 / weights.sum(), 0) if penalty == "l2" else (0.01, 0.01)
    assert result.converged
    assert imbalance(result, X, y, *strengths, weights=weights, offset=offset) < 1e-8


@pytest.mark.parametrize("shape", [(400, 5, 3), (1_500, 30, 6)])
def test_with_no_penalty_each_row_of_theta_sums_to_zero_in_any_units(shape):
    X, y = problem(*shape)
    units = np.geomspace(1e-6, 1e6, shape[1])
    plain, scaled = softmax().fit(X, y), softmax().fit((X + 50) * units, y)
    assert plain.converged and scaled.converged and imbalance(plain, X, y) < 1e-9
    np.testing.assert_allclose(plain.theta.sum(axis=1), 0, atol=1e-12)
    np.testing.assert_allclose(scaled.coef * units[:, None], plain.coef, atol=1e-7)
    logs = special.log_softmax(X @ plain.coef + plain.intercept, axis=1)[np.arange(len(y)), y]
    assert plain.log_likelihood == pytest.approx(logs.sum(), rel=1e-12)


def test_two_classes_give_logistic_regression():
    X, y = problem(200, 3, 2)
    theta = softmax().fit(X, y).theta
    np.testing.assert_allclose(theta[:, 1] - theta[:, 0], symreg.solver("logistic").fit(X, y).theta)


@pytest.mark.parametrize(("penalty", "shape"), [("l1", (300, 8, 4)), ("l2", (60, 500, 3))])
def test_a_path_holds_the_single_fits(penalty, shape):
    X, y = problem(*shape)
    path = softmax(penalty).path(X, y, count=8)
    assert all(each.converged for each in path)
    assert path[0].coef.any() == (penalty == "l2") and path[1].coef.any()
    alone = softmax(penalty).fit(X, y, lam=path[5].lam)
    assert path[5].objective == pytest.approx(alone.objective, rel=1e-11)


@pytest.mark.parametrize(
    "choices",
    [
        {"model": "softmax_focal", "penalty": "l2"},
        {"loss": "sum((h - y)^2)", "hypothesis": "softmax(z)", "penalty": "l2"},
        {"loss": "sum(softplus(z) - y*z)", "penalty": "mcp"},
    ],
)
def test_no_nearby_theta_is_lower_for_other_losses(choices):
    (X, y), module = problem(250, 3, 4), symreg.solver(**choices)
    result = module.fit(X, y, lam=0.05)
    found = optimize.minimize(
        lambda theta: module.objective(theta.reshape(4, 4), X, y, lam=0.05),
        result.theta.ravel() + 1e-3,
        options={"maxiter": 25},
    )
    assert result.converged and result.objective <= found.fun + 1e-12


def test_the_public_derivatives_are_those_of_the_objective():
    (X, y), module = problem(40, 2, 3), softmax("l2")
    theta, options = np.random.default_rng(0).normal(size=9), {"X": X, "y": y, "lam": 2.0}

    def slopes(function):
        return optimize.approx_fprime(
            theta, lambda v: np.ravel(function(v.reshape(3, 3), **options))
        )

    matrix = theta.reshape(3, 3)
    gradient = module.gradient(matrix, **options).ravel()
    np.testing.assert_allclose(gradient, slopes(module.objective), atol=1e-6)
    np.testing.assert_allclose(
        module.hessian(matrix, **options), slopes(module.gradient), atol=1e-6
    )
    descent = module.gradient_descent(X, y, alpha=1, iterations=300, lam=2.0)
    np.testing.assert_allclose(descent.theta, module.fit(**options).theta, atol=1e-6)


def is_separable(X, y):
    """Whether some direction raises a true class against another, and lowers none."""
    A, unit = np.column_stack([np.ones(len(y)), X]), np.eye(y.max() + 1)
    leads = np.vstack([np.kron(a, unit[k] - unit) for a, k in zip(A, y, strict=True)])
    found = optimize.linprog(-leads.sum(axis=0), -leads, np.zeros(len(leads)), bounds=(-1, 1))
    return found.fun < -1e-6


def test_separation_is_named_exactly_where_a_linear_program_finds_it():
    verdicts = []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        X, y = problem(rng.choice([30, 90]), 3, rng.choice([3, 5]), seed, rng.choice([0.5, 3]))
        X[:, 0] = X[:, 0] > (1.3 if seed % 2 else 0)
        y = np.unique(y, return_inverse=True)[1]
        with warnings.catch_warnings(action="ignore"):
            result = softmax().fit(X, y)
        verdicts.append(is_separable(X, y))
        assert (not result.converged) == verdicts[-1] == ("separation" in result.message), seed
    assert 5 < sum(verdicts) < 25


def test_the_separated_class_is_named():
    data = datasets.load_iris()
    with pytest.warns(softmax().FitWarning, match="separation of class 'setosa' from the others"):
        result = softmax().fit(data.data, data.target, classes=data.target_names)
    rest = symreg.solver("logistic").fit(data.data[50:], data.target[50:] - 1)
    np.testing.assert_allclose(result.theta[:, 2] - result.theta[:, 1], rest.theta, rtol=1e-4)


def test_intercepts_that_drift_for_ever_are_no_optimum():
    module = symreg.solver(loss="-sum(y*log(h))", hypothesis="sigmoid(z)/sum(sigmoid(z))")
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 2))
    y = np.digitize(X @ [1, -0.5] + rng.logistic(size=300), [-1, 1])
    with pytest.warns(module.FitWarning, match="no optimum.*intercepts"):
        assert not module.fit(X[:, :1], y).converged


def test_a_code_for_a_gap_does_not_stop_a_sparse_penalty():
    for seed in range(6):
        X, y = problem(1_500, 3, 3, seed)
        X[0, 0] = 9_999 if seed % 2 else 999_999
        result = softmax("elasticnet").fit(X, y, lam=0.01, max_iter=100)
        assert result.converged and imbalance(result, X, y, 0.005, 0.005) < 1e-6


def test_a_class_of_one_row_is_fitted_or_named():
    X, y = problem(100, 2, 3)
    y[0], X[0] = 3, 0
    assert softmax().fit(X, y).converged
    X[0] = 9
    assert softmax("l2").fit(X, y, lam=1).converged
    with pytest.warns(softmax().FitWarning, match=r"class 3 \(one row\)"):
        assert not softmax().fit(X, y).converged


@pytest.mark.parametrize("penalty", [None, "l2", "elasticnet"])
def test_an_empty_class_is_ruled_out(penalty):
    (X, y), module = problem(200, 3, 3), softmax(penalty)
    options = {"lam": 0.01} if penalty else {}
    with pytest.warns(module.FitWarning, match="No row has classes 1 and 4"):
        result = module.fit(X, y + (y > 0), classes=5, **options)
    assert result.converged and result.on_boundary
    np.testing.assert_allclose(
        result.theta[:, [0, 2, 3]], module.fit(X, y, **options).theta, 0, 1e-7
    )
    assert not module.predict(result, 1e6 * X)[:, [1, 4]].any()


def test_dependent_columns_are_named_and_share_their_coefficients():
    X, y = problem(200, 2, 3)
    with pytest.warns(softmax().FitWarning, match="involves columns 0 and 2"):
        result = softmax().fit(np.column_stack([X, X[:, 0] + 5]), y)
    np.testing.assert_allclose(
        result.coef[[0, 2]], [softmax().fit(X, y).coef[0] / 2] * 2, atol=1e-7
    )


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([0, 1, 2.5], {}, "row 2 is 2.5"),
        ([0, -1, 1], {}, "row 1 is -1"),
        ([0, 1, 2], {"classes": 2}, "from 0 to 1, but row 2 is 2"),
        ([0, 1, 1e9], {}, "from 0 to 4999"),
        ([2, 2, 2], {}, "only class 2"),
        ([0, 1, 2], {"offset": [1, 2, 3]}, "a column for each of 3 classes"),
    ],
)
def test_bad_input_is_named(y, options, message):
    with pytest.raises(ValueError, match=message):
        softmax().fit([1, 2, 3], y, **options)


def test_a_result_pickles_and_restarts_a_fit():
    X, y = problem(100, 3, 3)
    result = pickle.loads(pickle.dumps(softmax("l2").fit(X, y, lam=1)))
    assert softmax("l2").fit(X, y, lam=1, start=result).iterations <= 1


def test_memory_stays_near_one_value_for_each_row_and_class():
    (X, y), module = problem(6_000, 60, 60), softmax("l2")
    tracemalloc.start()
    result, peak = module.fit(X, y, lam=1), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.converged and peak < 8 * (8 * 6_000 * 60)  # the Hessian would be 37 times
