"""The textbook target, against the symbolic forms and against the numpy target."""

import ast
import importlib
import inspect
import pickle
import re
import sys
from functools import partial
from pathlib import Path

import linting
import numpy as np
import pytest
import sympy as sp
from kernel_sweep import SCALAR
from scipy import sparse
from scipy.optimize import minimize
from symreg.generated.textbook import lasso, logistic, logistic_l2
from test_generated import THETA, X, Y, derived_objective, typed_objective

import symreg
from symreg import catalog
from symreg.model.spec import resolve

pytestmark = pytest.mark.xdist_group("catalog")  # one process derives it all, and only once

ROOT = Path(__file__).parents[1]
ROWS = ("row_loss", "row_gradient", "row_hessian")
TOTALS = ("objective", "gradient", "hessian")

# Each name is a local, a global or a builtin of the module, or an argument of gradient_descent.
NAMES = ["A", "J", "w", "weights", "slope", "history", "alpha", "gradient", "len", "per_row"]
CLASHING = {
    "loss": f"({' + '.join(NAMES[:6])})*(z - y)^2 + ({' + '.join(NAMES[6:])})*z",
    "penalty": "lam*(penalty*abs(theta) + warnings*theta^2)",
    "params": {name: 0.1 + i / 50 for i, name in enumerate([*NAMES, "penalty", "warnings"])},
}
ALLOWED = {"numpy", "scipy"}
CHOICES = {name: {"model": name} for name in SCALAR}
CHOICES |= {name: {"model": "linear", "penalty": name} for name in catalog.PENALTIES}
CHOICES |= {
    "searched prox": {"model": "logistic", "penalty": "lam*log(1 + abs(theta)/lam)"},
    "smooth penalty": {"model": "huber", "penalty": "lam*abs(theta)^1.5"},
    "own loss": {"loss": "(h - y)^2", "hypothesis": "softplus(z)", "labels": "positive"},
    "clashing names": CLASHING,
}


def committed(name):
    return importlib.import_module(f"symreg.generated.textbook.{name}")


def textbook(name):
    return symreg.solver(**CHOICES[name], target="textbook")


def strength(module, lam=0.375):
    return {"lam": lam} if "lam" in inspect.signature(module.objective).parameters else {}


def same(ours, theirs, name, *arguments, **keywords):
    found, wanted = (getattr(module, name)(*arguments, **keywords) for module in (ours, theirs))
    assert np.shape(found) == np.shape(wanted)
    np.testing.assert_allclose(found, wanted, rtol=1e-12, atol=1e-15, err_msg=name)


@pytest.mark.parametrize("objective", [typed_objective, derived_objective])
@pytest.mark.parametrize("name", catalog.DOCUMENTED)
def test_objective_gradient_and_hessian_match_sympy(name, objective):
    module, theta = committed(name), sp.symbols("t0:3", real=True)
    J = objective(name, theta, sp.Rational(3, 8))
    at = dict(zip(theta, map(sp.Rational, THETA), strict=True))
    forms = sp.Matrix([J]), sp.Matrix([J]).jacobian(theta), sp.hessian(J, theta)
    for function, form in zip(TOTALS, forms, strict=True):
        truth = np.array(form.xreplace(at).evalf(30), float).squeeze()
        found = getattr(module, function)(THETA, X, Y, **strength(module))
        np.testing.assert_allclose(found, truth, rtol=1e-14)


