import pickle

import numpy as np
import pytest
from sklearn import datasets
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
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
        Classifier(),
        Classifier(penalty="l2", lam=1),
        Classifier("hinge", penalty="l2"),
        Classifier("cloglog", penalty="elasticnet"),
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
    peer = LogisticRegression(C=0.5, solver="newton-cholesky", tol=1e-12).fit(X, y)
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


def test_three_classes_get_a_clear_error():
    with pytest.raises(ValueError, match=r"Only binary.*3 classes"):
        Classifier().fit(*datasets.load_iris(return_X_y=True))


def test_only_a_probability_has_predict_proba():
    assert hasattr(Classifier("probit"), "predict_proba")
    assert not hasattr(Classifier("hinge"), "predict_proba")
