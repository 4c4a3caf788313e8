"""The optimality conditions, checked from outside, over random models and awkward data."""

import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import symreg
from symreg import catalog
from symreg.model.ranges import LABELS
from symreg.model.spec import resolve

SMOOTH = [
    name
    for name in catalog.MODELS
    if name not in ("ridge", "lasso", "hinge", "quantile")
    and not LABELS[resolve(name).labels].has_classes
    and all(p.mode == "fixed" for p in resolve(name).parameters)
]
QUIRKS = ["scales", "timestamp", "constant", "duplicate", "indicator", "sorted", "rare class"]
QUIRKS += [
    "float32",
    "integer",
    "fortran",
    "strided",
    "sparse",
    "weights",
    "offset",
    "no intercept",
]


def awkward_data(labels, shape, quirks, seed):
    rng, (m, n) = np.random.default_rng(seed), shape
    X = rng.normal(size=shape) + 0.5 * rng.normal(size=(m, 1))
    z = X[:, :3] @ [0.6, -0.4, 0.3]
    chance = 1 / (1 + np.exp(-z))
    y = {
        "real": 5 * z + rng.standard_t(4, m),
        "nonnegative": rng.poisson(np.exp(z)),
        "positive": rng.gamma(2, np.exp(z)),
    }.get(labels, rng.random(m) < (30 * chance / max(m, 60) if "rare class" in quirks else chance))
    if labels == "count":
        y = rng.poisson(np.exp(z + 1) * rng.gamma(2, 0.5, m)) * (rng.random(m) < 0.7)
    if "scales" in quirks:
        X *= 10.0 ** rng.uniform(-6, 6, n)
    if "timestamp" in quirks and "no intercept" not in quirks:
        X[:, 1] = 1.7e9 + 1e3 * rng.normal(size=m)
    if "constant" in quirks:
        X[:, 2] = 0.1
    if "duplicate" in quirks:
        X[:, 3] = X[:, 0]
    if "indicator" in quirks:
        X[:, 4] = 0
        X[[*np.argsort(y)[:2], *np.argsort(y)[-2:]], 4] = 1
    if "sorted" in quirks:
        X, y = X[np.argsort(y)], np.sort(y)
    X = X.astype(np.float32) if "float32" in quirks else X
    X = np.round(4 * X).astype(np.int64) if "integer" in quirks else X
    X = np.asfortranarray(X) if "fortran" in quirks else X
    X = np.repeat(X, 2, axis=1)[:, ::2] if "strided" in quirks else X
    options = {"fit_intercept": "no intercept" not in quirks}
    options |= {"sample_weight": rng.integers(4, size=m)} if "weights" in quirks else {}
    options |= {"offset": 0.3 * rng.normal(size=m)} if "offset" in quirks else {}
    for array in (X, y):
        array.flags.writeable = False
    return X, y, options


def violation(module, result, X, y, options, lam, penalty=None):
    """The largest unbalanced slope, over a typical row's, in any score that is not at an edge."""
    weights = options.get("sample_weight", np.ones(len(y)))
    z = X.astype(np.longdouble) @ result.coef + result.intercept + options.get("offset", 0)
    if not result.parameters:
        terms = module.row_terms(z.astype(float), y)[1:]
        return unbalanced(module, result.theta, X, terms, weights, options["fit_intercept"], lam)
    values = module.predict_parameters(result, X)
    _, slopes, curvatures = module.row_derivatives(z.astype(float), y, **values)
    penalized, found = symreg.solver("linear", penalty=penalty), []
    for k, (name, theta) in enumerate({"z": result.theta, **result.parameters}.items()):
        if name not in result.edges:
            table, theta = (X, theta) if np.ndim(theta) else (X[:, :0], np.zeros(1))
            terms, intercept = (slopes[k], curvatures[k, k]), k > 0 or options["fit_intercept"]
            found.append(unbalanced(penalized, theta, table, terms, weights, intercept, lam))
    return max(found)