@pytest.mark.parametrize("name", CHOICES)
def test_it_agrees_with_the_numpy_target(name):
    ours, theirs = textbook(name), symreg.solver(**CHOICES[name])
    modes, labels = theirs.FACTS["modes"], resolve(**CHOICES[name]).labels

    def arguments(module, function):
        """The numpy target takes None for a parameter that it may find for itself."""
        found = inspect.signature(getattr(module, function)).parameters.values()
        return [(p.name, p.kind, modes.get(p.name) == "estimate" or p.default) for p in found]

    for function in (*ROWS, *TOTALS, "predict", "gradient_descent"):
        assert arguments(ours, function) == arguments(theirs, function)
    y = {"positive": [1, 2, 0.5], "proportion": [0.9, 0.2, 0.5]}.get(labels, Y)
    columns = {name: [1, 0, 1] for name, mode in modes.items() if mode == "column"}
    for function in ROWS:
        same(ours, theirs, function, [[-750, 0, 750], [-1e-9, 0.3, 40]], y, **columns)
        same(ours, theirs, function, 0.5, y[0], **dict.fromkeys(columns, 1))
    data = {"sample_weight": [2, 0.5, 0], "offset": [0.1, -0.2, 1e3]}
    same(ours, theirs, "predict", THETA, X, offset=data["offset"])
    for function in TOTALS:
        same(ours, theirs, function, THETA, X, y, **strength(ours), **columns)
        same(ours, theirs, function, [0.5, 0, -2], X, y, **strength(ours), **data, **columns)
        same(
            ours, theirs, function, [[1], [0]], [1, 2, 4], np.c_[y], **strength(ours, 0), **columns
        )
    options = {"iterations": 8, **strength(ours, 0.2), **columns}
    a, b = (m.gradient_descent(X, y, **options) for m in (ours, theirs))
    for field in ("theta", "history", "objective", "converged", "iterations", "intercept", "coef"):
        np.testing.assert_allclose(getattr(a, field), getattr(b, field), rtol=1e-11, atol=1e-15)


def test_parameters_are_passed_on_whatever_their_names():
    ours, theirs = textbook("clashing names"), symreg.solver(**CLASHING)
    values = {name: 2 * value for name, value in CLASHING["params"].items()}
    for function in TOTALS:
        same(ours, theirs, function, THETA, X, Y, lam=0.1, **values)
    values["loss_alpha"] = values.pop("alpha")
    a, b = (m.gradient_descent(X, Y, iterations=5, lam=0.1, **values) for m in (ours, theirs))
    np.testing.assert_allclose(a.theta, b.theta, rtol=1e-12)
    with pytest.warns(UserWarning, match="too large"):
        ours.gradient_descent(X, Y, alpha=50, lam=0.1)


@pytest.mark.parametrize("method", ["BFGS", "trust-exact"])
@pytest.mark.parametrize("name", ["linear", "ridge", "logistic", "logistic_l2"])
def test_scipy_finds_the_optimum(name, method):
    module, rng = committed(name), np.random.default_rng(0)
    data = {"X": rng.normal(size=(40, 2)), "y": rng.integers(2, size=40), **strength(module)}
    J, jac, hess = (partial(getattr(module, function), **data) for function in TOTALS)
    more = {"hess": hess} if method == "trust-exact" else {}
    found = minimize(J, np.zeros(3), jac=jac, method=method, tol=1e-8, **more)
    best = importlib.import_module(f"symreg.generated.{name}").fit(**data)
    np.testing.assert_allclose(found.x, best.theta, atol=1e-6)


def test_descent_converges_to_exact_zeros_and_pickles():
    result = pickle.loads(pickle.dumps(lasso.gradient_descent(X, Y, alpha=0.2, lam=0.3)))
    assert result.converged is True
    assert result.coef[1] == 0


