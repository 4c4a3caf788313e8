"""Fits of densities from outside the catalog, with no start, against SciPy."""

import numpy as np
import own_densities
import pytest
from scipy import optimize

import symreg

# Seeds at which a single start ends in the wrong place.
HARD = {
    "shifted mixture": (4, 5, 6),
    "growth": (2, 3),
    "dose and response": (2, 3, 5),
    "plateau": (3, 4),
    "ex-Gaussian": (9, 29),
    "generalized normal": (0, 30, 46),
    "Gompertz": (4, 9),
}


@pytest.mark.parametrize("name", HARD)
def test_no_start_is_needed_in_any_units(name):
    assert not any(own_densities.fault(name, seed) for seed in HARD[name])


def test_a_plateau_that_no_row_reaches_is_at_the_upper_end():
    module, x = symreg.solver(**own_densities.FAMILIES["plateau"].model), np.arange(20.0)
    with pytest.warns(module.FitWarning, match="a goes to infinity"):
        result = module.fit(x, x**2 / 1e4)
    assert result.theta[::-1] == pytest.approx(np.polyfit(x, x**2 / 1e4, 1))


def test_a_start_at_which_theta_has_no_effect_is_no_optimum():
    module, x = symreg.solver(**own_densities.FAMILIES["growth"].model), np.arange(20.0)
    with pytest.warns(module.FitWarning, match="no optimum"):
        assert not module.fit(x, 1 + x, start=[800, 0]).converged


def test_a_pareto_bound_is_the_linear_programs():
    rng, pareto = np.random.default_rng(0), "a*h^a/y^(a + 1) if y >= h else 0"
    module = symreg.solver(**own_densities.model_of(pareto, "exp(z)", "positive", a="(0, inf)"))
    for shape in (1, 3, 10, 30):
        A = np.insert(rng.normal(size=(400, 2)), 0, 1, axis=1)
        y = np.exp(A @ [1, 0.5, -0.3]) * (1 + rng.pareto(shape, 400))
        bound = A @ optimize.linprog(-A.sum(axis=0), A, np.log(y), bounds=(None, None)).x
        result = module.fit(A[:, 1:] / 100 + 50, y)
        assert result.converged and result.on_boundary
        assert result.parameters["a"] == pytest.approx(1 / (np.log(y) - bound).mean())