def unbalanced(module, theta, X, terms, weights, intercept, lam):
    """In one score, from centred data in long double. The module gives the penalty's slopes."""
    wide, (slopes, curvatures) = X.astype(np.longdouble), terms
    centred = wide - wide.mean(axis=0) * intercept
    gradient = ((weights * slopes) @ centred / weights.sum()).astype(float)
    if lam and len(gradient):
        nothing = sparse.csr_array((1, X.shape[1])), [1]
        sides = (np.nextafter(theta, end) for end in (-np.inf, np.inf))
        sides = (
            np.where(theta == 0, 1e-200 * np.sign(side), side) * (np.arange(len(side)) > 0)
            for side in sides
        )
        left, right = (
            module.gradient(side, *nothing, lam=lam, sample_weight=[weights.sum()])[1:]
            for side in sides
        )
        gradient = np.maximum(np.maximum(gradient + left, -gradient - right), 0)
    spreads = np.sqrt((centred**2).mean(axis=0)).astype(float)
    worst = np.max(np.abs(gradient)[spreads > 1e-12] / spreads[spreads > 1e-12], initial=0)
    worst = max(worst, abs(np.average(slopes, weights=weights)) * intercept)
    # Theta is rounded in X's own coordinates, and that alone moves the scores.
    rounding = 1e-14 * (1 + np.abs(X * theta[1:]).sum(axis=1).max()) * np.abs(curvatures).mean()
    return max(0, worst - rounding) / (np.sqrt(np.average(slopes**2, weights=weights)) or 1)


def check_fit(model, penalty, shape, quirks, seed, vary=()):
    module = symreg.solver(model, penalty=penalty, vary=vary)
    X, y, options = awkward_data(resolve(model).labels, shape, quirks, seed)
    lam = 10 ** np.random.default_rng(seed).uniform(-3, 0) if penalty else None
    given = sparse.csr_array(X) if "sparse" in quirks else X
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = module.fit(given, y, **options, **({"lam": lam} if penalty else {}))
    assert all(warning.category is module.FitWarning for warning in caught)
    if result.converged:
        assert violation(module, result, X, y, options, lam, penalty) < 1e-7
    else:
        could_be_separated = resolve(model).labels != "real" and penalty in (None, "mcp", "scad")
        assert could_be_separated, result.message
        assert "no optimum" in result.message, result.message
        assert caught


@pytest.mark.parametrize("penalty", [None, *catalog.PENALTIES])
@settings(max_examples=15)
@given(
    model=st.sampled_from(SMOOTH),
    shape=st.sampled_from([(150, 6), (150, 6), (600, 30), (30, 70)]),
    quirks=st.sets(st.sampled_from(QUIRKS), max_size=4),
    seed=st.integers(0, 10_000),
)
def test_small_fits_meet_the_optimality_conditions(penalty, model, shape, quirks, seed):
    check_fit(model, penalty, shape, quirks, seed)


JOINT = [
    ("negative_binomial", ()),
    ("tobit", ()),
    ("student_t", ()),
    ("scaled_huber", ()),
    ("gaussian", ("sigma",)),
    ("zero_inflated_poisson", ("zero",)),
]


@pytest.mark.parametrize("penalty", [None, "l2", "l1", "mcp"])
@settings(max_examples=11)
@given(
    choice=st.sampled_from(JOINT),
    shape=st.sampled_from([(300, 6), (300, 6), (900, 30), (40_000, 10)]),
    quirks=st.sets(st.sampled_from(QUIRKS), max_size=3),
    seed=st.integers(0, 10_000),
)
def test_joint_fits_meet_the_optimality_conditions(penalty, choice, shape, quirks, seed):
    check_fit(choice[0], penalty, shape, quirks, seed, vary=choice[1])


@pytest.mark.parametrize("quirk", QUIRKS)
@pytest.mark.parametrize(
    ("model", "penalty", "shape"),
    [
        ("linear", None, (40_000, 10)),
        ("logistic", None, (40_000, 10)),
        ("poisson", "l1", (40_000, 10)),
        ("huber", "l2", (5_000, 220)),
        ("logistic", "l2", (150, 2_500)),
        ("linear", "elasticnet", (70, 2_500)),
    ],
)
def test_large_fits_meet_the_optimality_conditions(model, penalty, shape, quirk):
    check_fit(model, penalty, shape, {quirk}, 0)


