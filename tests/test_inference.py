import numpy as np
import pytest
import statsmodels.api as sm
from sklearn import datasets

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
