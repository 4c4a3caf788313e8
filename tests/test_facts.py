"""Domains, jumps, poles, kinks and convexity, off the catalog."""

import json
import warnings

import numpy as np
import pytest
from unseen_losses import CROSS_ENTROPY

import symreg

DEVIANCE = "2*(y*log(y/h) - (y - h))"
LOG_BINOMIAL = {"loss": CROSS_ENTROPY, "hypothesis": "exp(z)", "labels": "binary"}
POWER = {"loss": "abs(z-y)^p", "params": {"p": 1.5}}


def facts(model=None, **choices):
    derivation = symreg.derive(model, **choices)
    assert {step.status for step in derivation.steps} == {"definition", "proved"}
    return json.loads(derivation.render("json"))["facts"]


@pytest.mark.parametrize(
    ("choices", "domain"),
    [
        ({"loss": "z^2 + exp(log(z - y))"}, "z > y"),
        ({"loss": "z^2 + (sqrt(z) if z > 0 and log(z) > 1 else z)"}, "every z"),
        ({"loss": "z*y - log(1 - z^2)"}, "z² < 1"),
        ({"loss": "(z - log(y))^2"}, "every z, given y > 0"),
        (
            {"loss": "(z - y)^p", "params": {"p": 2}, "ranges": {"p": "(1,inf)"}},
            "z ≥ y if p is not whole",
        ),
        ({"loss": "z - log(max(z, 0))"}, "z > 0"),
        ({"model": "linex"}, "every z, given a ≠ 0"),
        ({"loss": "h - y*log(h)", "labels": "nonnegative"}, "z ≥ 0; z > 0 if y > 0"),
        ({"loss": DEVIANCE, "hypothesis": "exp(z)", "labels": "nonnegative"}, "every z"),
        ({"loss": DEVIANCE, "labels": "nonnegative"}, "z > 0"),
        (LOG_BINOMIAL, "z ≤ 0; z < 0 if y = 0"),
        ({**LOG_BINOMIAL, "loss": "-log(h) if y == 1 else -log(1 - h)"}, "z ≤ 0; z < 0 if y = 0"),
    ],
)
def test_the_domain(choices, domain):
    assert facts(**choices)["Domain"] == domain


@pytest.mark.parametrize(
    ("choices", "kinks"),
    [
        ({"loss": "sqrt(cosh(z-y)-1)"}, "z = y"),
        ({"loss": "sqrt(z^2-2*z*y+y^2)"}, "z = y"),
        ({"loss": "sqrt(1 - exp(-z^2)) + y*z"}, "z = 0"),
        ({"loss": "sqrt(log(1 + (z - y)^4))"}, "none"),
        ({"loss": "abs(z^3 + 8)"}, "z = −2"),
        ({"loss": "abs(z)*log(abs(z))"}, "z = 0"),
        ({"loss": "abs(h - y)", "hypothesis": "exp(z)"}, "z = log y if y > 0"),
        ({"loss": "abs(z + exp(z) - y)"}, "possibly where z + eᶻ = y"),
        (POWER, "none for p > 1; z = y if 0 < p ≤ 1"),
        ({**POWER, "ranges": {"p": "(1, inf)"}}, "none"),
        ({**POWER, "loss": "max(z-y,0)^p"}, "none for p > 1; z = y if 0 < p ≤ 1"),
    ],
)
def test_kinks(choices, kinks):
    assert facts(**choices)["Kinks"] == kinks


def test_a_pole_is_not_convex_and_its_wells_are_only_local():
    choices = {"loss": "(z-y)^2 - log(z^2)"}
    found = facts(**choices)
    assert found["Continuous"] == "no: a pole at z = 0"
    assert found["Convex loss"] == "no: refuted at z = 0, y = 3, a pole"
    for start in (-1, 1):
        result = symreg.solver(**choices).fit(np.zeros((2, 0)), [1, 1], start=[start])
        assert result.local
        assert "better one may exist" in result.message


def test_a_jump_at_a_single_point_is_not_convex():
    found = facts("linear", penalty="lam if abs(theta)>0 else 0")
    assert found["Convex penalty"] == "no: refuted at θ = 0, λ = 1, a jump"
    assert found["Penalty's kinks"] == "a jump at θ = 0"


@pytest.mark.parametrize(
    ("choices", "verdict"),
    [
        ({"loss": "z^2 + exp(log(z^2 - 1))"}, "no: refuted at z = "),
        ({"loss": "(z^3 - z)/(z - 1)"}, "unknown"),  # its domain lacks a single point
        ({"loss": "z*y - log(1 - abs(z))"}, "yes, proved"),
        ({"loss": "-log(z) if z < 1 else 1 - z"}, "yes, proved"),
        ({"loss": "sqrt(cosh(z-y)-1)"}, "yes, proved"),
        (LOG_BINOMIAL, "yes, proved"),
        (POWER, "yes, proved at the parameters' defaults"),
    ],
)
def test_convexity_needs_one_interval(choices, verdict):
    assert facts(**choices)["Convex loss"].startswith(verdict)


def test_a_power_without_a_kink_gets_standard_errors():
    X, y = [0, 1, 2, 3, 4], [1, 3, 2, 6, 5.5]
    squares = symreg.infer(X=X, y=y, loss="(z - y)^2")
    power = symreg.infer(X=X, y=y, loss="abs(z-y)^p", params={"p": 2})
    assert power.covariance == pytest.approx(squares.covariance, rel=1e-6)
    assert not symreg.solver(loss="abs(z-y)^p", params={"p": 1}).FACTS["smooth"]


