import numpy as np
import pytest
import statsmodels.api as sm
from scipy import sparse, special, stats
from sklearn import datasets
from statsmodels.tools.numdiff import approx_fprime, approx_hess3

import symreg

X, y = datasets.load_diabetes(return_X_y=True, scaled=False)
A, HIGH = sm.add_constant(X), (y > 140).astype(float)
COUNTS = np.random.default_rng(0).integers(1, 4, len(y))
LOG = sm.families.links.Log()


@pytest.mark.parametrize(
    ("choices", "labels", "peer"),
    [
        ({"model": "linear"}, y, lambda: sm.OLS(y, A).fit()),
        ({"model": "linear", "fit_intercept": False}, y, lambda: sm.OLS(y, X).fit()),
        ({"loss": "(z - y)^2"}, y, lambda: sm.OLS(y, A).fit(cov_type="HC0")),
        ({"model": "logistic"}, HIGH, lambda: sm.Logit(HIGH, A).fit(disp=0)),
        ({"model": "probit"}, HIGH, lambda: sm.Probit(HIGH, A).fit(disp=0)),
        (
            {"model": "gamma"},
            y,
            lambda: sm.GLM(y, A, sm.families.Gamma(LOG)).fit(method="newton", tol=1e-13),
        ),
        (
            {"model": "poisson", "sample_weight": COUNTS, "offset": X[:, 2] / 50},
            y,
            lambda: sm.GLM(
                y, A, sm.families.Poisson(), freq_weights=COUNTS, offset=X[:, 2] / 50
            ).fit(tol=1e-13),
        ),
    ],
)
def test_inference_matches_statsmodels(choices, labels, peer):
    ours, theirs = symreg.infer(X=X, y=labels, **choices), peer()
    used = slice(-len(theirs.bse), None)
    np.testing.assert_allclose(ours.standard_errors[used], theirs.bse, rtol=1e-6)
    np.testing.assert_allclose(ours.p_values[used], theirs.pvalues, rtol=1e-4, atol=1e-200)
    np.testing.assert_allclose(
        ours.intervals(0.9)[used], theirs.conf_int(0.1), rtol=1e-5, atol=1e-9
    )


@pytest.mark.filterwarnings("ignore:X is rank deficient")
@pytest.mark.parametrize(
    ("model", "columns", "words"),
    [("ridge", [0], "penalty"), ("quantile", [0], "kinks"), ("linear", [0, 0], "singular")],
)
def test_a_fit_without_standard_errors_says_why(model, columns, words):
    with pytest.raises(ValueError, match=words):
        symreg.infer(model, X[:, columns], y)


RNG = np.random.default_rng(1)
FEW = RNG.normal(size=(400, 2)) + np.array([0, 3])
MEANS = np.exp(1 + 0.5 * FEW[:, 0])


def test_an_estimated_parameter_matches_statsmodels():
    counts = np.random.default_rng(2).negative_binomial(2, 2 / (2 + MEANS))
    ours = symreg.infer("negative_binomial", FEW, counts)
    theirs = sm.NegativeBinomial(counts, sm.add_constant(FEW)).fit(method="newton", disp=0)
    k, log_error = 1 / theirs.params[-1], theirs.bse[-1] / theirs.params[-1]
    np.testing.assert_allclose(ours.covariance, theirs.cov_params()[:-1, :-1], rtol=1e-6)
    assert ours.log_likelihood == pytest.approx(theirs.llf)
    assert ours.parameter_errors["k"] == pytest.approx(k * log_error)
    limits = k * np.exp(stats.norm.ppf([0.05, 0.95]) * log_error)
    assert ours.parameter_intervals(0.9)["k"] == pytest.approx(limits)


