"""Optima against other libraries, and against exact arithmetic."""

import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
import sympy as sp
from scipy import optimize, sparse
from sklearn import datasets, svm
from sklearn import linear_model as lm

import symreg

X, y = datasets.load_diabetes(return_X_y=True, scaled=False)
M = len(y)
TIGHT = {"tol": 1e-14, "max_iter": 1_000_000}
NEWTON = {"solver": "newton-cholesky", "tol": 1e-12}


@pytest.mark.parametrize(
    ("model", "penalty", "lam", "peer"),
    [
        ("linear", None, None, lm.LinearRegression()),
        ("ridge", None, 0.3, lm.Ridge(alpha=2 * M * 0.3)),
        ("lasso", None, 9.0, lm.Lasso(alpha=9, **TIGHT)),
        ("linear", "elasticnet", 9.0, lm.ElasticNet(alpha=9, **TIGHT)),
        ("logistic", None, None, lm.LogisticRegression(alpha=0, **NEWTON)),
        ("logistic", "l2", 4.0, lm.LogisticRegression(alpha=4, **NEWTON)),
        ("poisson", "l2", 4.0, lm.PoissonRegressor(alpha=4 / M, **NEWTON)),
        ("gamma", None, None, lm.GammaRegressor(alpha=0, **NEWTON)),
        ("tweedie", None, None, lm.TweedieRegressor(power=1.5, alpha=0, **NEWTON)),
        ("quantile", "l1", 0.3, lm.QuantileRegressor(alpha=0.3)),
    ],
)
@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])
def test_six_digits_on_unscaled_real_data(model, penalty, lam, peer, kind):
    labels = y > 140 if model == "logistic" else y
    result = symreg.solver(model, penalty=penalty).fit(
        kind(X), labels, **({"lam": lam} if lam else {})
    )
    expected = np.append(peer.fit(X, labels).intercept_, peer.coef_)
    np.testing.assert_allclose(result.theta, expected, rtol=1e-6)


@pytest.mark.parametrize("lam", [1e-4, 1.0, 1e3])
def test_wide_ridge_matches_the_singular_value_decomposition(lam):
    rng = np.random.default_rng(0)
    wide = (rng.normal(size=(150, 2_500)) + rng.normal(size=(150, 1))) * rng.lognormal(size=2_500)
    labels = wide[:, :5].sum(axis=1) + rng.normal(size=150)
    expected = lm.Ridge(alpha=lam, solver="svd").fit(wide, labels).coef_
    found = symreg.solver("linear", penalty="l2").fit(wide, labels, lam=lam).coef
    assert np.linalg.norm(found - expected) < 1e-6 * np.linalg.norm(expected)


def test_the_hinge_gives_the_support_vector_machine():
    scaled, labels = (X - X.mean(0)) / X.std(0), y > 140
    peer = svm.SVC(kernel="linear", C=0.5, tol=1e-10).fit(scaled, labels)
    result = symreg.solver("hinge", penalty="l2").fit(scaled, labels, lam=2)
    np.testing.assert_allclose(result.theta, np.append(peer.intercept_, peer.coef_), atol=1e-5)


@pytest.mark.parametrize("shape", [(80, 4), (25, 60)])
@pytest.mark.parametrize(
    ("loss", "lines"),
    [
        ("abs(z - y)", [(1, 0), (-1, 0)]),
        ("max(0, abs(z - y) - 0.5)", [(1, -0.5), (-1, -0.5), (0, 0)]),
        ("max(y - z, z - y, 3*(z - y) - 2)", [(1, 0), (-1, 0), (3, -2)]),
    ],
)
@pytest.mark.parametrize("columns", ["plain", "repeated", "nearly repeated", "tied", "scaled"])
def test_kinked_losses_match_a_linear_program(loss, lines, shape, columns):
    rng, (m, n) = np.random.default_rng(1), shape
    X, y = rng.normal(size=shape), 2 * rng.normal(size=m)
    if "repeated" in columns:
        X[:, 0] = X[:, 1] * (1 + 1e-5 * ("nearly" in columns) * rng.normal(size=m))
    X, y = (np.sign(X), np.round(y)) if columns == "tied" else (X, y)
    X = X * np.logspace(-6, 2, n) if columns == "scaled" else X
    A = np.hstack([np.ones((m, 1)), X, -X])
    program = optimize.linprog(
        [0, *[0.05] * (2 * n), *[1 / m] * m],
        np.vstack([np.hstack([slope * A, -np.eye(m)]) for slope, _ in lines]),
        np.concatenate([slope * y - shift for slope, shift in lines]),
        bounds=[(None, None), *[(0, None)] * (2 * n), *[(None, None)] * m],
    )
    result = symreg.solver(loss=loss, penalty="l1").fit(X, y, lam=0.05)
    assert result.converged
    assert result.objective == pytest.approx(program.fun, rel=1e-9)