def test_a_power_that_a_label_of_zero_makes_flat():
    module = symreg.solver(loss="z^2 + sqrt(abs(y*z))", labels="binary")
    assert np.array(module.row_terms([4, 4], [0, 1])).tolist() == [
        [16, 18],
        [8, 8.25],
        [2, 63 / 32],
    ]


def test_a_pole_in_a_gap_that_was_not_solved_is_found():
    assert facts(loss="-log(((2 - z)*log(2 - z))^2)")["Continuous"] == "no: a pole at z = 1"


def test_a_power_of_a_maximum_has_kernels():
    module = symreg.solver(loss="max(z-y,0)^p", params={"p": 2})
    assert np.array(module.row_terms([-1, 4], [1, 1])).tolist() == [[0, 9], [0, 6], [0, 2]]
    assert module.row_gradient([-1, 5], [1, 1], p=0.5).tolist() == [0, 0.25]


@pytest.mark.parametrize(
    "loss", ["sqrt(z^2-2*z*y+y^2)", "sqrt(cosh(z-y)-1)", "sqrt(log(cosh(z-y)))"]
)
def test_a_hidden_kink_is_fitted_as_one(loss):
    module = symreg.solver(loss=loss)
    assert module.row_gradient(2, 2) == pytest.approx(module.row_gradient(1e-9, 0))
    result = module.fit([0, 1, 2, 3, 4], [1, 3, 5.5, 7, 9])
    assert result.converged
    assert result.theta == pytest.approx([1, 2], abs=1e-6)


def test_a_curvature_too_sharp_to_average_gives_no_standard_errors():
    data = {"X": [0, 1, 2, 3, 4], "y": [1, 3, 2, 6, 5.5], "loss": "abs(z-y)^p"}
    assert symreg.infer(**data, params={"p": 1.5}).covariance.shape == (2, 2)
    with pytest.raises(ValueError, match="sharply"):
        symreg.infer(**data, params={"p": 1.2})


def test_another_value_of_a_parameter_may_leave_no_optimum():
    module = symreg.solver(loss="(z-y)^p", params={"p": 2})
    with pytest.warns(module.FitWarning, match="unbounded below"):
        assert not module.fit(np.arange(10), [1, 3, 2, 5, 4, 7, 5, 8, 9, 9], p=3).converged


def test_separation_is_named_with_a_heavy_tailed_link():
    module = symreg.solver(loss=CROSS_ENTROPY, hypothesis="1/2 + atan(z)/pi", labels="binary")
    with pytest.warns(module.FitWarning, match="separation"):
        assert not module.fit([0] * 6 + [1] * 4, [0, 1, 0, 1, 1, 0, 0, 0, 0, 0]).converged


def test_a_searched_proximal_step_finds_a_narrow_valley():
    module = symreg.solver("linear", penalty="lam*log(1+100*theta^2)")
    assert module.prox([3.75], 1, lam=1) == pytest.approx([0.01935], abs=1e-5)


def test_the_poisson_deviance_takes_a_count_of_zero():
    X, y = [0, 1, 2, 3], [0, 2, 0, 7]
    module = symreg.solver(loss=DEVIANCE, hypothesis="exp(z)", labels="nonnegative")
    assert module.row_loss(1, 0) == pytest.approx(2 * np.e, rel=1e-15)
    assert module.fit(X, y).theta == pytest.approx(symreg.solver("poisson").fit(X, y).theta)


def test_zero_times_log_zero_at_the_edge_of_the_domain():
    module = symreg.solver(loss="h - y*log(h)", labels="nonnegative")
    assert np.array(module.row_terms([0, -1], [0, 0]))[:2].tolist() == [[0, np.inf], [1, 1]]


def test_a_label_outside_the_domain_is_named():
    with pytest.raises(ValueError, match=r"row 1 has y = -2, but .* given y > 0"):
        symreg.solver(loss="(z - log(y))^2").fit([0, 1, 2], [1, -2, 3])


@pytest.mark.parametrize("labels", ["real", "positive"])
def test_an_interval_of_the_normal_far_in_its_tail(labels):
    loss = "-log(normal_cdf(log(y+1)-z)-normal_cdf(log(y)-z))"
    with warnings.catch_warnings(action="ignore", category=symreg.AccuracyWarning):
        module = symreg.solver(loss=loss, labels=labels)
    assert module.row_loss([-7.7, -10], [3, 3]) == pytest.approx(
        [41.890702651, 64.9624822181], 1e-11
    )


def test_a_loss_that_moves_only_far_away_is_not_refused():
    assert facts(loss="max(0, z - 1000)^2")["Convex loss"] == "yes, proved"
    assert facts(loss="z - log(z - 1000)")["Domain"] == "z > 1000"
    with pytest.raises(symreg.InputError, match="only steps"):
        symreg.derive(loss="1 if z*y < 0 else 0")


def test_a_domain_in_whole_numbers_is_written_as_people_do():
    def domain(**choices):
        return json.loads(symreg.derive(**choices).render("json"))["facts"]["Domain"]

    assert domain(model="binomial") == "every z, given trials ≥ y"
    real = {"labels": "nonnegative", "columns": ["n"], "ranges": {"n": "count"}}
    assert domain(loss="(z - log(n - y + 1))^2", **real) == "every z, given n > y − 1"
