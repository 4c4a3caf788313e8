"""Generated objectives in the real libraries."""

import lightgbm as lgb
import numpy as np
import pytest
import xgboost as xgb
from scipy.special import expit
from sklearn import datasets, metrics
from sklearn.model_selection import train_test_split

import symreg

pytestmark = pytest.mark.parametrize("target", ["xgboost", "lightgbm"])

DIABETES = datasets.load_diabetes(return_X_y=True, scaled=False)
CANCER = datasets.load_breast_cancer(return_X_y=True)


def boost(target, objective, start, X, y, weights, new, wrapper=False, rounds=30, metric=None):
    """Raw scores on `new`, and the last value of the metric on the training data."""
    begin, history = np.full(len(y), start), {}
    if target == "xgboost" and wrapper:
        model = xgb.XGBRegressor(
            objective=objective,
            n_estimators=rounds,
            max_depth=2,
            learning_rate=0.1,
            n_jobs=1,
            eval_metric=metric,
        )
        watched = {
            "eval_set": [(X, y)],
            "sample_weight_eval_set": [weights],
            "base_margin_eval_set": [begin],
        }
        model.fit(X, y, sample_weight=weights, base_margin=begin, verbose=False, **watched)
        scores = model.predict(new, output_margin=True, base_margin=np.full(len(new), start))
        history = model.evals_result()
    elif target == "xgboost":
        data = xgb.DMatrix(X, y, weight=weights, base_margin=begin)
        settings = {"max_depth": 2, "eta": 0.1, "nthread": 1} | (
            {} if callable(objective) else {"objective": objective}
        )
        custom = objective if callable(objective) else None
        model = xgb.train(
            settings,
            data,
            rounds,
            obj=custom,
            custom_metric=metric,
            evals=[(data, "all")],
            evals_result=history,
            verbose_eval=False,
        )
        scores = model.predict(
            xgb.DMatrix(new, base_margin=np.full(len(new), start)), output_margin=True
        )
    elif wrapper:
        model = lgb.LGBMRegressor(
            objective=objective, n_estimators=rounds, num_leaves=4, verbose=-1, n_jobs=1
        )
        watched = {
            "eval_X": X,
            "eval_y": y,
            "eval_sample_weight": [weights],
            "eval_init_score": [begin],
        }
        model.fit(X, y, sample_weight=weights, init_score=begin, eval_metric=metric, **watched)
        scores, history = start + model.predict(new, raw_score=True), model.evals_result_
    else:
        data = lgb.Dataset(X, y, weight=weights, init_score=begin)
        settings = {"objective": objective, "num_leaves": 4, "verbose": -1, "num_threads": 1}
        model = lgb.train(
            settings,
            data,
            rounds,
            valid_sets=[data],
            feval=metric,
            callbacks=[lgb.record_evaluation(history)],
        )
        scores = start + model.predict(new, raw_score=True)
    return scores, [values[-1] for data in history.values() for values in data.values()]


@pytest.mark.parametrize("wrapper", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("model", ["linear", "logistic"])
def test_the_built_in_objectives_are_reproduced(target, model, weighted, wrapper):
    X, y = DIABETES if model == "linear" else CANCER
    weights = np.random.default_rng(0).integers(1, 4, len(y)).astype(float) if weighted else None
    names = {
        "xgboost": ("reg:squarederror", "binary:logistic"),
        "lightgbm": ("regression", "binary"),
    }
    module = symreg.solver(model, target=target)
    start = module.initial_score(y, weights)
    theirs, _ = boost(target, names[target][model == "logistic"], start, X, y, weights, X, wrapper)
    ours, loss = boost(
        target, module.objective, start, X, y, weights, X, wrapper, metric=module.metric
    )
    np.testing.assert_allclose(
        module.transform(ours), theirs if model == "linear" else expit(theirs), rtol=1e-4, atol=1e-5
    )
    assert loss[-1] == pytest.approx(
        np.average(symreg.solver(model).row_loss(ours, y), weights=weights), rel=1e-4
    )


@pytest.mark.parametrize("unit", [1e-3, 1, 1e4])
@pytest.mark.parametrize(("model", "params"), [("logcosh", {}), ("quantile", {"tau": 0.9})])
def test_robust_losses_learn_from_unscaled_labels(target, model, params, unit):
    X, new, y, truth = train_test_split(DIABETES[0], unit * DIABETES[1], random_state=1)
    module = symreg.solver(model, params=params, target=target)
    start = module.initial_score(y)
    scores, _ = boost(target, module.objective, start, X, y, None, new, rounds=60)
    share = params.get("tau", 0.5)
    ours, constant = (
        metrics.mean_pinball_loss(truth, p, alpha=share)
        for p in (scores, np.full(len(new), np.quantile(y, share)))
    )
    assert ours < 0.88 * constant
    assert np.mean(truth <= scores) == pytest.approx(share, abs=0.12)


def test_focal_learns_and_its_hessian_is_labelled_and_positive(target):
    X, new, y, truth = train_test_split(*CANCER, random_state=0)
    module = symreg.solver("focal", target=target)
    scores, _ = boost(target, module.objective, module.initial_score(y), X, y, None, new, rounds=80)
    assert metrics.roc_auc_score(truth, scores) > 0.985
    gradient, hessian = module.objective(np.ones(101), np.linspace(-50, 50, 101))
    assert (hessian > 0).all()
    assert np.abs(gradient / hessian).max() <= 2
    assert "SUBSTITUTE" in module.__doc__


@pytest.mark.parametrize(
    ("model", "y", "score"),
    [
        ("linear", [10, 20, 60], 30),
        ("logistic", [0, 0, 0, 1], np.log(1 / 3)),
        ("poisson", [0, 2, 4], np.log(2)),
        ("quantile", [1, 5, 90], 5),
    ],
)
def test_initial_score(target, model, y, score):
    assert symreg.solver(model, target=target).initial_score(y) == pytest.approx(score, rel=1e-14)


def test_one_class_has_no_initial_score(target):
    with pytest.raises(ValueError, match="no constant score"):
        symreg.solver("logistic", target=target).initial_score([0, 0])


def test_weights_are_applied_exactly_once(target):
    X, y, weights = np.zeros((2, 1)), np.ones(2), np.array([1.0, 3])
    data = (
        xgb.DMatrix(X, y, weight=weights)
        if target == "xgboost"
        else lgb.Dataset(X, y, weight=weights).construct()
    )
    gradient, hessian = symreg.solver("linear", target=target).objective(np.zeros(2), data)
    assert (gradient.tolist(), hessian.tolist()) == ([-1, -3], [1, 3])
