"""Fits that find a likelihood's parameters, against SciPy, statsmodels and scikit-learn."""

import pickle

import likelihoods
import numpy as np
import pytest
import statsmodels.api as sm
from scipy import optimize, sparse, special, stats
from sklearn.linear_model import HuberRegressor, lasso_path
from statsmodels.othermod.betareg import BetaModel

import symreg

X = np.random.default_rng(0).normal(size=(400, 3))
A, Z = sm.add_constant(X), X @ [0.5, 0.1, -0.3]
ONES, SCALE = np.ones(400), {"s": "(0, inf)"}


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def warned(module, words, *data, **options):
    with pytest.warns(module.FitWarning, match=words) as caught:
        result = module.fit(*data, **options)
    assert caught[0].filename == __file__
    return result


@pytest.mark.parametrize("model", likelihoods.LAWS)
def test_scipy_finds_no_higher_likelihood_in_any_units(model):
    assert [likelihoods.fault(likelihoods.draw(model, seed)) for seed in range(4)] == [""] * 4


def test_the_negative_binomial_is_statsmodels(rng):
    y = rng.poisson(np.exp(1 + Z) * rng.gamma(2, 0.5, 400))
    module = symreg.solver("negative_binomial")
    peer = sm.NegativeBinomial(y, A).fit(method="newton", tol=1e-12, disp=0)
    result = module.fit(X, y)
    assert [*result.theta, 1 / result.parameters["k"]] == pytest.approx(peer.params)
    assert result.log_likelihood == pytest.approx(peer.llf, rel=1e-12)
    peer = sm.GLM(y, A, sm.families.NegativeBinomial(alpha=1 / 3)).fit(tol=1e-13)
    for fixed in (
        module.fit(X, y, k=3),
        symreg.solver("negative_binomial", params={"k": 3}).fit(X, y),
    ):
        assert fixed.theta == pytest.approx(peer.params) and not fixed.parameters
        assert fixed.log_likelihood == pytest.approx(peer.llf, rel=1e-12)


def test_a_precision_with_its_own_features_is_statsmodels(rng):
    own = rng.normal(size=(400, 2))
    y = likelihoods.proportions(Z, np.exp(3 + own[:, 0] / 2)).rvs(random_state=rng)
    peer = BetaModel(y, A, sm.add_constant(own)).fit(gtol=1e-10, disp=0)
    module = symreg.solver("beta", vary=["phi"])
    result = module.fit(X, y, features={"phi": own})
    assert [*result.theta, *result.parameters["phi"]] == pytest.approx(peer.params, abs=1e-6)
    found = module.predict_parameters(result, X, features={"phi": own})["phi"]
    assert found == pytest.approx(peer.predict(which="precision"), rel=1e-5)
    assert module.predict(result, X) == pytest.approx(peer.predict(), rel=1e-5)
    with pytest.raises(ValueError, match="features of its own"):
        module.objective(result, X, y)


def test_the_scale_of_hubers_loss_is_scikit_learns():
    data = sm.datasets.stackloss.load()
    result = symreg.solver("scaled_huber").fit(data.exog, data.endog)
    peer = HuberRegressor(alpha=0, tol=1e-12, max_iter=1000).fit(data.exog, data.endog)
    found = *result.coef, result.parameters["sigma"]
    assert found == pytest.approx([*peer.coef_, peer.scale_], abs=1e-3)
    assert result.log_likelihood is None and not result.local


def test_successes_among_trials_are_statsmodels(rng):
    y = rng.binomial(trials := rng.integers(1, 30, 400), special.expit(Z))
    result = symreg.solver("binomial").fit(X, y, trials=trials)
    peer = sm.GLM(np.c_[y, trials - y], A, sm.families.Binomial()).fit(tol=1e-13)
    assert result.theta == pytest.approx(peer.params)
    assert result.log_likelihood == pytest.approx(peer.llf, rel=1e-12)


def test_models_of_one_score_report_their_full_log_likelihood(rng):
    cases = {
        "linear": (Z + rng.normal(size=400), sm.OLS),
        "logistic": (1 * (rng.random(400) < special.expit(Z)), sm.Logit),
        "poisson": (rng.poisson(np.exp(Z)), sm.Poisson),
    }
    for model, (y, peer) in cases.items():
        found = symreg.solver(model).fit(X, y).log_likelihood
        assert found == pytest.approx(peer(y, A).fit(disp=0).llf, rel=1e-12)
    assert symreg.solver("huber").fit(X, Z + y).log_likelihood is None


