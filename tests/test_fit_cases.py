"""Small fits whose answers are known, and arguments that must be refused."""

import numpy as np
import pytest
from scipy import sparse

import symreg

pytestmark = pytest.mark.filterwarnings("error")

x = np.array([[0.0], [1], [2], [3]])
D, B = np.array([1.0, 3, 2, 6]), np.array([0.0, 1, 0, 1])


@pytest.mark.parametrize(
    ("model", "penalty", "X", "y", "options", "theta"),
    [
        ("linear", None, x, D[:, None], {}, (0.9, 1.4)),
        ("ridge", None, x, D, {"lam": 1e15}, (3, 0)),
        ("ridge", None, x, D, {"lam": 1}, (57 / 26, 7 / 13)),
        ("ridge", None, x, D + 100, {"lam": 1}, (100 + 57 / 26, 7 / 13)),
        ("linear", "l2", x, D, {"lam": 1}, (5 / 4, 7 / 6)),
        ("logistic", None, x, B, {}, (-1.36227639384, 0.90818426256)),
        ("logistic", "l2", x, B, {"lam": 1}, (-0.67931289583, 0.452875263887)),
        ("logistic", "l2", x, [0, 0, 1, 1], {"lam": 1}, (-1.43742892477, 0.958285949849)),
        ("lasso", None, x, D, {"lam": 0.5}, (1.5, 1)),
        ("linear", None, x * 1e6, D, {}, (0.9, 1.4e-6)),
        ("linear", None, x + 4e9, D, {}, (0.9 - 5.6e9, 1.4)),
        ("linear", None, x.astype(np.float32), D.astype(np.float32), {}, (0.9, 1.4)),
        ("linear", None, x.astype(int), D.astype(int), {}, (0.9, 1.4)),
        ("linear", None, x, D, {"sample_weight": [2, 1, 0, 1]}, (13 / 12, 5 / 3)),
        ("linear", None, x, D, {"fit_intercept": False}, (0, 25 / 14)),
        ("linear", None, x, D, {"offset": 2 * x}, (0.9, -0.6)),
        ("linear", None, x, 2 * x + 1, {}, (1, 2)),
        ("pseudo_huber", None, np.empty((3, 0)), [10, 50, 900], {}, (50.0003116567,)),
        ("quantile", None, np.empty((5, 0)), [1, 2, 4, 8, 16], {"tau": 0.7}, (8,)),
        ("poisson", None, np.empty((3, 0)), [0, 2e9, 4e9], {}, (np.log(2e9),)),
    ],
)
def test_known_optimum(model, penalty, X, y, options, theta):
    result = symreg.solver(model, penalty=penalty).fit(X, y, **options)
    assert result.converged
    np.testing.assert_allclose(result.theta, theta, rtol=1e-8, atol=1e-14)


def test_the_lasso_gives_an_exact_zero():
    assert symreg.solver("lasso").fit(x, D, lam=2).theta.tolist() == [3, 0]


@pytest.mark.parametrize("tol", [1e-9, 1e-3])
@pytest.mark.parametrize("model", ["logistic", "probit", "cloglog", "focal"])
@pytest.mark.parametrize(
    ("X", "y", "kind"),
    [
        (x, [0, 0, 1, 1], "of complete"),
        ([0, 0, 2, 2], [0, 1, 1, 1], "of partial"),
        (x, [1, 1, 1, 1], ""),
    ],
)
def test_separation_is_named(model, X, y, kind, tol):
    module = symreg.solver(model)
    with pytest.warns(module.FitWarning, match=f"{kind}.* separation"):
        assert not module.fit(X, y, tol=tol).converged


@pytest.mark.parametrize(("kind", "tol"), [(np.asarray, 1e-9), (sparse.csr_array, 1e-3)])
@pytest.mark.parametrize("rows", [300, 40_000])
@pytest.mark.parametrize(
    ("model", "penalty"),
    [("logistic", None), ("poisson", None), ("tweedie", None), ("logistic", "l1")],
)
def test_one_rare_indicator_can_separate(model, penalty, rows, kind, tol):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(rows, 12)), rng.integers(2, size=rows)
    X[:, 0] = 0
    X[[5, 77], 0], y[[5, 77]] = 1, 0
    module = symreg.solver(model, penalty=penalty)
    with pytest.warns(module.FitWarning, match="partial"):
        assert not module.fit(kind(X), y, tol=tol, **({"lam": 0} if penalty else {})).converged


@pytest.mark.parametrize("model", ["logistic", "cloglog"])
def test_a_path_rests_once_a_level_penalty_lets_the_data_separate(model):
    rng = np.random.default_rng(0)
    module = symreg.solver(model, penalty="mcp")
    with pytest.warns(module.FitWarning, match="separation"):
        first, *_, last = module.path(rng.normal(size=(30, 70)), rng.integers(2, size=30))
    assert first.converged
    assert not last.converged
    assert last.iterations == 0


def test_a_penalty_does_not_hold_the_intercept():
    module = symreg.solver("logistic", penalty="l2")
    with pytest.warns(module.FitWarning, match="no optimum"):
        assert not module.fit(x, [0, 0, 0, 0], lam=1).converged


def test_a_loss_that_turns_flat_has_an_optimum_on_separated_data():
    for model in ("hinge", "squared_hinge"):
        result = symreg.solver(model).fit(x, [0, 0, 1, 1])
        assert result.converged
        assert result.objective < 1e-12


