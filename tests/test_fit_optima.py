"""A fit never claims an optimum that it has not reached, and says why there is none."""

import pickle
import subprocess
import sys

import hard_fits
import numpy as np
import pandas as pd
import pytest
from hard_fits import CROSS_ENTROPY
from scipy import sparse

import symreg

pytestmark = pytest.mark.filterwarnings("error")

KINDS = [np.asarray, sparse.csr_array]
LOG_BINOMIAL = {"loss": CROSS_ENTROPY, "hypothesis": "exp(z)", "labels": "binary"}
IDENTITY_POISSON = {"loss": "h - y*log(h)", "labels": "nonnegative"}


@pytest.mark.parametrize("kind", hard_fits.KINDS)
@pytest.mark.parametrize("seed", range(12))
def test_random_hard_problems(kind, seed):
    kind(seed)


@pytest.mark.parametrize("label", [1e11, 1e20, -1e100])
@pytest.mark.parametrize("options", [{"lam": 0.05}, {}])
def test_a_huge_label_hides_no_other_row_from_a_quantile(options, label):
    x = np.arange(1.0, 10)
    y = np.where(x == 5, label, 2 * x + 1)
    result = symreg.solver("quantile", penalty="l1" if options else None).fit(x, y, **options)
    assert result.converged
    np.testing.assert_allclose(result.theta, (1, 2), rtol=1e-9)


def test_a_huge_label_hides_no_other_row_from_the_lasso():
    x = np.arange(1.0, 10)
    module, y = symreg.solver("lasso"), np.where(x == 5, 1e11, 2 * x + 1)
    for result in [module.fit(x, y, lam=1), *module.path(x, y, [5, 4, 3, 2, 1])]:
        assert result.converged
        assert result.coef[0] == pytest.approx(2 - result.lam / x.var(), rel=1e-4)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("cell", [-999999999, -1e30])
def test_a_huge_cell_is_no_separation(cell, kind):
    X = kind(np.array([[cell], [1], [2], [3], [4], [5], [6.0]]))
    result = symreg.solver("logistic").fit(X, [0, 0, 0, 1, 0, 1, 1])
    assert result.converged
    np.testing.assert_allclose(result.theta, (-4.24909655, 1.21402759), rtol=1e-8)


DOSES = np.repeat([0, 1, 2, 3], [10, 10, 10, 2])
CASES = np.concatenate([np.arange(n) < k for k, n in [(2, 10), (4, 10), (7, 10), (2, 2)]])


@pytest.mark.parametrize(
    ("choices", "x", "y", "theta"),
    [
        (LOG_BINOMIAL, DOSES, CASES, (-1.38641107442, 0.46213702481)),
        (IDENTITY_POISSON, np.repeat([0, 1, 2, 3], 2), [0, 0, 1, 0, 3, 2, 7, 5], (0, 1.5)),
        ({"loss": "(sqrt(z) - y)^2"}, [0, 0, 1, 1], [-1, -2, 1, 3], (0, 4)),
        ({"loss": "abs(sqrt(z) - y)"}, [0, 0, 1, 1, 1], [-1, -2, 1, 2, 3], (0, 4)),
        ({"loss": "(sqrt(1 - z^2) + y)^2 + z"}, [0, 0, 1, 1], [1, 2, 1, 3], (-1, 0)),
    ],
)
def test_an_optimum_on_the_boundary_is_reached_and_named(choices, x, y, theta):
    module = symreg.solver(**choices)
    result = module.fit(x, y, start=[-0.5, 0] if theta[0] == -1 else None)
    assert result.converged and result.on_boundary
    assert "boundary" in result.message and module.FACTS["domain"] in result.message
    np.testing.assert_allclose(result.theta, theta, atol=1e-8)
    assert module.objective(result.theta, x, y) == pytest.approx(result.objective)  # so, finite


def test_an_optimum_inside_the_domain_is_not_said_to_be_on_its_boundary():
    result = symreg.solver(**IDENTITY_POISSON).fit([0, 0, 1, 1], [1, 3, 4, 6])
    assert result.converged and not result.on_boundary
    np.testing.assert_allclose(result.theta, (2, 3))


def test_a_start_is_found_inside_the_domain():
    module = symreg.solver(**IDENTITY_POISSON)
    assert module.fit([1, 2, 3], [1, 5, 6], fit_intercept=False).coef[0] == pytest.approx(2)
    result = module.fit(np.empty((2, 0)), [3, 3], offset=[-100, 100])
    assert result.intercept == pytest.approx((3 + (9 + 4e4) ** 0.5) / 2)
    with pytest.raises(ValueError, match="domain"):
        module.fit([-1, 1], [1, 1], fit_intercept=False)


def test_a_boundary_gives_no_standard_errors():
    with pytest.raises(symreg.InputError, match="boundary"):
        symreg.infer(None, DOSES, CASES, **LOG_BINOMIAL)


def test_a_boundary_is_reached_though_most_rows_have_no_slope():
    x, y = np.array([8.0, 9000, 8000, 6000, 1800, 7100, 2500]), [1, 0, 0, 0, 1, 0, 0]
    result = symreg.solver(**LOG_BINOMIAL).fit(x, y, offset=np.full(7, 0.2), fit_intercept=False)
    assert result.on_boundary and result.coef[0] == pytest.approx(-0.2 / 8)


