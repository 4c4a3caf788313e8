"""Generated kernels: a seeded slice of kernel_sweep.py, and values that are known."""

import numpy as np
import pytest
from kernel_sweep import CATALOG, CHOICES, FREE, LOSSES, random_point, seed_of, wrong_values
from unseen_losses import CROSS_ENTROPY, SPELLINGS

import symreg
from symreg.model.spec import resolve

# Each of these needs a rule that the catalog does not.
DENSITIES = "ex-gaussian", "truncated normal", "contaminated normal", "gamma"

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    "name", [*CATALOG, *list(LOSSES)[::4], *(f"{n} density" for n in DENSITIES)]
)
def test_kernels_are_accurate(name):
    """A kernel that the generator finds inaccurate fails too, by its warning."""
    wrong, judged = wrong_values(CHOICES[name], 12, seed_of(name))
    assert judged >= (0.75 if name in CATALOG else 0.25)
    assert not wrong


@pytest.mark.parametrize("name", [name for name, free in FREE.items() if free])
def test_no_far_score_gives_nan(name):
    """This needs no oracle, so it can afford to cross each label and parameter with each score."""
    spec, rng = resolve(name), np.random.default_rng(0)
    points = [random_point(rng, spec) for _ in range(400)]
    names = ["y", *(p.name for p in spec.parameters if p.mode != "fixed")]
    scores = [-750, -720, -400, -101, -99, 99, 101, 400, 720, 750]
    given = {key: np.repeat([point[key] for point in points], len(scores)) for key in names}
    terms = symreg.solver(name).row_derivatives(np.tile(scores, len(points)), **given)
    assert not any(np.isnan(each).any() for each in terms)


@pytest.mark.parametrize(
    ("model", "y", "z", "parameters", "expected"),
    [
        ("poisson", 3, 1, {}, (-0.281718171541, -0.281718171541, 2.71828182846)),
        ("gamma", 3, 1, {}, (2.10363832351, -0.103638323514, 1.10363832351)),
        ("tweedie", 3, 1, {}, (6.93662649968, -0.170870708438, 1.73415662492)),
        ("negative_binomial", 3, 1, {}, (2.25304675007, -0.07576568548, 0.786447732966)),
        ("focal", 1, -3, {}, (0.691570110256, -0.281687470159, -0.00502221667271)),
        ("squared_hinge", 1, 0, {}, (1, -2, 2)),
        ("hinge", 1, 0, {}, (1, -1, 0)),
        ("huber", 3, 1, {}, (1.5, -1, 0)),
        ("pseudo_huber", 3, 1, {}, (1.2360679775, -0.894427191, 0.0894427191)),
        ("logcosh", 3, 1, {}, (1.32500274736, -0.964027580076, 0.0706508248532)),
        ("fair", 3, 1, {}, (0.901387711332, -0.666666666667, 0.111111111111)),
        ("cauchy", 3, 1, {}, (0.804718956217, -0.4, -0.12)),
        ("linex", 3, 1, {}, (1.13533528324, -0.864664716763, 0.135335283237)),
        ("expectile", 3, 1, {"tau": 0.9}, (3.6, -3.6, 1.8)),
        ("quantile", 3, 1, {"tau": 0.9}, (1.8, -0.9, 0)),
        ("tobit", 0, 1, {}, (1.84102164501, 1.52513527616, 0.80090233443)),
        ("logistic", 1, 40, {}, (4.24835425529e-18, None, None)),
        ("logistic", 1, -800, {}, (800, -1, None)),
        ("logcosh", 0, 800, {}, (799.306852819, None, None)),
        ("logcosh", 0, 30, {}, (None, None, 3.50260430508e-26)),
        ("logcosh", 0, 1e-9, {}, (5e-19, None, None)),
        ("focal", 1, 40, {"gamma": 0.5}, (None, -3.28369153601e-27, None)),
        ("focal", 1, -800, {"gamma": 0.5}, (200, -0.25, None)),
        ("tobit", 0, 40, {}, (804.608442014, 40.0249688472, 0.999377331621)),
        ("fair", 2, 2, {}, (0, 0, 1)),
        ("poisson", 3, 750, {}, (np.inf, np.inf, np.inf)),
        ("cloglog", 1, 750, {}, (0, 0, 0)),
        ("probit", 0, 750, {}, (281257.539014, 750.001333329, 0.999998222241)),
    ],
)
def test_known_values(model, y, z, parameters, expected):
    for value, truth in zip(
        symreg.solver(model).row_terms(z, y, **parameters), expected, strict=True
    ):
        assert truth is None or value == pytest.approx(truth, rel=1e-10, abs=0)


def test_gamma_functions_keep_their_digits_where_they_cancel():
    module = symreg.solver("negative_binomial")
    expected = pytest.approx(1.51004129768856, rel=1e-14, abs=0)
    assert module.row_loss(1, 3, k=1e12) == expected
    assert module.row_derivatives(1, 3, k=1e12)[0] == expected


def test_a_case_may_have_constant_terms():
    loss = "(z - y)^2/s + log(s) + log(1 + exp(z)) + exp(z/s) if y > 0 else log(s) - z/2"
    module = symreg.solver(loss=loss, estimate=["s"], ranges={"s": "(0, inf)"})
    _, slopes, curvatures = module.row_derivatives([1, 1, 200], [2, 0, 0], s=3)
    assert slopes[:, 1:].tolist() == [[-0.5, -0.5], [1, 1]]
    assert not curvatures[..., 1:].any()


def test_a_branch_that_is_not_taken_gives_no_warning():
    module = symreg.solver(loss="sqrt(z) if z > 0 else -z")
    assert module.row_loss([4, -9], [0, 0]).tolist() == [2, 9]


def test_a_constant_curvature_is_an_array():
    assert symreg.solver("linear").row_hessian([1, 2, 3], [0, 0, 0]).tolist() == [1, 1, 1]


@pytest.mark.parametrize("r", ["y - z", "z - y"])
def test_the_residual_may_be_written_either_way(r):
    module = symreg.solver(loss=f"abs({r}) - log(1 + abs({r}))")
    assert module.row_gradient(1, 3) == pytest.approx(-2 / 3, rel=1e-15)


def test_a_prediction_does_not_overflow():
    module = symreg.solver(loss=CROSS_ENTROPY, hypothesis=SPELLINGS[1], labels="unit")
    assert module.predict([0, 1], [-800, 0, 800]).tolist() == [0, 0.5, 1]


def test_an_inaccurate_kernel_is_never_silent(monkeypatch):
    monkeypatch.setattr("symreg.numerics.stabilize._Search.run", lambda self, direct: direct)
    with pytest.warns(symreg.AccuracyWarning, match=r"inaccurate at \d+ of \d+ .* at y = "):
        source = symreg.generate(loss="log(cosh(3*(z - y)))")
    assert "WARNING: row_loss is inaccurate" in source


def test_the_header_states_the_measured_error():
    assert "Worst error against mpmath" in symreg.generate("logistic").split('"""')[1]