@pytest.mark.parametrize("loss", ["y*z", "abs(z - y) - 2*z", "-(z - y)^2", "exp(z) + y*z"])
def test_an_unbounded_objective_is_named(loss):
    module = symreg.solver(loss=loss)
    with pytest.warns(module.FitWarning, match="unbounded"):
        assert not module.fit(x, D).converged


@pytest.mark.parametrize("model", ["linear", "huber", "quantile"])
def test_rank_deficiency_is_named(model):
    module = symreg.solver(model, params={"delta": 9} if model == "huber" else {})
    with pytest.warns(module.FitWarning, match="rank deficient"):
        result = module.fit(np.hstack([x, x + 5]), D)
    assert result.coef[0] == pytest.approx(result.coef[1])
    if model != "quantile":
        np.testing.assert_allclose(result.theta, (-2.6, 0.7, 0.7))


@pytest.mark.parametrize("kind", [np.asarray, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("model", "rows"),
    [("linear", 300_000), ("logistic", 50_000), ("quantile", 200), ("hinge", 200)],
)
def test_an_indicator_for_every_level_fits_as_well_as_one_fewer(model, rows, kind):
    rng = np.random.default_rng(0)
    X = np.c_[np.eye(3)[rng.integers(3, size=rows)], rng.random((rows, 2)) < 0.5, np.ones(rows)]
    X[:, :3] *= 0.1  # whose sums are not exact
    X[:, 4] *= rng.normal(size=rows) if rows < 1_000 else 1
    y = rng.random(rows) < 0.2 + 3 * X[:, 0] + 0.3 * X[:, 3]
    module = symreg.solver(model)
    with pytest.warns(module.FitWarning, match="rank deficient: 2 of"):
        result = module.fit(kind(X), y)
    assert result.converged
    assert abs(result.coef[:3].sum()) < 1e-7
    best = module.fit(X[:, 1:-1], y).objective
    assert module.objective(result.theta, X, y) == pytest.approx(best, rel=1e-9)


@pytest.mark.parametrize("model", ["poisson", "gamma"])
def test_a_poor_start_is_not_taken_for_separation(model):
    rng = np.random.default_rng(0)
    X, y, module = rng.normal(size=(600, 30)), 1 + rng.poisson(1, 600), symreg.solver(model)
    result = module.fit(X, y, start=3 * rng.normal(size=31))
    assert result.objective == pytest.approx(module.fit(X, y).objective)


@pytest.mark.parametrize(
    ("model", "penalty"), [("logistic", None), ("logistic", "l1"), ("hinge", "l2")]
)
def test_the_iteration_limit_is_named(model, penalty):
    module = symreg.solver(model, penalty=penalty)
    with pytest.warns(module.FitWarning, match="iteration limit") as caught:
        assert not module.fit(x, B, max_iter=1, **({"lam": 0.01} if penalty else {})).converged
    assert caught[0].filename == __file__


def test_a_local_optimum_says_so_and_is_no_saddle():
    result = symreg.solver("cauchy").fit(np.empty((4, 0)), [-5, -5, 5, 5])
    assert result.local
    assert "local" in result.message
    assert abs(result.intercept) == pytest.approx(24**0.5)
    assert not symreg.solver("huber").fit(x, D).local


@pytest.mark.parametrize(
    ("model", "X", "y", "options", "words"),
    [
        ("linear", x, np.hstack([x, x]), {}, "one value for each"),
        ("linear", x, D[:3], {}, "one value for each"),
        ("linear", [[0], [np.nan], [1], [2]], D, {}, "row 1, column 0 is NaN"),
        ("linear", x, [1, 2, np.inf, 3], {}, "row 2 is inf"),
        ("linear", [["a"]] * 4, D, {}, "real numbers"),
        ("linear", np.empty((0, 2)), [], {}, "at least one row"),
        ("linear", x * 1e-200, D, {}, "rescale"),
        ("linear", np.ma.masked_equal(x, 1), D, {}, "masked"),
        ("linear", x, D, {"sample_weight": [1, -1, 1, 1]}, "negative"),
        ("linear", x, D, {"sample_weight": [0, 0, 0, 0]}, "all zero"),
        ("linear", x, D, {"start": [1, 2, 3]}, "start"),
        ("linear", x, D, {"tol": 0}, "tol"),
        ("logistic", x, [-1, 1, -1, 1], {}, "0 or 1.*row 0 is -1"),
        ("logistic", x, [1, 2, 1, 2], {}, "0 or 1.*row 1 is 2"),
        ("tweedie", x[:3], [0, 2, -1], {}, "0 or more.*row 2"),
        ("tweedie", x, D, {"power": 1}, r"power .* \(1, 2\)"),
        ("linex", x, D, {"a": 0}, "except 0"),
        ("ridge", x, D, {"lam": -1}, r"lam .* \[0, inf\)"),
    ],
)
def test_a_bad_argument_is_named(model, X, y, options, words):
    with pytest.raises(ValueError, match=words):
        symreg.solver(model).fit(X, y, **options)


@pytest.mark.parametrize("model", ["linear", "logistic", "quantile"])
@pytest.mark.parametrize("shape", [(40_000, 10), (300, 2_000)])
def test_a_nan_anywhere_in_a_large_x_is_found(model, shape):
    X = np.random.default_rng(0).normal(size=shape)
    X[201, 7] = np.nan
    with pytest.raises(ValueError, match="row 201, column 7"):
        symreg.solver(model, penalty="l2").fit(X, np.arange(len(X)) % 2, lam=1)
