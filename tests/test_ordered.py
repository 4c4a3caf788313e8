"""Ordered classes: the model, its derivation, its kernels and its fits."""

import pickle
import warnings
from dataclasses import replace

import numpy as np
import pytest
import sympy as sp
from ordered_links import LINKS, excesses, gradients, simulate
from scipy import sparse
from statsmodels.miscmodels.ordinal_model import OrderedModel

import symreg
from symreg.calculus.ordered.calculus import OrderedCalculus
from symreg.errors import InputError
from symreg.model.model import Model
from symreg.model.spec import from_table, resolve
from symreg.pipeline import exposition_of
from symreg.runtime.result import FitWarning
from symreg.steps.terms import Formula, Minus

pytestmark = pytest.mark.xdist_group("ordered")

LOGIT = LINKS["logit"]
GENERATED = ("logit", "probit", "cloglog", "cauchit", "laplace")
TARGETS = ("numpy", "textbook")
SCALED = {"hypothesis": "e + (1 - e)*sigmoid(z/s)", "params": {"e": 0}, "columns": ["s"]}
X, y = simulate(LOGIT, 300, 4, 4)
rng = np.random.default_rng(5)


def fit(X, y, **options):
    return LOGIT.solver().fit(X, y, **options)


def assert_optimal(link, result, X, y, **data):
    assert result.converged
    assert (np.diff(result.cuts) > 0).all()
    in_theta, in_cuts = gradients(link, result, X, y, **data)
    assert (np.abs(in_theta) <= 1e-7 * abs(X).mean(axis=0)).all()
    assert np.abs(in_cuts).max() < 1e-7


# ---- The model


@pytest.mark.parametrize("choices", [{}, {"loss": "-sum(y*log(h))"}, {"density": "h"}])
def test_the_likelihood_may_be_spelled_or_left_out(choices):
    spec = resolve(labels="ordered", hypothesis="normal_cdf(z)", **choices)
    named = resolve("ordinal", hypothesis="normal_cdf(z)")
    assert exposition_of(spec).calculus.loss == exposition_of(named).calculus.loss
    assert from_table(spec.to_table()) == spec


@pytest.mark.parametrize(
    ("choices", "cause"),
    [
        ({"hypothesis": "tanh(z)"}, "runs from -1 to 1"),
        ({"hypothesis": "sigmoid(-z)"}, "runs from 1 to 0"),
        ({"hypothesis": "sigmoid(z^3 - z)"}, "falls at z"),
        ({"hypothesis": "sigmoid(z + sign(z))"}, "not continuous at z = 0"),
        ({"hypothesis": "sqrt(z)"}, "has no value"),
        ({"loss": "sum((y - h)^2)"}, "take no other loss"),
        ({"hypothesis": "sigmoid(z/s)", "estimate": ["s"]}, "cannot estimate"),
    ],
)
def test_other_formulas_are_refused(choices, cause):
    with pytest.raises(InputError, match=cause):
        symreg.derive(labels="ordered", **choices)


# ---- The derivation


@pytest.mark.parametrize("name", LINKS)
def test_every_step_is_proved(name):
    steps = symreg.derive("ordinal", **LINKS[name].choices).steps
    assert {step.status for step in steps} == {"definition", "proved"}
    assert ("Convexity" if LINKS[name].is_convex else "The loss is not convex") in [
        step.title for step in steps
    ]


def test_a_slip_in_any_line_is_caught():
    def slipped(term):
        return replace(term, value=term.value + 1) if isinstance(term, Formula) else Minus(term)

    for step in symreg.derive("ordinal", penalty="l2").steps:
        for line in step.equations if step.status == "proved" else ():
            wrong = replace(line, sides=(*line.sides[:-1], slipped(line.sides[-1])))
            assert replace(step, equations=(wrong,)).status in ("refuted", "unknown"), line


def test_the_logit_slope_is_the_textbook_one():
    derivation = symreg.derive("ordinal")
    z, lower, upper = sp.symbols("z lower upper", real=True)
    known = 1 - sum(1 / (1 + sp.exp(z - cut)) for cut in (lower, upper))
    assert abs((derivation.gradient - known).subs({z: 0.3, lower: -1, upper: 0.5})) < 1e-14


