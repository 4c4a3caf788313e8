"""`Classifier` and `infer` with classes, against scikit-learn and statsmodels."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import sparse, special, stats
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer
from statsmodels.tools.numdiff import approx_fprime, approx_hess3

import symreg
from symreg.sklearn import Classifier, Regressor

RNG = np.random.default_rng(0)
X = RNG.normal(size=(150, 2))
Y = (X @ [[1, 0, -1], [0, 1, 0]] + RNG.gumbel(size=(150, 3))).argmax(axis=1)
WEIGHTS = RNG.integers(4, size=150)
NAMES = ["low", "medium", "high"]
TEXTS = np.take(NAMES, Y)


@pytest.mark.parametrize(
    ("penalty", "l1_ratio", "class_weight"),
    [("l2", 0, "balanced"), ("l1", 1, {"low": 3}), ("elasticnet", 0.5, None)],
)
def test_the_default_is_scikit_learns_multinomial_fit(penalty, l1_ratio, class_weight):
    peer = LogisticRegression(alpha=9, l1_ratio=l1_ratio, class_weight=class_weight)
    peer.set_params(solver="saga", tol=1e-11, max_iter=9999, random_state=0).fit(X, TEXTS, WEIGHTS)
    m = WEIGHTS @ np.where(Y == 0, 3 if penalty == "l1" else 1, 1)
    ours = Classifier(penalty=penalty, lam=9 / m if l1_ratio else 9, class_weight=class_weight)
    ours = pickle.loads(pickle.dumps(ours.fit(X, TEXTS, WEIGHTS)))
    assert ours.coef_ == pytest.approx(peer.coef_, abs=1e-6)
    assert ours.intercept_ == pytest.approx(peer.intercept_, abs=1e-6)
    for method in ("decision_function", "predict_proba", "predict_log_proba"):
        assert getattr(ours, method)(X) == pytest.approx(getattr(peer, method)(X), abs=1e-5)
    assert (ours.predict(X) == peer.predict(X)).all()


@pytest.mark.parametrize(
    ("model", "law"),
    [("logistic", stats.logistic), ("probit", stats.norm)],
)
def test_log_probabilities_of_two_classes_hold_in_both_tails(model, law):
    ours = Classifier(model).fit(X, Y > 0)
    z = (far := np.vstack([20 * X, 2000 * X])) @ ours.coef_[0] + ours.intercept_
    expected = np.column_stack([law.logcdf(-z), law.logcdf(z)])
    np.testing.assert_allclose(ours.predict_log_proba(far), expected, rtol=1e-11, atol=1e-300)


def test_log_probabilities_of_more_classes_hold_in_the_tails():
    ours = Classifier().fit(X, Y)
    expected = special.log_softmax(ours.decision_function(2000 * X), axis=1)
    assert ours.predict_log_proba(2000 * X) == pytest.approx(expected, rel=1e-12, abs=1e-15)


def test_ordered_texts_fit_as_their_ranks_and_score_rightly():
    ranked = Classifier("ordinal").fit(X, Y)
    graded = pd.Series(pd.Categorical(TEXTS, ["none", *NAMES], ordered=True))
    for ours in (
        Classifier("ordinal", order=NAMES).fit(X, TEXTS),
        Classifier("ordinal").fit(X, graded),
    ):
        ours = pickle.loads(pickle.dumps(ours))
        assert list(ours.order_) == NAMES and ours.cuts_ == pytest.approx(ranked.cuts_)
        assert (ours.predict(X) == np.take(NAMES, ranked.predict(X))).all()
        score = get_scorer("neg_log_loss")(ours, X, TEXTS)
        assert score == pytest.approx(ranked.log_likelihood_ / len(X))
    with pytest.warns(UserWarning, match="high < low < medium"):
        Classifier("ordinal").fit(X, TEXTS)


def test_the_best_guess_need_not_have_the_highest_score():
    ours = Classifier(loss="sum((z + y)^2)").fit(X, Y)
    assert not hasattr(ours, "predict_proba")
    assert (ours.predict(X) == (X @ ours.coef_.T + ours.intercept_).argmin(axis=1)).all()


@pytest.mark.parametrize(
    ("estimator", "words"),
    [
        (Classifier("logistic"), "Only binary.*3 classes.*softmax"),
        (Regressor("softmax"), "use Classifier"),
        (Regressor("ordinal"), "use Classifier"),
        (Classifier("ordinal", order=[0, 1]), "class 2, which order lacks"),
        (Classifier("ordinal", order=NAMES), "number text labels alphabetically"),
        (Classifier(order=[0, 1, 2]), "order is for ordered classes"),
        (Classifier("ordinal", order=[0, 1, 2, 1]), "1 more than once"),
        (Classifier(class_weight={1: -1}), "gives 1 -1"),
        (Classifier(class_weight="auto"), "'balanced' or None"),
    ],
)
def test_a_bad_choice_is_named(estimator, words):
    with pytest.raises(ValueError, match=words):
        estimator.fit(X, Y)


@pytest.mark.parametrize(
    ("table", "has_intercept"), [(np.array, True), (sparse.csr_array, True), (np.array, False)]
)
def test_errors_against_a_baseline_are_statsmodels(table, has_intercept, monkeypatch):
    monkeypatch.setattr("symreg.inference.classes.BLOCK_ENTRIES", 400)
    wide = np.c_[X + 1, X[:, 0] ** 2]  # with more columns than classes, the sums go another way
    options = {"sample_weight": WEIGHTS, "fit_intercept": has_intercept, "baseline": 2}
    ours, rows = symreg.infer("softmax", table(wide), Y, **options), np.repeat(range(150), WEIGHTS)
    A = sm.add_constant(wide) if has_intercept else wide
    peer, used = sm.MNLogit((Y[rows] + 1) % 3, A[rows]).fit(disp=0), np.s_[-A.shape[1] :, :2]
    assert ours.theta[used] == pytest.approx(peer.params) and not ours.theta[:, 2].any()
    assert ours.standard_errors[used] == pytest.approx(peer.bse)
    assert ours.p_values[used] == pytest.approx(peer.pvalues, rel=1e-5)
    assert ours.intervals()[used] == pytest.approx(peer.conf_int().transpose(1, 0, 2))


def test_a_loss_that_is_no_likelihood_gets_the_sandwich():
    offset = np.cos(np.arange(450)).reshape(150, 3) / 3
    ours = symreg.infer("softmax_focal", X, Y, offset=offset)

    def losses(free):
        z = sm.add_constant(X) @ np.insert(free.reshape(3, 2), 0, 0, axis=1) + offset
        h = special.softmax(z, axis=1)[range(150), Y]
        return -((1 - h) ** 2) * np.log(h)

    free = ours.theta[:, 1:].ravel()
    influence = approx_fprime(free, losses) @ np.linalg.inv(
        approx_hess3(free, lambda t: losses(t).sum())
    )
    assert ours.standard_errors[:, 1:].ravel() == pytest.approx(
        np.linalg.norm(influence, axis=0), 1e-4
    )


def test_a_loss_that_a_shift_changes_has_no_baseline():
    ours = symreg.infer(X=X, y=Y, loss="sum((z + y)^2)")
    peers = [sm.OLS(-1.0 * (k == Y), sm.add_constant(X)).fit(cov_type="HC0") for k in range(3)]
    assert ours.baseline is None
    assert pytest.approx(np.array([peer.bse for peer in peers])) == ours.standard_errors.T


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_an_empty_class_is_left_out():
    gapped = np.take([1, 2, 4], Y)
    ours, plain = symreg.infer("softmax", X, gapped), symreg.infer("softmax", X, Y)
    assert ours.baseline == 1 and np.isnan(ours.standard_errors[:, [0, 3]]).all()
    assert ours.standard_errors[:, [1, 2, 4]] == pytest.approx(plain.standard_errors)
    ours, plain = symreg.infer("ordinal", X, gapped, classes=6), symreg.infer("ordinal", X, Y)
    assert ours.standard_errors == pytest.approx(plain.standard_errors)
    expected = [np.nan, *plain.cut_errors[[0, 1, 1]], np.nan]
    assert ours.cut_errors == pytest.approx(expected, nan_ok=True)


def test_the_errors_of_cuts_are_those_of_the_whole_hessian():
    ours = symreg.infer("ordinal", X + 5, Y, sample_weight=WEIGHTS, offset=X[:, 0] ** 2)

    def total(p):
        z, cuts = (X + 5) @ p[:2] + X[:, 0] ** 2, np.r_[-np.inf, p[2:], np.inf]
        return -WEIGHTS @ np.log(special.expit(cuts[Y + 1] - z) - special.expit(cuts[Y] - z))

    expected = np.linalg.inv(approx_hess3(np.r_[ours.theta[1:], ours.cuts], total))
    assert ours.joint_covariance[1:, 1:] == pytest.approx(expected, rel=1e-4)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_fit_without_standard_errors_says_why(monkeypatch):
    with pytest.raises(ValueError, match=r"no standard errors.*separation"):
        symreg.infer("softmax", np.c_[X, Y == 2], Y)
    with pytest.raises(ValueError, match="a class that has rows"):
        symreg.infer("softmax", X, Y, baseline=3)
    monkeypatch.setattr("symreg.inference.classes.MOST_COEFFICIENTS", 8)
    with pytest.raises(ValueError, match=r"9 coefficients.*no standard errors"):
        symreg.infer("softmax", X, Y)