@pytest.mark.parametrize("alpha", [50, 1e308])
@pytest.mark.parametrize("name", ["linear", "logistic", "poisson"])
def test_descent_stops_when_its_rate_is_too_large(name, alpha):
    with pytest.warns(UserWarning, match="is too large") as caught:
        result = textbook(name).gradient_descent([0, 10, 20, 30], [0, 1, 0, 1], alpha=alpha)
    assert [warning.filename for warning in caught] == [__file__]
    assert not result.converged
    assert np.isfinite([*result.theta, *result.history, result.objective]).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": [1, -1, 1]}, "y must be 0 or 1"),
        ({"y": [1, -1, 1], "sample_weight": [1, 0, 1]}, "y must be 0 or 1"),
        ({"y": [1, 0]}, "y must have shape"),
        ({"y": 1}, "y must have shape"),
        ({"y": ["1", "0", "1"]}, "y must be a dense, real array"),
        ({"y": [1, None, 1]}, "y must be finite"),
        ({"y": np.ma.masked_equal(Y, 0)}, "y must be a dense, real array"),
        ({"theta": [1, 2]}, "theta must have shape"),
        ({"theta": [1j, 0, 0]}, "theta must be a dense, real array"),
        ({"X": np.full((3, 2), np.nan)}, "X must be finite"),
        ({"X": np.zeros((0, 2))}, "X must be a table"),
        ({"X": np.zeros((3, 2, 1))}, "X must be a table"),
        ({"X": sparse.csr_array(X)}, "X must be a dense"),
        ({"lam": -1}, "lam must be 0 or more"),
        ({"lam": [1, 1, 1]}, "lam must have shape"),
        ({"sample_weight": [1, -1, 1]}, "sample_weight must be"),
        ({"sample_weight": [0, 0, 0]}, "sample_weight must be"),
        ({"offset": [0, np.inf, 0]}, "offset must be finite"),
    ],
)
def test_bad_data_is_refused(change, message):
    for function in TOTALS:
        with pytest.raises(ValueError, match=message):
            getattr(logistic_l2, function)(**{"theta": THETA, "X": X, "y": Y, "lam": 1} | change)


def test_other_bad_arguments_are_refused():
    calls = {
        "alpha must": lambda: logistic.gradient_descent(X, Y, alpha=0),
        "iterations must": lambda: logistic.gradient_descent(X, Y, iterations=2.5),
        "z must be finite": lambda: logistic.row_loss(np.nan, 1),
        "y has shape": lambda: logistic.row_loss([[1], [2], [3]], [0, 1]),
        r"tau must be in \(0, 1\)": lambda: textbook("quantile").row_loss(0, 1, tau=1),
        "except 0": lambda: textbook("linex").objective(THETA, X, Y, a=0),
        "concavity must": lambda: textbook("mcp").gradient_descent(X, Y, lam=1, concavity=1),
    }
    for message, call in calls.items():
        with pytest.raises(ValueError, match=message):
            call()


def test_a_kernel_says_truly_why_it_is_not_its_formula():
    assert inspect.getdoc(lasso.row_gradient) == "∂ℓ/∂z = h − y"
    formula, reason = inspect.getdoc(logistic.row_gradient).splitlines()
    assert formula == "∂ℓ/∂z = h − y"
    pattern = "cancels: at z = (.*), y = (.*) the formula gives (.*), not (.*)[.]"
    z, y, naive, exact = map(float, re.search(pattern, reason.replace("−", "-")).groups())
    assert 1 / (1 + np.exp(-z)) - y == naive
    assert float((1 / (1 + sp.exp(-int(z))) - int(y)).evalf()) == pytest.approx(exact, 0.01, 0)


@pytest.mark.parametrize("name", catalog.DOCUMENTED)
def test_a_documented_model_takes_at_most_150_lines(name):
    assert len(inspect.getsource(committed(name)).splitlines()) <= 150


def test_the_readme_shows_real_code():
    (block,) = re.findall("```py\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)
    for excerpt in block.split("\n\n\n"):
        assert excerpt in inspect.getsource(logistic_l2)


def test_the_command_writes_the_committed_module(cli):
    assert cli("generate", "logistic", "--target", "textbook")[1] == inspect.getsource(logistic)


def test_the_sources_stand_alone_and_pass_ruff_and_mypy(tmp_path):
    kinds = [*CHOICES.values(), {"model": "softmax_focal", "penalty": "l1"}]
    sources = [symreg.generate(**choices, target="textbook") for choices in kinds]
    for source in sources:
        nodes = list(ast.walk(ast.parse(source)))
        names = {n.module for n in nodes if isinstance(n, ast.ImportFrom)}
        names |= {alias.name for n in nodes if isinstance(n, ast.Import) for alias in n.names}
        assert {name.partition(".")[0] for name in names} - sys.stdlib_module_names <= ALLOWED
    linting.assert_clean(sources, tmp_path)