@pytest.mark.parametrize("model", ["poisson", "negative_binomial", "tweedie"])
def test_separation_is_found_where_the_other_rows_fit_exactly(model):
    module, X = symreg.solver(model), [[2, 2], [1, 1], [2, 1], [1, 1], [0, 2], [0, 0]]
    with pytest.warns(module.FitWarning, match="partial"):
        assert not module.fit(X, [0, 0, 0, 0, 0, 2]).converged


@pytest.mark.parametrize("model", ["linear", "huber", "quantile"])
def test_huge_cells_that_swamp_two_columns_at_once_are_refused(model):
    X = frame()
    X.loc[:2, ["age", "sex"]] = 1e18
    with pytest.raises(ValueError, match="same rows of columns 'age' and 'sex'"):
        symreg.solver(model).fit(X, X.dose + X.site**2)


def test_a_score_far_beyond_overflow_does_not_stop_a_fit():
    X, module = frame().to_numpy(copy=True), symreg.solver("cloglog")
    y = X[:, 0] + X[:, 1] > 0
    X[0, 0], y[0] = 9999, True
    expected = module.fit(X[1:, 0], y[1:]).theta
    np.testing.assert_allclose(module.fit(X[:, 0], y).theta, expected, rtol=1e-7)


def test_a_loss_can_outrun_a_convex_penalty():
    module = symreg.solver(loss="-y*z", penalty="l1")
    with pytest.warns(module.FitWarning, match="unbounded"):
        module.fit([-1, 0, 1], [-1, 0, 1], lam=0.1, fit_intercept=False)


def frame():
    rng = np.random.default_rng(0)
    return pd.DataFrame(rng.normal(size=(200, 4)), columns=["age", "dose", "sex", "site"])


def test_the_columns_that_separate_are_named():
    X, module = frame(), symreg.solver("logistic")
    with pytest.warns(module.FitWarning, match=r"of complete separation.* in column 'dose'\."):
        module.fit(X, X.dose > 0.3)
    y = X.age + X.dose.to_numpy()[::-1] > 0
    X["sex"], X["site"] = (X.sex > 1.5) & y, (X.site > 1.5) & ~y
    with pytest.warns(module.FitWarning, match=r"partial.* in columns 2 and 3\."):
        module.fit(X.to_numpy(float), y)


def test_the_columns_that_depend_on_each_other_are_named():
    X, module = frame(), symreg.solver("linear")
    X["site"] = X.age - 2 * X.sex
    with pytest.warns(module.FitWarning, match=r"involves columns 'age', 'sex' and 'site'\."):
        module.fit(X, X.dose)


def test_the_command_names_columns(cli, tmp_path):
    X = frame()
    X.assign(y=1 * (X.dose > 0.3)).to_csv(tmp_path / "d.csv", index=False)
    _, out, err = cli("fit", "logistic", "--data", tmp_path / "d.csv", "--response", "y")
    assert "in column 'dose'" in out + err


def test_a_bounded_loss_that_runs_away_does_not_claim_separation():
    module = symreg.solver(loss="abs(h - y)", hypothesis="sigmoid(z)", labels="binary")
    with pytest.warns(module.FitWarning, match="no optimum") as caught:
        assert not module.fit(np.arange(8), [0, 0, 0, 1, 0, 1, 1, 1]).converged
    assert "separation" not in str(caught[0].message)


def in_a_new_process(value, expression):
    code = f"import pickle, sys; it = pickle.load(sys.stdin.buffer); print({expression})"
    run = subprocess.run(
        [sys.executable, "-c", code], input=pickle.dumps(value), capture_output=True
    )
    assert not run.returncode, run.stderr.decode()
    return run.stdout.decode().strip()


def test_results_and_functions_pickle_across_processes():
    module, x, y = symreg.solver("poisson"), [0, 1, 2, 3], [1, 3, 2, 6]
    result, inference = module.fit(x, y), symreg.infer("poisson", x, y)
    steps = module.gradient_descent(x, y)
    assert isinstance(result, module.Result)
    expression = (
        f"it[0].coef[0], it[1].standard_errors[1], len(it[2].history), it[3]({x}, {y}).coef[0]"
    )
    expected = result.coef[0], inference.standard_errors[1], 1000, result.coef[0]
    found = in_a_new_process((result, inference, steps, module.fit), expression)
    assert found == " ".join(map(str, expected))


@pytest.mark.parametrize("target", ["xgboost", "lightgbm"])
def test_a_boosting_wrapper_pickles_with_its_parameters(target, monkeypatch):
    module, library = symreg.solver("expectile", target=target), pytest.importorskip(target)
    monkeypatch.setitem(module.PARAMETERS, "tau", 0.9)
    wrapper = getattr(library, "XGBRegressor" if target == "xgboost" else "LGBMRegressor")
    X, y = frame().to_numpy(), frame().age.to_numpy()
    model = wrapper(objective=module.objective, n_estimators=3, n_jobs=1).fit(X, y)
    found = in_a_new_process((model, X, y), "it[0].fit(*it[1:]).predict(it[1]).mean()")
    assert float(found.split()[-1]) == pytest.approx(model.predict(X).mean())