@pytest.mark.parametrize(
    ("model", "edges"),
    [
        ("negative_binomial", {"k": np.inf}),
        ("zero_inflated_poisson", {"zero": 0}),
        ("zero_inflated_negative_binomial", {"zero": 0, "k": np.inf}),
    ],
)
def test_counts_that_vary_little_give_the_poisson_fit(model, edges, rng):
    y, module = rng.binomial(8, special.expit(Z)), symreg.solver(model)
    result, peer = warned(module, "edge of its range", X, y), sm.Poisson(y, A).fit(disp=0)
    assert result.converged and result.on_boundary and result.parameters == edges
    assert result.theta == pytest.approx(peer.params, abs=1e-8)
    assert result.log_likelihood == pytest.approx(peer.llf, rel=1e-10)
    assert module.objective(result, X, y) == pytest.approx(result.objective)


def test_light_tails_give_the_normal_fit(rng):
    y = 1e6 * (Z + rng.uniform(-1, 1, 400))
    result = warned(symreg.solver("student_t"), "nu goes to infinity", X, y)
    peer = sm.OLS(y, A).fit()
    assert result.theta == pytest.approx(peer.params)
    assert result.parameters == pytest.approx({"sigma": (peer.ssr / 400) ** 0.5, "nu": np.inf})


@pytest.mark.parametrize(
    ("model", "y", "words"),
    [
        ("gaussian", Z, "sigma goes to 0"),
        ("student_t", Z + np.cos(np.arange(400)) * (X[:, 0] > 1.3), "sigma goes to 0"),
        ("tobit", np.maximum(Z, 0), "sigma goes to 0"),
        ("beta", special.expit(Z), "phi goes to infinity"),
        ("weibull", np.exp(Z), "shape goes to infinity"),
    ],
)
def test_an_unbounded_likelihood_is_named(model, y, words):
    columns = {"event": ONES} if model == "weibull" else {}
    assert not warned(symreg.solver(model), f"unbounded as {words}", X, y, **columns).converged


def test_a_scale_that_one_row_sets_is_unbounded_there(rng):
    module, table = symreg.solver("gaussian", vary=["sigma"]), np.c_[X, np.arange(400) == 3]
    result = warned(module, "0 on some rows .through column 3", table, Z + rng.normal(size=400))
    assert not result.converged


def test_times_that_are_all_censored_have_no_optimum():
    assert not warned(symreg.solver("weibull"), "no optimum", X, np.exp(Z), event=0 * Z).converged


def test_a_parameter_that_the_coefficients_absorb_is_named(rng):
    entropy = {"loss": "-(y*log(h) + (1 - y)*log(1 - h))", "labels": "binary"}
    module = symreg.solver(hypothesis="sigmoid(z/s)", **entropy, estimate=["s"], ranges=SCALE)
    warned(module, "do not determine s", X, rng.random(400) < special.expit(Z))


def test_a_fit_passes_the_skew_normals_inflection(rng):
    density = "2/s*normal_pdf((y - z)/s)*normal_cdf(a*(y - z)/s)"
    module = symreg.solver(density=density, estimate=["s", "a"], ranges=SCALE)
    y = stats.skewnorm(-3, Z).rvs(random_state=rng)
    peer = optimize.minimize(
        lambda p: -stats.skewnorm.logpdf(y, p[4], A @ p[:4], p[5]).sum(), [0, 0.5, 0, 0, -3, 1]
    )
    result = module.fit(X, y)
    assert result.parameters["a"] == pytest.approx(peer.x[4], rel=1e-3)
    assert result.log_likelihood == pytest.approx(-peer.fun)


def test_a_density_with_a_kink_gives_the_median_and_the_mean_distance(rng):
    module = symreg.solver(density="exp(-abs(y - z)/s)/(2*s)", estimate=["s"], ranges=SCALE)
    y = Z + rng.laplace(size=400)
    result, peer = module.fit(X, y), sm.QuantReg(y, A).fit(p_tol=1e-12, max_iter=10_000)
    assert result.theta == pytest.approx(peer.params, abs=1e-5)
    assert result.parameters["s"] == pytest.approx(np.abs(peer.resid).mean())