@pytest.mark.parametrize("kind", [np.array, sparse.csc_matrix])
def test_the_joint_covariance_with_a_column_features_weights_and_an_offset(kind):
    rng = np.random.default_rng(3)
    Z, weights, offset = (
        rng.integers(2, size=(400, 1)),
        rng.integers(3, size=400),
        FEW[:, 1] ** 2 / 9,
    )
    times, event = MEANS * rng.weibull(1 + Z[:, 0]), rng.random(400) < 0.7

    def cost(p):
        law = stats.weibull_min(
            np.exp(p[3] + Z @ p[4:]), scale=np.exp(p[0] + FEW @ p[1:3] + offset)
        )
        return -weights @ np.where(event, law.logpdf(times), law.logsf(times))

    data = {"event": event, "sample_weight": weights, "offset": offset}
    ours = symreg.infer(
        "weibull", kind(FEW), times, vary=["shape"], features={"shape": kind(Z)}, **data
    )
    expected = np.linalg.inv(approx_hess3(np.append(ours.theta, ours.parameters["shape"]), cost))
    np.testing.assert_allclose(ours.joint_covariance, expected, rtol=1e-4, atol=1e-7)
    assert ours.parameter_errors["shape"] == pytest.approx(expected.diagonal()[3:] ** 0.5, rel=1e-4)


def test_a_loss_that_is_no_likelihood_gets_the_joint_sandwich():
    labels = FEW[:, 0] + np.random.default_rng(4).standard_t(2, 400)

    def losses(p):
        sigma = np.exp(p[3])
        return sigma + 2 * sigma * special.huber(1.35, (p[0] + FEW @ p[1:3] - labels) / sigma)

    ours = symreg.infer("scaled_huber", FEW, labels)
    point = np.append(ours.theta, np.log(ours.parameters["sigma"]))
    bread = np.linalg.inv(approx_hess3(point, lambda p: losses(p).sum(), 1e-5))
    scores = approx_fprime(point, losses, centered=True)
    expected = bread @ scores.T @ scores @ bread
    np.testing.assert_allclose(ours.joint_covariance, expected, rtol=2e-3, atol=1e-6)


def test_an_edge_leaves_the_errors_of_the_limiting_model():
    counts = np.random.default_rng(5).binomial(30, MEANS / 30)
    with pytest.warns(UserWarning, match="k"):
        ours = symreg.infer("negative_binomial", FEW, counts)
    theirs = sm.Poisson(counts, sm.add_constant(FEW)).fit(disp=0)
    np.testing.assert_allclose(ours.joint_covariance, theirs.cov_params(), rtol=1e-6)
    assert np.isnan([ours.parameter_errors["k"], *ours.parameter_intervals()["k"]]).all()


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({}, "pass its values as event="),
        ({"event": 1, "vary": {"shape": [0]}}, "list of names"),
        ({"evnt": 1}, "Did you mean 'event'"),
        ({"event": 1, "features": {"shape": FEW}}, "none is named in vary"),
    ],
)
def test_a_slip_in_the_keywords_is_named(keywords, words):
    with pytest.raises(ValueError, match=words):
        symreg.infer("weibull", FEW, MEANS, **keywords)


def test_a_start_and_limits_reach_the_fit():
    with pytest.warns(UserWarning), pytest.raises(symreg.InputError, match="did not converge"):
        symreg.infer("negative_binomial", X, y, max_iter=1)
    usual = symreg.infer("negative_binomial", X, y)
    again = symreg.infer("negative_binomial", X, y, start=usual.fit, max_iter=1)
    np.testing.assert_allclose(again.joint_covariance, usual.joint_covariance, rtol=1e-6)
    assert symreg.infer("poisson", X, y, tol=0.1).fit.optimality > 1e-9


def test_a_start_chooses_among_optima():
    clusters = np.r_[np.linspace(-1, 1, 30), np.linspace(49, 51, 20)]
    x = np.tile([-1, 1], 25)
    found = [symreg.infer("cauchy", x, clusters, start=[at, 0]).theta[0] for at in (0, 50)]
    assert found == pytest.approx([0, 50], abs=0.2)


@pytest.mark.parametrize("mode", ["estimate", "vary"])
def test_a_parameter_of_a_scaled_likelihood_cannot_be_fitted(mode):
    with pytest.raises(symreg.InputError, match="power cannot be estimated or varied"):
        symreg.infer("tweedie", X, y, **{mode: ["power"]})


def test_a_parameter_of_a_scaled_likelihood_s_mean_can_be_fitted(tmp_path):
    (path := tmp_path / "floor.toml").write_text(
        'loss = "(h - y)^2/2"\nhypothesis = "base + exp(z)"\nlikelihood = "scaled"'
    )
    x = np.linspace(0, 2, 40)
    found = symreg.infer(path, x, 3 + np.exp(x) + 0.01 * np.cos(50 * x), estimate=["base"])
    assert found.parameters["base"] == pytest.approx(3, abs=0.05)