@pytest.mark.parametrize(
    ("choices", "labels"),
    [
        ({"loss": "abs(z - y) + (z - y)^2"}, y / 100),
        ({"loss": "abs(y - h)", "hypothesis": "exp(z)", "labels": "positive"}, y),
        ({"loss": "z - y*log(z)", "labels": "nonnegative"}, y),
        ({"loss": "abs(z - y)^1.5"}, y),
    ],
)
def test_no_nearby_point_is_lower_for_a_custom_loss(choices, labels):
    module, few = symreg.solver(**choices), X[:, 2:4]
    result = module.fit(few, labels)
    assert result.converged
    search = optimize.minimize(
        module.objective, result.theta, (few, labels), method="Nelder-Mead", tol=1e-12
    )
    assert result.objective <= search.fun + 1e-10 * abs(search.fun)


def exact_least_squares(X, y):
    A = sp.Matrix([[1, *map(Fraction, row)] for row in X.tolist()])
    normal = (A.T * A).to_DM().to_field()
    right = (A.T * sp.Matrix(list(map(Fraction, y.tolist())))).to_DM().convert_to(normal.domain)
    return np.array(normal.lu_solve(right).to_Matrix(), float).ravel()


@pytest.mark.parametrize(
    ("x", "degree", "noise", "digits"),
    [
        (np.arange(21.0), 5, 1e7, 14),
        (np.linspace(1.5e5, 3e6, 40), 2, 1, 14),
        (np.linspace(-8.8, -3.1, 82), 10, 1, 11),
    ],
)
def test_ill_conditioned_polynomials_are_solved_exactly(x, degree, noise, digits):
    powers = np.vander(x, degree + 1, increasing=True)[:, 1:]
    y = powers.sum(axis=1) + noise * np.random.default_rng(0).normal(size=len(x))
    result = symreg.solver("linear").fit(powers, y)
    assert result.converged
    np.testing.assert_allclose(result.theta, exact_least_squares(powers, y), rtol=10.0**-digits)


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("shape", [(20, 25), (30, 400), (200, 3_500)])
def test_more_columns_than_rows_give_the_smallest_solution(shape, kind):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=shape) + 1, rng.normal(size=shape[0])
    module = symreg.solver("linear")
    with pytest.warns(module.FitWarning, match="rank deficient"):
        result = module.fit(kind(X), y)
    assert result.converged
    np.testing.assert_allclose(
        result.coef, np.linalg.lstsq(X - X.mean(0), y - y.mean())[0], atol=1e-9
    )


@pytest.mark.parametrize("shape", [(100, 8), (400, 90), (500, 300), (40, 200)])
@pytest.mark.parametrize(
    ("model", "penalty"),
    [
        ("linear", "l1"),
        ("linear", "elasticnet"),
        ("linear", "ridge"),
        ("logistic", "l1"),
        ("poisson", "l2"),
    ],
)
def test_a_path_agrees_with_single_fits(model, penalty, shape):
    rng = np.random.default_rng(2)
    X = rng.normal(size=shape) + rng.normal(size=(shape[0], 1))
    y = X[:, 0] + rng.normal(size=len(X)) > 0
    module = symreg.solver(model, penalty=penalty)
    path = module.path(X, y, count=30)
    assert all(fit.converged for fit in path)
    assert (np.diff([fit.lam for fit in path]) < 0).all()
    if penalty in ("l1", "elasticnet"):
        assert not path[0].coef.any()
        assert path[1].coef.any()
    for fit in path[::7]:
        single = module.fit(X, y, lam=fit.lam)
        assert fit.objective == pytest.approx(single.objective, rel=1e-9)
        np.testing.assert_allclose(fit.theta, single.theta, atol=1e-6)


@pytest.mark.parametrize(
    ("model", "penalty"),
    [("linear", None), ("linear", "l1"), ("logistic", "l2"), ("logistic", "l1")],
)
def test_a_memory_mapped_x_is_never_copied(model, penalty, tmp_path):
    rng = np.random.default_rng(0)
    np.save(tmp_path / "X.npy", rng.normal(size=(50_000, 120)))
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    y = X[:, :30].sum(axis=1) + 5 * rng.normal(size=len(X)) > 0
    module = symreg.solver(model, penalty=penalty)
    tracemalloc.start()
    result = module.fit(X, y, **({"lam": 0.01} if penalty else {}))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.converged
    assert peak < X.nbytes / 4 + 16 * 8 * len(X)
