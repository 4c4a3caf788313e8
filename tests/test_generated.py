"""The generated modules as code, and against the symbolic forms."""

import ast
import importlib
import sys
import traceback

import linting
import numpy as np
import oracle
import pytest
import sympy as sp

import symreg
from symreg import catalog
from symreg.codegen import refresh
from symreg.model.spec import resolve

X = [[0.5, -1.25], [2.0, 0.75], [-1.5, 3.0]]
Y = [1, 0, 1]
THETA = [0.25, -0.5, 0.75]


def test_the_committed_modules_are_fresh():
    for path, source in refresh.sources().items():
        assert path.read_text("utf-8") == source, "run: python -m symreg.codegen.refresh"


def typed_objective(name, theta, lam):
    """J from the documented definitions, written out with no help from symreg."""
    total = 0
    for x, y in zip(X, Y, strict=True):
        z = theta[0] + sum(sp.Rational(v) * t for v, t in zip(x, theta[1:], strict=True))
        h = 1 / (1 + sp.exp(-z))
        total += (
            -(y * sp.log(h) + (1 - y) * sp.log(1 - h)) if "logistic" in name else (z - y) ** 2 / 2
        )
    each = {"ridge": lambda t: t**2, "lasso": sp.Abs, "logistic_l2": lambda t: t**2 / (2 * len(Y))}
    return total / len(Y) + lam * sum(map(each.get(name, lambda t: 0), theta[1:]))


def derived_objective(name, theta, lam):
    model, penalty = catalog.DOCUMENTED[name]
    derivation = symreg.derive(model, penalty=penalty)
    z, y, one, strength, m = sp.symbols("z y theta lam m", real=True)
    scores = (
        theta[0] + sum(sp.Rational(v) * t for v, t in zip(x, theta[1:], strict=True)) for x in X
    )
    total = sum(
        derivation.loss.subs({z: s, y: label}) for s, label in zip(scores, Y, strict=True)
    ) / len(Y)
    return total + sum(
        (derivation.penalty or sp.S.Zero).subs({one: t, strength: lam, m: len(Y)})
        for t in theta[1:]
    )


@pytest.mark.parametrize("objective", [typed_objective, derived_objective])
@pytest.mark.parametrize("name", catalog.DOCUMENTED)
def test_objective_gradient_and_hessian_match_sympy(name, objective):
    module = importlib.import_module(f"symreg.generated.{name}")
    theta = sp.symbols("t0:3", real=True)
    J = objective(name, theta, sp.Rational(3, 8))
    options = {"lam": 0.375} if module.FACTS["penalized"] else {}
    at = dict(zip(theta, map(sp.Rational, THETA), strict=True))
    exact = {
        module.objective: sp.Matrix([J]),
        module.gradient: sp.Matrix([J]).jacobian(theta),
        module.hessian: sp.hessian(J, theta),
    }
    for function, expression in exact.items():
        truth = np.array(expression.subs(at).evalf(50), float).squeeze()
        np.testing.assert_allclose(function(THETA, X, Y, **options), truth, rtol=1e-14)


def test_gradient_descent_is_the_textbook_update():
    A, theta = np.insert(X, 0, 1, axis=1), np.zeros(3)
    for _ in range(25):
        slopes = A.T @ (1 / (1 + np.exp(-A @ theta)) - Y) / 3
        theta = theta * [1, 1 - 0.3 * 2 / 3, 1 - 0.3 * 2 / 3] - 0.3 * slopes
    module = symreg.solver("logistic", penalty="l2")
    result = module.gradient_descent(X, Y, alpha=0.3, iterations=25, lam=2)
    np.testing.assert_allclose(result.theta, theta, rtol=1e-13)
    assert result.history[-1] == module.objective(result.theta, X, Y, lam=2)
    assert (np.diff(result.history) < 0).all()


def test_gradient_descent_on_the_lasso_soft_thresholds():
    module = symreg.solver("lasso")
    result = module.gradient_descent(X, Y, alpha=0.1, iterations=2_000, lam=0.3)
    assert result.coef[1] == 0
    np.testing.assert_allclose(result.theta, module.fit(X, Y, lam=0.3).theta)


@pytest.mark.parametrize("model", ["linear", "logistic", "poisson"])
def test_gradient_descent_stops_when_its_rate_is_too_large(model):
    module = symreg.solver(model)
    with pytest.warns(module.FitWarning, match="alpha = 50 is too large"):
        result = module.gradient_descent([0, 10, 20, 30], [0, 1, 0, 1], alpha=50, iterations=500)
    assert not result.converged
    assert np.isfinite([*result.theta, *result.history]).all()


PENALTIES = [
    *catalog.PENALTIES,
    "lam*log(1 + abs(theta))",
    "lam*sqrt(abs(theta))",
    "lam*abs(theta)^1.5",
]
PENALTIES += [
    "lam*min(abs(theta), 1)",
    "lam*abs(theta - 1)",
    "lam*max(theta, -3*theta)",
    "lam*theta^4",
]


@pytest.mark.parametrize("step", [0.4, 5.0])
@pytest.mark.parametrize("penalty", PENALTIES)
def test_the_proximal_step_beats_brute_force(penalty, step):
    spec = resolve("linear", penalty=penalty)
    values = {p.name: p.default for p in spec.parameters} | {"lam": 0.7, "m": 1}

    def size(thetas):
        return np.array([float(oracle.evaluate(spec.penalty, theta=t, **values)) for t in thetas])

    grid, targets = np.linspace(-8, 8, 1601), np.linspace(-7.1, 7.3, 49)
    found = symreg.solver("linear", penalty=penalty).prox(targets, step, lam=0.7)
    best = ((grid - targets[:, None]) ** 2 / (2 * step) + size(grid)).min(axis=1)
    assert ((found - targets) ** 2 / (2 * step) + size(found) <= best + 1e-12).all()


def test_modules_import_only_numpy_and_the_standard_library():
    def imports(source):
        nodes = list(ast.walk(ast.parse(source)))
        names = [n.module for n in nodes if isinstance(n, ast.ImportFrom)]
        names += [alias.name for n in nodes if isinstance(n, ast.Import) for alias in n.names]
        return {name.partition(".")[0] for name in names} - sys.stdlib_module_names

    assert imports(symreg.generate("quantile", penalty="scad")) == {"numpy"}
    assert imports(symreg.generate("focal", target="xgboost")) == {"numpy"}
    assert imports(symreg.generate("probit")) == {"numpy", "scipy"}


def test_modules_of_every_kind_pass_ruff_and_mypy(tmp_path):
    kinds = [
        ("focal", "mcp"),
        ("quantile", "elasticnet"),
        ("hinge", None),
        ("tobit", "l2"),
        ("ordinal", "l1"),
        ("fair", "lam*log(1 + abs(theta))"),
        ("linear", "lam*theta^4"),
        ("softmax_focal", "l1"),
    ]
    sources = [symreg.generate(model, penalty=penalty) for model, penalty in kinds]
    sources += [
        symreg.generate(loss="h - y*log(h) + (z - y)^p", labels="nonnegative", params={"p": 2}),
        symreg.generate(loss="sum((h - y)^2)", hypothesis="softmax(z)"),
        symreg.generate("focal", target="xgboost"),
        symreg.generate("quantile", target="lightgbm"),
    ]
    linting.assert_clean(sources, tmp_path)


def test_a_traceback_shows_the_generated_source():
    with pytest.raises(ValueError, match="row 2") as caught:
        symreg.solver("tweedie").fit([0, 1, 2], [0, 2, -1])
    assert "raise ValueError" in traceback.extract_tb(caught.tb)[-1].line
