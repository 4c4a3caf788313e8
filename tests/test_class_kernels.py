"""Kernels and modules for losses over classes: a seeded slice of class_losses.py, and more."""

import inspect

import numpy as np
import pytest
from class_losses import LOSSES, faults, loss
from scipy import special

import symreg
from symreg.calculus.scopes import scope_of
from symreg.model.model import Model
from symreg.model.spec import resolve
from symreg.numerics.classes.shares import Derivatives

pytestmark = [pytest.mark.filterwarnings("error"), pytest.mark.xdist_group("catalog")]

# Each of these needs a rule that those before it do not.
NAMES = "softmax", "focal 2", "brier", "poly at -1", "softpluses"
X, Y = [[0.5, -1.25], [2.0, 0.75], [-1.5, 3.0], [0.0, 1.0]], [1, 0, 2, 2]
THETA = [[0.25, 0, -1], [-0.5, 0.5, 0], [0.75, -2, 0.125]]


@pytest.mark.parametrize("name", NAMES)
def test_class_kernels_are_accurate(name):
    """A kernel that the generator finds inaccurate fails too, by its warning."""
    assert not list(faults(name, 3, **({"gamma": 0.5} if "focal" in name else {})))


def test_a_confident_row_keeps_its_digits():
    value, slopes, curvature = symreg.solver("softmax").row_terms([40, 0, 0], 0)
    expected = pytest.approx(8.49670851058e-18, rel=1e-11, abs=0)
    assert (value, -slopes[0], curvature[0, 0]) == (expected,) * 3


@pytest.mark.parametrize("gamma", [0, 0.5, 2, 5])
def test_no_far_scores_give_nan(gamma):
    z = np.stack(np.meshgrid(*[[-750.0, -40, 0, 40, 750]] * 3), axis=-1).reshape(-1, 3)
    module, y = symreg.solver("softmax_focal"), np.zeros(len(z), np.intp)
    assert all(np.isfinite(each).all() for each in module.row_terms(z, y, gamma=gamma))
    with np.errstate(all="ignore"):
        _, _, diagonal, products = module._row_terms(z.T, y, gamma)
    assert all(np.isfinite(part).all() for part in (diagonal, *sum(products, ())))


@pytest.mark.parametrize("name", NAMES)
def test_the_solver_gets_the_same_curvature(name):
    module = symreg.solver(**LOSSES[name])
    values = LOSSES[name].get("params", {}).values()
    z, y = np.random.default_rng(0).normal(size=(4, 50)), np.arange(50) % 4
    z.flags.writeable = False
    _, _, diagonal, products = module._row_terms(z, y, *values)
    whole = np.eye(4)[..., None] * diagonal + sum(c * a[:, None] * b for c, a, b in products)
    np.testing.assert_allclose(whole.T, module.row_hessian(z.T, y), rtol=0, atol=1e-14)


def test_a_term_may_have_no_value_where_it_does_not_count():
    """At the true class the curvature divides by zero, and at K = 2 the whole loss does."""
    module = symreg.solver(**loss("sum((1 - y)*abs(z - sum(y*z))^1.5)/(K - 2)", "z"))
    assert module.row_hessian([0, 1, 4], 0)[0].tolist() == [1.125, -0.75, -0.375]
    assert not np.isfinite(module.row_loss([0, 1], 0))


def test_dividing_by_a_share_keeps_the_shares():
    model = Model.from_spec(resolve(**LOSSES["reciprocal"]))
    assert Derivatives.of(model.row_loss, model.hypothesis, scope_of(model)).is_in_shares_alone


def test_a_prediction_has_a_log_where_it_underflows():
    module, z = symreg.solver("softmax"), np.array([[750, -750, 0], [0, 40, 0]])
    theta = np.vstack([np.zeros(3), z])
    np.testing.assert_allclose(module.predict(theta, np.eye(2)), special.softmax(z, 1), rtol=1e-15)
    expected = [[0, -1500, -750], [-40, -8.49670851058e-18, -40]]
    np.testing.assert_allclose(module.predict_log(theta, np.eye(2)), expected, rtol=1e-11)


def test_an_inaccurate_class_kernel_is_never_silent(monkeypatch):
    monkeypatch.setattr("symreg.numerics.classes.search.Search.mendings", lambda *_: [])
    with pytest.warns(symreg.AccuracyWarning, match=r"inaccurate at \d+ of \d+ .* at K = "):
        source = symreg.generate(**loss("sum(y*(1 - h)^0.5*log(h))"))
    assert "WARNING: row_" in source


# Each of these parameters has the name of a local, a field or a builtin of the module.
CLASHING = dict.fromkeys(["true", "shares", "peak", "len", "which"], (1, "(0, 2)"))


@pytest.mark.parametrize(
    "choices",
    [
        {"model": "softmax"},
        {"model": "softmax_focal", "penalty": "l2"},
        {"model": "softmax", "penalty": "lam*log(1 + abs(theta)/lam)"},
        loss(f"-w*{'*'.join(CLASHING)}*sum(y*log(h))", **CLASHING) | {"columns": ["w"]},
    ],
)
def test_the_textbook_agrees_with_the_numpy_target(choices):
    ours, theirs = symreg.solver(**choices, target="textbook"), symreg.solver(**choices)
    columns = {name: [1, 2, 0.5, 1] for name in choices.get("columns", ())}
    given = columns | ({"lam": 0.375} if "penalty" in choices else {})

    def same(name, *arguments, **keywords):
        found, wanted = (getattr(module, name) for module in (ours, theirs))
        assert list(inspect.signature(found).parameters) == list(
            inspect.signature(wanted).parameters
        )
        found, wanted = found(*arguments, **keywords), wanted(*arguments, **keywords)
        np.testing.assert_allclose(found, wanted, rtol=1e-12, atol=1e-15, strict=True)

    z = [[750, 0, -750], [0, 0, 0], [0.3, -1, 40], [40, 0, 1]]
    for name in ("row_loss", "row_gradient", "row_hessian"):
        same(name, z, Y, **columns)
        same(name, z[3], 1, **dict.fromkeys(columns, 2))
    same("predict", THETA, X, offset=z)
    for name in ("objective", "gradient", "hessian"):
        same(name, THETA, X, Y, **given)
        same(name, THETA, X, Y, sample_weight=[2, 0.5, 0, 1], offset=z, **given)
    a, b = (m.gradient_descent(X, Y, iterations=8, classes=4, **given) for m in (ours, theirs))
    for field in ("theta", "history", "converged", "intercept", "coef"):
        np.testing.assert_allclose(getattr(a, field), getattr(b, field), rtol=1e-11, atol=1e-15)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((THETA, X, [0, 1, 2, 3]), "from 0 to 2"),
        ((THETA, X, [0, 1, 2]), "y must have shape"),
        (([0, 1, 2], X, Y), "a column for each class"),
    ],
)
def test_the_textbook_names_a_bad_argument(arguments, message):
    with pytest.raises(ValueError, match=message):
        symreg.solver("softmax", target="textbook").objective(*arguments)


def test_boosting_refuses_classes():
    with pytest.raises(symreg.InputError, match="numpy target"):
        symreg.generate("softmax", target="xgboost")
