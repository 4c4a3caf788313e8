"""`symreg check` and `symreg compare`."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

import symreg
from symreg import catalog
from symreg.model.ranges import LABELS
from symreg.model.spec import resolve

HUBER = ["--loss", "(z-y)^2/2 if abs(z-y)<=d else d*(abs(z-y)-d/2)", "--param", "d=1"]
L2 = ["logistic", "--penalty", "l2"]


@pytest.mark.parametrize(
    ("model", "gradient", "status", "words"),
    [
        (["--loss", "(z-y)^2 if y<100 else max(0,100-z)^2"], "2*(z-y)", 1, "lies where y ≥ 100"),
        (["linear"], "z-y+exp(-1000*(z-20)^2)", 1, "At z = 19.9"),
        (["linear"], "z-y+1e-80", 1, "off by 1e−80"),
        (["linear"], "exp(log(z-y))", 1, "undefined where z ≤ y"),
        (["linear"], "(z-y)^2/(z-y)", 1, "undefined where z = y"),
        (["linear"], "z-y if abs(z-1)>0 else 5", 1, "single points"),
        (["--loss", "abs(z-y)"], "(z-y)/abs(z-y)", 0, "proved"),
        (HUBER, "max(-d,min(d,z-y))", 1, 'right with --range d="(0,inf)"'),
        ([*HUBER, "--range", "d=(0,inf)"], "max(-d,min(d,z-y))", 0, "proved"),
        (["linear"], "z-y+atan(exp(z))+atan(exp(-z))-pi/2", 0, "checked to 60 digits"),
        (["linear"], "z-y+atan(exp(z))+atan(exp(-z))-pi/2+exp(-1e6-z^2)", 1, "neither"),
        (["poisson"], "y*(h-y)/y", 1, "undefined where y = 0"),
        (L2, "h-y", 0, "The penalty is no part of that"),
        (L2, "(h-y)*x", 1, "the penalty's share, λθⱼ/m, is missing"),
        (L2, "(h-y)*x + lam/m*theta", 0, "∂J/∂θⱼ for j ≥ 1, the penalty included"),
        (L2, "((h-y)*x_j + lambda*theta_j)/m", 0, "sum over the rows implied"),
        (L2, "1/m*sum((h-y)*x) + lam/m*theta", 0, "proved"),
        (L2, "sum((h-y)*x) + lam/m*theta", 1, "1/m"),
        (L2, "mean((h-y)*x) + lam*theta", 1, "is λθⱼ/m, and not λθⱼ"),
        (L2, "mean(h-y)", 0, "for the intercept"),
        (L2, "sum(h-y)*x/m", 2, "inside the sum"),
        (L2, "sum(h-y)*sum(x)/m^2", 2, "only be scaled"),
        (L2, "(h-y)x + λ/2m θ", 2, "two ways"),
        (["lasso"], "mean((h-y)*x) + lam*sign(theta)", 0, "proved"),
        (["logistic"], "σ(z) − y", 0, "proved"),
        (["logistic"], "1/(1 + e^-z) − y", 0, "proved"),
        (["logistic"], "∂J/∂θⱼ = mean(h-y)", 1, "xⱼ = ∂z/∂θⱼ is missing"),
        (L2, "∂J/∂θ₀ = mean((h-y)*x)+lam/m*theta", 1, "for the intercept"),
        (L2, "dJ/dtheta_0 = sum (h-y)/m", 0, "for the intercept"),
        (["logistic"], "∂ℓ/∂h = h-y", 2, "left side may be"),
        (["logcosh"], "∂ℓ/∂z = sinh(r)/(cosh r) = tanh r", 0, "only the last side"),
        (["logistic"], "(h-y)/(h(1-h)) · g′(z)", 0, "proved"),
        (["logistic"], "{h-1 if y = 1; h if y = 0}", 1, "right for labels of 0 and 1"),
        (["logistic"], "sum(h - y)", 1, "1/m is missing"),
        (["logistic"], "mean((z-y)*x)", 1, "z in place of h"),
        (["linear"], "(1/m) Xᵀ(Xθ − y)", 0, "proved"),
        (["huber"], "{r if |r| ≤ δ; δ sign(r) if |r| > δ}", 0, "proved"),
        (["huber"], "{r if |r| < δ; δ sign(r) if |r| > δ}", 1, "undefined"),
        (["huber"], "min(abs(r),delta)*r/abs(r)", 1, "undefined where z = y"),
        (["--loss", "exp(2*z)"], "2 exp z^2", 2, "add brackets"),
        (["--loss", "(z-y)^p", "--param", "p=2"], "p*(z-y)^(p-1)", 0, "proved"),
        (["linear"], "r + (0 if sqrt(cosh(2z)/2 - 1/2) > sinh(z) else 1)", 1, "neither"),
        (["logcosh"], "tanh 2r", 2, "add brackets"),
        (["logistic"], "__import__('os')", 2, "not part of"),
        (["logistic"], "(" * 500 + "h", 2, "deeper"),
    ],
)
def test_check(cli, model, gradient, status, words):
    found, output, errors = cli("check", *model, "--gradient", gradient)
    assert found == status
    assert words in output + errors


@pytest.mark.parametrize(
    ("model", "hessian", "status"),
    [
        (["logistic"], "max(h*(1-h),1e-60)", 1),
        (["logistic"], "e⁻ᶻ/(1 + e⁻ᶻ)²", 0),
        (L2, "mean(h(1 − h)x²) + λ/m", 0),
        (L2, "mean(h*(1-h)*x_j*x_k)", 0),
        (L2, "mean(h*(1-h)*x^2)", 1),
        (["logcosh"], "1 - tanh^2 r", 0),
        (["linear", "--penalty", "l2"], "∇²J = (1/m) XᵀX + (λ/m) D", 0),
    ],
)
def test_check_a_hessian(cli, model, hessian, status):
    assert cli("check", *model, "--hessian", hessian)[0] == status


@pytest.mark.parametrize(
    ("model", "penalty"),
    [(name, None) for name in catalog.MODELS if not LABELS[resolve(name).labels].has_classes]
    + [("poisson", name) for name in ("l2", "elasticnet")],
)
def test_check_reads_what_derive_prints(cli, model, penalty):
    steps = json.loads(symreg.derive(model, penalty=penalty).render("json"))["steps"]
    last = {step["title"]: step["text"].rpartition(" = ⎧")[2] for step in steps}
    printed = {
        step["title"]: "⎧" + last[step["title"]]
        if "⎧" in step["text"]
        else step["text"].split(" = ")[-1]
        for step in steps
    }
    model = [model, *(["--penalty", penalty] if penalty else [])]
    slope = printed.get("Chain rule") or printed["Slope of the loss"]
    hessian = printed["Curvature of the loss"]
    assert cli("check", *model, "--gradient", slope, "--hessian", hessian)[0] == 0
    whole = printed[
        "The penalty's share" if "The penalty's share" in printed else "Partial derivatives"
    ]
    for formula in (whole, printed["Gradient in matrix form"]):
        status, _, errors = cli("check", *model, "--gradient", formula)
        assert status == 0 or ("ℓ′" in formula and "must be written out" in errors)


def model_file(folder, name, **keys):
    (path := folder / f"{name}.toml").write_text("\n".join(f'{k} = "{v}"' for k, v in keys.items()))
    return path


@pytest.mark.parametrize("other", ["poisson", "logistic", "linear"])
def test_a_far_threshold_makes_gradients_differ(cli, tmp_path, other):
    loss = "(z-y)^2/2 if abs(z-y)<=1000 else 1000*(abs(z-y)-500)"
    status, output, _ = cli("compare", model_file(tmp_path, "far", loss=loss), other)
    assert (status, "The gradients differ." in output) == (1, True)


def test_a_loss_written_by_cases_coincides(cli, tmp_path):
    keys = {"loss": "-log(h) if y == 1 else -log(1 - h)", "hypothesis": "sigmoid(z)"}
    status, output, _ = cli("compare", model_file(tmp_path, "m", **keys, labels="binary"), "linear")
    assert (status, "Both links are canonical" in output) == (0, True)


def test_a_shared_parameter_needs_a_shared_range(cli, tmp_path):
    for name, limits, default in (("low", "(0, 1)", 0.5), ("high", "(2, inf)", 3)):
        table = f'parameters.a = {{ default = {default}, range = "{limits}" }}'
        (tmp_path / f"{name}.toml").write_text(f'loss = "min(a, 1)*(z - y)^2"\n{table}')
    status, _, errors = cli("compare", tmp_path / "low.toml", tmp_path / "high.toml")
    assert (status, "cannot be compared" in errors) == (2, True)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--range", "d"], "NAME=RANGE"),
        (["--range", "delta=0 to 1"], "not a range"),
        (["--range", "detla=(0,1)"], "Did you mean 'delta'"),
        (["--range", "delta=(2,3)"], "must be in (2, 3)"),
    ],
)
def test_a_bad_range_is_refused_by_its_cause(cli, arguments, words):
    status, _, errors = cli("derive", "huber", *arguments)
    assert (status, words in errors) == (2, True)


def with_no_reader(*arguments):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "w") as closed:
        command = [sys.executable, "-m", "symreg", *map(str, arguments)]
        return subprocess.run(command, stdout=closed, stderr=subprocess.PIPE)


def test_a_closed_pipe_keeps_the_status():
    run = with_no_reader("check", "linear", "--gradient", "y-z")
    assert (run.returncode, run.stderr) == (1, b"")


def test_a_closed_pipe_does_not_lose_the_fit(tmp_path):
    names = ",".join(["y", *(f"x{j}" for j in range(200))])
    data, saved = tmp_path / "wide.csv", tmp_path / "fit.json"
    np.savetxt(
        data,
        np.random.default_rng(0).normal(size=(300, 201)),
        "%.4f",
        ",",
        header=names,
        comments="",
    )
    run = with_no_reader("fit", "linear", "--data", data, "--response", "y", "-o", saved)
    assert run.returncode == 0
    assert len(json.loads(saved.read_text())["coefficients"]) == 200


@pytest.mark.parametrize(
    ("limits", "wrt", "pace"),
    [("(2, inf)", "log(nu - 2)", "nu - 2"), ("(-inf, 3)", "log(3-nu)", "nu - 3")],
)
def test_a_shifted_link_is_named_by_its_formula(limits, wrt, pace):
    model = symreg.derive(loss="(y - z)^2 + nu^2", estimate=["nu"], ranges={"nu": limits})
    assert model.check_gradient(f"2*nu*({pace})", wrt=wrt)
    assert model.check_gradient(f"dl/d{wrt} = 2*nu*({pace})")