# ---- The kernels


@pytest.mark.parametrize("name", GENERATED)
def test_kernels_are_accurate_in_both_tails(name):
    link, cuts = LINKS[name], np.array([-np.inf, -0.4, 0.7, np.inf])
    points = [(0.1, 1, 150), (-2.0, 0, 150), (-12.0, 1, 180), (745.0, 1, 420), (-700.0, 2, 420)]
    for z, label, digits in points:
        computed = link.solver().row_derivatives(z, label, cuts=cuts[1:3])
        found = excesses(link, computed, (z, *cuts[label : label + 2]), digits)
        assert max(found.values()) <= 1, (z, label, found)


@pytest.mark.parametrize("name", ["probit", "laplace"])
def test_a_narrow_class_keeps_its_digits(name):
    link, cuts = LINKS[name], [-1e-9, 2e-9]
    for z in (5e-10, 3.0, -300.0):
        found = excesses(link, link.solver().row_derivatives(z, 1, cuts=cuts), (z, *cuts), 150)
        assert max(found[scores] for scores in [(), (1,), (2,), (1, 1), (1, 2), (2, 2)]) <= 1


def test_predictions_sum_to_one_and_their_logs_stay_finite():
    model = LINKS["probit"].solver()
    result = model.fit(X, y)
    assert np.allclose(model.predict(result, 5 * X).sum(axis=1), 1, rtol=0, atol=1e-14)
    assert np.isfinite(logs := model.predict_log(result, 200 * X)).all()
    losses = model.row_loss(200 * X @ result.coef, y, cuts=result.cuts)
    assert np.allclose(logs[np.arange(len(y)), y], -losses, rtol=1e-12, atol=0)


# ---- Fits


@pytest.mark.parametrize("name", ["logit", "probit"])
def test_it_matches_statsmodels(name):
    peer = OrderedModel(y, X, distr=name)
    known = peer.fit(method="bfgs", gtol=1e-9, disp=0, skip_hessian=True, warn_convergence=False)
    result = LINKS[name].solver().fit(X, y)
    assert np.allclose(result.coef, known.params[:4], atol=1e-5)
    assert np.allclose(result.cuts, peer.transform_threshold_params(known.params)[1:-1], atol=1e-5)
    assert result.log_likelihood == pytest.approx(known.llf, rel=1e-11)
    assert np.allclose(LINKS[name].solver().predict(result, X), known.predict(X), atol=1e-5)


@pytest.mark.parametrize(
    ("name", "known"),
    [
        ("logit", [-1.3443834, 1.2508088, 3.4668869, 5.0064042, 2.5031020, 1.5277977, -86.4919234]),
        ("cloglog", [-1.7400824, 0.2963291, 1.7288553, 2.596797, 1.6057601, 0.8597137, -86.634079]),
    ],
)
def test_it_matches_clm_on_the_wine_ratings(name, known):
    """Randall's (1989) counts by temperature and contact, and the answers of R's ordinal::clm."""
    counts = [[4, 9, 5, 0, 0], [1, 7, 8, 2, 0], [0, 5, 8, 3, 2], [0, 1, 5, 7, 5]]
    table, ratings = np.repeat([[0, 0], [0, 1], [1, 0], [1, 1]], 5, axis=0), np.arange(20) % 5
    result = LINKS[name].solver().fit(table, ratings, sample_weight=np.ravel(counts))
    assert np.allclose(
        [*result.cuts, *result.coef, result.log_likelihood], known, atol=1e-6, rtol=0
    )


def test_a_cut_in_a_wide_gap_is_not_separation():
    column = np.array([0, 1, 2, 3, 4, 5, 400, 401, 402, 403.0])
    labels = np.array([0, 0, 1, 0, 1, 1, 2, 3, 2, 3])
    assert_optimal(LOGIT, fit(column, labels), column[:, None], labels)