@pytest.mark.parametrize("quirk", QUIRKS)
@pytest.mark.parametrize("shape", [(600, 90), (40, 150)])
@pytest.mark.parametrize(
    ("model", "penalty"), [("linear", "l1"), ("linear", "l2"), ("poisson", "elasticnet")]
)
def test_paths_meet_the_optimality_conditions(model, penalty, shape, quirk):
    module = symreg.solver(model, penalty=penalty)
    X, y, options = awkward_data(resolve(model).labels, shape, {quirk}, 1)
    for result in module.path(
        sparse.csr_array(X) if quirk == "sparse" else X, y, count=12, **options
    ):
        assert result.converged
        assert violation(module, result, X, y, options, result.lam) < 1e-7


def test_a_concave_penalty_converges_where_the_fit_nearly_interpolates():
    check_fit("linear", "scad", (300, 700), {"constant", "integer"}, 1708)


@pytest.mark.parametrize(
    ("model", "penalty"),
    [("logistic", "l2"), ("poisson", "l1"), ("quantile", "l2"), ("huber", "scad")],
)
def test_a_weight_of_two_is_a_repeated_row(model, penalty):
    X, y, options = awkward_data(resolve(model).labels, (80, 5), {"weights"}, 3)
    module, weights = symreg.solver(model, penalty=penalty), options["sample_weight"]
    weighted = module.fit(X, y, lam=0.02, sample_weight=weights)
    repeated = module.fit(np.repeat(X, weights, axis=0), np.repeat(y, weights), lam=0.02)
    assert weighted.objective == pytest.approx(repeated.objective, rel=1e-9)
    np.testing.assert_allclose(weighted.theta, repeated.theta, atol=1e-6)


@pytest.mark.parametrize("penalty", ["l2", "l1"])
def test_a_far_start_leaves_no_rounding_in_the_answer(penalty):
    X, y, options = awkward_data("real", (200, 5), set(), 0)
    module = symreg.solver("pseudo_huber", penalty=penalty)
    result = module.fit(X, y, lam=0.01, start=np.full(6, 1e12))
    assert result.converged
    assert violation(module, result, X, y, options, 0.01) < 1e-7


def test_a_warm_start_at_the_optimum_has_nothing_to_do():
    X, y, _ = awkward_data("binary", (200, 5), set(), 0)
    module = symreg.solver("logistic", penalty="l1")
    first = module.fit(X + 7, y, lam=0.01, tol=1e-12)
    assert module.fit(X + 7, y, lam=0.01, start=first.theta).iterations == 0


@pytest.mark.parametrize(
    ("model", "penalty"),
    [("logistic", "l2"), ("linear", "l1"), ("poisson", "elasticnet"), ("hinge", "l2")],
)
def test_a_huge_sparse_matrix_is_neither_densified_nor_changed(model, penalty):
    rng = np.random.default_rng(0)
    m, n = 1_500 if model == "hinge" else 6_000, 200_000  # a kinked loss takes many more steps
    columns = np.minimum(rng.zipf(1.3, 5 * m), n) - 1  # unsorted, with repeats
    X = sparse.csr_array((rng.normal(size=5 * m), columns, np.arange(0, 5 * m + 1, 5)), (m, n))
    before = X.data.copy(), X.indices.copy()
    y = X @ rng.normal(size=n) + rng.normal(size=m) > 0
    assert (
        symreg.solver(model, penalty=penalty)
        .fit(X, y, lam=30 if penalty == "l2" else 3e-4, tol=1e-6)
        .converged
    )
    assert np.array_equal(X.data, before[0])
    assert np.array_equal(X.indices, before[1])


def test_a_wide_ridge_path_converges_where_the_ridge_is_tiny_beside_the_data():
    X, y, _ = awkward_data("nonnegative", (30, 70), {"scales"}, 4)
    path = symreg.solver("negative_binomial", penalty="l2").path(X, y, count=20, k=1)
    assert all(result.converged for result in path)
