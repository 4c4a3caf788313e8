import pickle

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import optimize, stats
from sklearn import config_context, datasets
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from symreg.sklearn import Classifier, Regressor


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "estimator",
    [
        Regressor(),
        Regressor("huber", penalty="l1", lam=0.1),
        Regressor("poisson", penalty="l2"),
        Regressor("quantile", penalty="ridge"),
        Regressor(loss="k*log(cosh(z - y))", params={"k": 2}, penalty="mcp"),
        Regressor("negative_binomial"),
        Classifier(),
        Classifier(penalty="l2", lam=1),
        Classifier("hinge", penalty="l2"),
        Classifier("cloglog", penalty="elasticnet"),
        Classifier("softmax_focal", penalty="l1"),
        Classifier("ordinal"),
    ],
    ids=str,
)
def test_check_estimator(estimator):
    results = check_estimator(estimator, on_fail=None)
    assert not [
        (each["check_name"], each["exception"]) for each in results if each["status"] == "failed"
    ]


def test_frames_and_string_labels_through_pickle():
    X, y = datasets.load_breast_cancer(return_X_y=True, as_frame=True)
    y = y.map({0: "malignant", 1: "benign"})
    ours = pickle.loads(pickle.dumps(Classifier(penalty="l2", lam=2).fit(X, y)))
    peer = LogisticRegression(alpha=2, solver="newton-cholesky", tol=1e-12).fit(X, y)
    assert list(ours.feature_names_in_) == list(X)
    assert (ours.predict(X) == peer.predict(X)).all()
    np.testing.assert_allclose(ours.predict_proba(X), peer.predict_proba(X), atol=1e-8)


def test_a_parallel_search_over_a_pipeline():
    X, y = datasets.load_diabetes(return_X_y=True)
    grid = {"regressor__lam": [0.1, 1e3], "regressor__params": [{"delta": 20}, {"delta": 60}]}
    pipeline = make_pipeline(StandardScaler(), Regressor("huber", penalty="l1"))
    search = GridSearchCV(pipeline, grid, n_jobs=2, error_score="raise").fit(X, y)
    assert search.best_params_["regressor__lam"] == 0.1
    assert search.best_score_ > 0.45


def test_only_a_probability_has_predict_proba():
    assert hasattr(Classifier("probit"), "predict_proba")
    assert not hasattr(Classifier("hinge"), "predict_proba")


def test_a_value_fixes_a_parameter_unless_it_is_estimated_too():
    X, y = datasets.load_diabetes(return_X_y=True)
    A = sm.add_constant(X := X[:, 2:4])
    fixed = Regressor("negative_binomial", params={"k": 2}).fit(X, y)
    peer = sm.GLM(y, A, sm.families.NegativeBinomial(alpha=0.5)).fit(tol=1e-12)
    assert (fixed.parameters_, fixed.log_likelihood_) == ({}, pytest.approx(peer.llf))
    free = Regressor("negative_binomial").fit(X, y)
    peer = sm.NegativeBinomial(y, A).fit(method="newton", disp=0)
    assert free.parameters_["k"] == pytest.approx(1 / peer.params[-1])
    started = Regressor("negative_binomial", params={"k": 2}, estimate=["k"]).fit(X, y)
    assert started.parameters_ == pytest.approx(free.parameters_)


@pytest.mark.parametrize("routing", [False, True])
def test_columns_and_features_are_split_into_folds(routing):
    X, y = datasets.load_diabetes(return_X_y=True)
    X, times, event = X[:, :4], np.minimum(y, 250), y < 250
    model, given = Regressor("weibull", vary=["shape"]), {"event": event, "features": X[:, 2:]}
    with config_context(enable_metadata_routing=routing):
        model = model.set_fit_request(features=True) if routing else model
        found = cross_validate(
            model, X, times, cv=2, params=given, return_estimator=True, error_score="raise"
        )
    picked = Regressor("weibull", vary={"shape": [2, 3]})
    picked.fit(X[221:], times[221:], event=event[221:])
    assert found["estimator"][0].parameters_["shape"] == pytest.approx(picked.parameters_["shape"])
    with pytest.raises(ValueError, match="pass features= again"):
        found["estimator"][0].predict_parameters(X)
    with pytest.raises(ValueError, match="does not split a dictionary"):
        model.fit(X[:99], times[:99], event=event[:99], features={"shape": X})


def test_a_classifier_whose_threshold_differs_by_row():
    rng = np.random.default_rng(0)
    X, floor = rng.normal(size=(60, 1)), rng.choice([0.1, 0.4], 60)

    def chance(theta):
        return floor + (1 - floor) * stats.logistic.cdf(theta[0] + X @ theta[1:])

    y = rng.random(60) < chance(np.array([-1, 2]))
    best = optimize.minimize(lambda t: -stats.bernoulli.logpmf(y, chance(t)).sum(), [0, 1]).x
    ours = Classifier(
        density="h^y*(1 - h)^(1 - y)",
        hypothesis="guess + (1 - guess)*sigmoid(z)",
        labels="binary",
        columns=["guess"],
        ranges={"guess": "(0, 1)"},
    )
    ours = pickle.loads(pickle.dumps(ours.fit(X, y, guess=floor)))
    assert ours.predict_proba(X, guess=floor)[:, 1] == pytest.approx(chance(best), abs=1e-4)
    logs = ours.predict_log_proba([[-1e4], [1e4]], guess=[0.1, 0.4])
    assert logs[0] == pytest.approx(np.log([0.9, 0.1]))
    assert logs[1, 0] == pytest.approx(np.log(0.6) - ours.theta_ @ [1, 1e4])
    assert (ours.predict(X, guess=floor) == (chance(best) > 0.5)).all()
    with pytest.raises(ValueError, match="guess="):
        ours.predict(X)


def test_features_must_have_the_columns_of_the_fit_in_their_order():
    X, y = datasets.load_diabetes(return_X_y=True, as_frame=True)
    Z = X[["bmi", "s5"]]
    model = Regressor("gaussian", vary=["sigma"])
    model = pickle.loads(pickle.dumps(model.fit(X, y, features=Z)))
    sigmas = model.predict_parameters(X, features={"sigma": Z})["sigma"]
    for wrong, words in ((Z[["s5", "bmi"]], "same order"), (X[["bmi", "age"]], "unseen")):
        with pytest.raises(ValueError, match=f"(?s)features of sigma.*{words}"):
            model.predict_parameters(X, features=wrong)
    with pytest.warns(UserWarning, match="feature names"):
        assert model.predict_parameters(X, features=Z.to_numpy())["sigma"] == pytest.approx(sigmas)
    with pytest.raises(ValueError, match="same order"):
        model.fit(X, y).predict_parameters(X, features=X.iloc[:, ::-1])