@pytest.mark.parametrize("name", GENERATED)
def test_hard_data_reaches_the_optimum(name):
    link, huge = LINKS[name], X.copy()
    huge[np.argmax(y), 0] = 1e9 * np.sign(fit(X, y).coef[0])
    tables = [X * [1e-9, 1, 1e9, 1] + [0, 1e5, 0, 0], np.vander(X[:, 0] + 5, 8)[:, :-1], huge]
    cases = [(table, y) for table in (*tables, sparse.csr_array(X * (X > 0.5)), X[:, :0])]
    cases += [simulate(link, 400, 3, classes) for classes in (2, 200)]
    cases += [simulate(link, 20_000, 40, 5), simulate(link, 500, 3, 6, signal=30)]
    for table, labels in cases:
        assert_optimal(link, link.solver().fit(table, labels), table, labels)
    weights, offset = 10 ** rng.uniform(-4, 4, len(y)), rng.normal(size=len(y))
    result = link.solver().fit(X, y, sample_weight=weights, offset=offset)
    assert_optimal(link, result, X, y, weights=weights, offset=offset)
    assert result.local != link.is_convex


def test_a_weight_counts_rows_and_a_result_pickles():
    counts = rng.integers(3, size=len(y))
    weighted = pickle.loads(pickle.dumps(fit(X, y, sample_weight=counts)))
    repeated = fit(X.repeat(counts, axis=0), y.repeat(counts), start=weighted)
    assert repeated.iterations == 0
    assert repeated.log_likelihood == pytest.approx(weighted.log_likelihood)


def test_the_textbook_functions_agree_with_the_fit():
    model = LOGIT.solver(penalty="l2")
    result, descent = model.fit(X, y, lam=9), model.gradient_descent(X, y, lam=9, alpha=2)
    assert np.allclose(descent.theta, result.theta) and np.allclose(descent.cuts, result.cuts)
    assert model.objective(result, X, y, lam=9) == pytest.approx(result.objective)
    move = 1e-6 * rng.normal(size=5)
    moved = model.gradient(result.theta + move, X, y, cuts=result.cuts, lam=9)
    assert np.allclose(moved, model.hessian(result, X, y, lam=9) @ move, atol=3e-9)


@pytest.mark.parametrize(
    ("name", "penalty"), [("logit", "l2"), ("logit", "mcp"), ("cauchit", "l1")]
)
def test_paths_are_stationary(name, penalty):
    link, model = LINKS[name], LINKS[name].solver(penalty=penalty)
    wide, labels = simulate(link, 40, 500, 3)
    for table, classes in [(X, y), (wide, labels), (sparse.csr_array(wide * (wide > 1)), labels)]:
        with warnings.catch_warnings(action="ignore", category=FitWarning):
            path = model.path(table, classes, count=6)
        assert penalty == "l2" or not path[0].coef.any()
        for result in path:
            if not result.converged:
                assert penalty == "mcp" and table is not X and "separation" in result.message
                continue
            in_theta, in_cuts = gradients(link, result, table, classes)
            moved = model.prox(result.coef - 0.1 * in_theta, 0.1, lam=result.lam, m=len(classes))
            assert np.abs(np.append(moved - result.coef, in_cuts)).max() < 1e-7


@pytest.mark.parametrize("name", GENERATED)
def test_separation_is_named(name):
    some = np.arange(len(y)) % 9 == 0
    columns = [(y + some / 2, "complete"), (y >= 2, "partial"), (some & (y == 3), "partial")]
    for column, kind in columns:
        with pytest.warns(FitWarning, match=f"of {kind} .* in column 4\\."):
            assert not LINKS[name].solver().fit(np.c_[X, column], y).converged
    assert LINKS[name].solver().fit(np.c_[X, some & (y == 2)], y).converged


def test_a_huge_cell_hides_no_separation():
    table = np.c_[y + 0.0, X[:, 0]]
    table[np.argmin(y)] = 3, 1e9
    with pytest.warns(FitWarning, match="of complete separation"):
        assert not fit(table, y).converged


def test_dependent_columns_share_their_coefficient():
    with pytest.warns(FitWarning, match="involves columns 0, 4 and 5"):
        result = fit(np.c_[X, X[:, 0], np.ones(len(y))], y)
    plain = fit(X, y)
    assert np.allclose(result.coef, [plain.coef[0] / 2, *plain.coef[1:], plain.coef[0] / 2, 0])
    assert np.allclose(result.cuts, plain.cuts)