@pytest.mark.parametrize(
    ("model", "columns", "words"),
    [
        ("weibull", {"event": [1, 0, 2]}, "event must be 0 or 1, but row 2 is 2"),
        ("weibull", {"event": [1, np.nan, 0]}, "event must be finite, but row 1"),
        ("weibull", {"event": [1, 0]}, "one value for each of 3 rows"),
        ("binomial", {"trials": [4, 2.5, 3]}, "row 1 is 2.5"),
        ("binomial", {"trials": [4, 1, 3]}, "row 1 has y = 2 and trials = 1"),
        ("tobit", {"sigma": -1}, "sigma must be in"),
    ],
)
def test_a_bad_value_is_named_with_its_row(model, columns, words):
    with pytest.raises(ValueError, match=words):
        symreg.solver(model).fit([0, 1, 2], [1, 2, 3], **columns)


def test_weights_repeat_rows_and_sparse_is_dense(rng):
    module, weights = (
        symreg.solver("gaussian", vary=["sigma"], penalty="l2"),
        rng.integers(4, size=400),
    )
    y, table = Z + rng.normal(size=400) * np.exp(X[:, 1] / 2), X * (X > 0)
    rows = np.arange(400).repeat(weights)
    repeated = module.fit(table[rows], y[rows] - Z[rows], lam=30)
    weighted = module.fit(sparse.csr_array(table), y, lam=30, sample_weight=weights, offset=Z)
    assert weighted.theta == pytest.approx(repeated.theta, abs=1e-7)
    assert weighted.parameters["sigma"] == pytest.approx(repeated.parameters["sigma"], abs=1e-7)
    assert weighted.log_likelihood == pytest.approx(repeated.log_likelihood)


def test_a_path_starts_from_the_constant_fit_and_matches_single_fits(rng):
    module = symreg.solver("gaussian", vary=["sigma"], penalty="l1")
    y = Z + rng.normal(size=400) * np.exp(X[:, 1] / 2)
    first, second, *others = module.path(X, y, count=12)
    assert first.theta == pytest.approx([y.mean(), 0, 0, 0])
    assert first.parameters["sigma"] == pytest.approx([np.log(y.std()), 0, 0, 0])
    assert second.coef.any() or second.parameters["sigma"][1:].any()
    for result in others[::3]:
        single = module.fit(X, y, lam=result.lam)
        assert single.objective == pytest.approx(result.objective, rel=1e-12)
        assert module.objective(result, X, y, lam=result.lam) == pytest.approx(result.objective)


def test_a_path_reaches_the_coefficients_of_every_score_in_any_units(rng):
    module = symreg.solver("gaussian", vary=["sigma"], penalty="l1")
    y = 1e5 * (Z + rng.normal(size=400) * np.exp(X[:, 1] / 2))
    last, free = module.path(X, y, count=12)[-1], module.fit(X, y, lam=0)
    assert last.log_likelihood == pytest.approx(free.log_likelihood, abs=0.01)


@pytest.mark.parametrize("unit", [1, 1e4])
def test_a_lasso_with_its_scale_finds_the_best_of_its_optima(unit, rng):
    """For any sigma, theta is a lasso's; so the best lies on scikit-learn's path."""
    table, module = rng.normal(size=(200, 20)), symreg.solver("gaussian", penalty="l1")
    y = unit * (table[:, :4] @ [5, 4, -3, 2] + rng.normal(size=200))
    table, y = table - table.mean(axis=0), y - y.mean()
    coefs = lasso_path(table, y, alphas=300, eps=1e-5, tol=1e-10)[1]
    losses = np.log(2 * np.pi * np.e * (y[:, None] - table @ coefs).var(axis=0)) / 2
    path = module.path(table, y, count=20)
    assert not path[0].coef.any() and 0 < np.count_nonzero(path[1].coef) < 12
    for result in (*path, *(module.fit(table, y, lam=each.lam) for each in path[:4])):
        assert result.objective <= min(losses + result.lam * np.abs(coefs).sum(axis=0)) + 1e-9


def test_a_result_pickles_and_serves_as_a_start(rng):
    module, y = symreg.solver("tobit"), np.maximum(Z + rng.normal(size=400), 0)
    result = pickle.loads(pickle.dumps(module.fit(X, y, tol=1e-12)))
    assert module.fit(X, y, start=result).iterations == 0
    assert module.fit(X, y, start=np.ones(4)).parameters == pytest.approx(result.parameters)