def test_empty_classes_get_no_probability():
    with pytest.warns(FitWarning, match="No row has classes 'a', 'd' and 'g'"):
        result = fit(X, np.array([1, 2, 4, 5])[y], classes=list("abcdefg"))
    assert result.converged and result.on_boundary
    shares, plain = (LOGIT.solver().predict(each, X) for each in (result, fit(X, y)))
    assert not shares[:, [0, 3, 6]].any() and np.allclose(shares[:, [1, 2, 4, 5]], plain)


def test_a_column_may_scale_the_link():
    model, scale = symreg.solver("ordinal", **SCALED), rng.uniform(0.5, 2, len(y))
    result = model.fit(X, y, s=scale)
    ends = (np.r_[-np.inf, result.cuts, np.inf] - (X @ result.coef)[:, None]) / scale[:, None]
    assert np.allclose(model.predict(result, X, s=scale), np.diff(LOGIT.distribution.cdf(ends)))
    assert np.abs(model.gradient(result, X, y, s=scale)).max() < 1e-8
    assert model.row_loss([], [], cuts=[0], s=[]).shape == (0,)


def test_parameters_must_leave_a_distribution_function():
    model = symreg.solver("ordinal", **SCALED)
    for e, s in [(0.1, 1 + 0 * y), (-0.1, 1 + 0 * y), (0, np.where(X[:, 0] > 2, -1, 1))]:
        with pytest.raises(ValueError, match="does not rise from 0 to 1"):
            model.fit(X, y, e=e, s=s)


def test_a_link_is_smooth_at_its_parameters_values():
    spec = resolve("ordinal", hypothesis=LINKS["aranda_ordaz"].formula, params={"a": 2})
    assert OrderedCalculus.of(Model.from_spec(spec)).is_smooth


@pytest.mark.parametrize("target", TARGETS)
def test_a_link_may_reach_zero_and_one(target):
    model = symreg.solver("ordinal", hypothesis="min(1, max(0, z))", target=target)
    z, cuts = np.array([-40, -1, -0.7, 0, 0.2, 0.5, 40]), [0, 0.5]
    known = np.diff(np.clip(np.r_[-np.inf, cuts, np.inf] - z[:, None], 0, 1))
    assert np.allclose(model.predict([0, 1], z[:, None], cuts=cuts), known)


def test_a_free_fit_begins_near_its_optimum():
    with pytest.warns(FitWarning):
        first = fit(X, y, max_iter=1)
    assert first.optimality < 3e-3


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda model: model.fit(X, y + 0.5), "a class's number"),
        (lambda model: model.fit(X, 0 * y + 1), "two classes or more"),
        (lambda model: model.fit(X, y, fit_intercept=False), "the cuts are the intercepts"),
        (lambda model: model.fit(X * np.nan, y), "X must be finite"),
        (lambda model: model.predict(np.zeros(5), X), "give the cuts"),
        (lambda model: model.row_loss(0, 0, cuts=[1, 0]), "increasing order"),
        (lambda model: model.row_loss(0, 2, cuts=[1]), "from 0 to 1"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises(ValueError, match=cause):
        call(LOGIT.solver())


@pytest.mark.parametrize(("name", "penalty"), [("logit", "l2"), ("cauchit", "l1")])
def test_the_textbook_module_agrees_with_the_solver(name, penalty):
    solver, textbook = (LINKS[name].solver(penalty=penalty, target=t) for t in TARGETS)
    known, found = (m.gradient_descent(X, y, lam=0.1, iterations=9) for m in (solver, textbook))
    assert np.allclose(found.history, known.history) and np.allclose(found.cuts, known.cuts)
    z, at = np.linspace(-700, 700, len(y)), {"cuts": known.cuts}
    calls = [(f"row_{each}", (z, y), at) for each in ("loss", "gradient", "hessian")]
    calls += [(each, (known.theta, X, y), at | {"lam": 2}) for each in ("gradient", "hessian")]
    for function, arguments, keywords in [*calls, ("predict", (known.theta, 99 * X), at)]:
        first, second = (getattr(m, function)(*arguments, **keywords) for m in (solver, textbook))
        assert np.allclose(first, second, rtol=1e-8, atol=0)
