"""`check` and `compare` with classes, and the explanation of h − y."""

import json

import pytest

import symreg

pytestmark = pytest.mark.xdist_group("class derivations")


@pytest.mark.parametrize(
    "formula",
    [
        "h - y",
        "h_j - y_j",
        "p_i - y_i",
        "h[k] - 1{y=k}",
        "softmax(z_j) - y_j",
        "exp(z)/sum(exp(z)) - y",
        "exp(z_j)/sum(exp(z_k)) - y_j",
        "e^zⱼ/(Σₖ e^zₖ) − yⱼ",
        "∂ℓ/∂zⱼ = Σₖ (−yₖ/hₖ) · hₖ(δⱼₖ − hⱼ)",
        "dh_i/dz_j = h_i(delta_ij - h_j)",
        "∂ℓ/∂hₖ = −yₖ/hₖ",
        "h*(y @ y) - y",
        "hhᵀ(y/h) - y",
        "h_j - 1 if j == t else h_j",
        "softmax(z)_j - 1 + 1{y≠j}",
        "h*sum(1)/K - y",
        "mean((h_k - y_k)*x_j) + lam/m*theta_jk",
        "X^T(H-Y)/m + lam/m*Theta",
        "X.T @ (softmax(X @ Theta) - Y)/m + lam*theta/m",
        "∇J = (1/m) Xᵀ(H − Y) + (λ/m) DΘ",
        "∂J/∂θ₀ⱼ = (1/m) Σᵢ (hⱼ⁽ⁱ⁾ − yⱼ⁽ⁱ⁾)",
        "∂J/∂θᵣⱼ = (1/m) Σᵢ (hⱼ⁽ⁱ⁾ − yⱼ⁽ⁱ⁾) xᵣ⁽ⁱ⁾ + (λ/m) θᵣⱼ    (r ≥ 1)",
    ],
)
def test_a_right_gradient_is_proved(formula):
    assert symreg.derive("softmax", penalty="l2").check_gradient(formula).status == "proved"


@pytest.mark.parametrize(
    "formula",
    [
        "h_j*(delta_jk - h_k)",
        "∂²ℓ/∂zₖ∂zₗ = diag(h) - h @ h.T",
        "∇²ℓ = diag(h) − hhᵀ",
        "diag(p) - outer(p, p)",
        "∂²ℓ/∂zⱼ² = h(1 − h)",
    ],
)
def test_a_right_hessian_is_proved(formula):
    assert symreg.derive("softmax").check_hessian(formula).status == "proved"


@pytest.mark.parametrize(
    ("flag", "formula", "said"),
    [
        ("--gradient", "y - h", "the sign is flipped"),
        ("--gradient", "h - 1", "right only where yⱼ = 1"),
        ("--gradient", "-y/h", "it stops at ∂ℓ/∂hⱼ"),
        ("--gradient", "-y*(1 - h)", "only the term k = j"),
        ("--gradient", "z - y", "the score z in place of h"),
        ("--gradient", "X^T(H - Y)", "the factor 1/m is missing"),
        ("--gradient", "h - y + max(0, z - 200)", "z₁ = 20"),
        ("--gradient", "exp(log(h - y))", "yours is undefined"),
        ("--gradient", "h @ (1 - y/h)", "yours is 0"),
        ("--hessian", "diag(h) - outer(h, h/h)", "yours is"),
        ("--hessian", "h*(1 - h)", "only the diagonal"),
        ("--hessian", "h_j*(delta_jk + h_k)", "the sign of the term hₖ"),
    ],
)
def test_a_wrong_one_gets_a_point_and_its_slip(cli, flag, formula, said):
    status, output, _ = cli("check", "softmax", f"{flag}={formula}")
    assert status == 1
    assert "is wrong" in output
    assert "At K = 3" in output
    assert said in output


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (("check", "softmax", "--gradient", "h_j + h_k + h_l"), "more class indices"),
        (("check", "softmax", "--gradient", "dl/dw = h"), "left side may be"),
        (("check", "softmax", "--hessian", "h*x^2"), "for one row's loss"),
        (("check", "ordinal", "--gradient", "h - y"), "ordered classes"),
        (("compare", "logistic", "ordinal"), "ordered classes"),
    ],
)
def test_what_cannot_be_judged_is_refused(cli, arguments, said):
    status, _, errors = cli(*arguments)
    assert (status, said in errors) == (2, True)


@pytest.mark.parametrize(
    ("formula", "said"),
    [
        ("(diag(h) - hhᵀ)(-y/h)", "this product"),
        ("h - I @ y", "this product"),
        ("(I - outer(h, h/h)) @ diag(h)", "this product"),
        ("diag(h) - h*h", "a column and a matrix"),
        ("h - yᵀ", "a column and a row"),
        ("diag(h)^2", "can only be scaled"),
        ("h_jᵀ - y_j", "only to whole vectors"),
        ("h_j - y", "mixes entries"),
        ("Σ_{k≠j} y_k h_j", "To leave out"),
        ("X^T(H-Y)^T/m", "the data's products"),
        ("X^T(H @ Y)/m", "the data's products"),
        ("(H - Y)^T X/m", "X is read only"),
        ("X^T(H-Y)/m + lam/m*ΘD", "D must stand"),
        ("mean((h_j - y_j)*x) + lam/m*theta_k", "own class"),
        ("mean((h - y)*x) + lam/m*theta_t", "own class"),
        ("mean((h_j - y_j)*x_j)", "same feature"),
        ("∂J/∂θᵣⱼ = mean((hⱼ - yⱼ)*xᵣ) + lam/m*θ₀ⱼ", "same feature"),
        ("mean((h - y)*x) + lam/m*mean(theta)", "a sum of coefficients"),
    ],
)
def test_notation_with_no_sure_meaning_gets_no_verdict(formula, said):
    with pytest.raises(symreg.InputError, match=said):
        symreg.derive("softmax", penalty="l2").check_gradient(formula)


def test_a_formula_that_fails_only_for_many_classes_is_not_right():
    softmax = symreg.derive("softmax")
    assert softmax.check_gradient("(h - y)*min(1, 6/sum(1 if h > 0 else 0))").status == "refuted"
    assert not softmax.check_gradient("(h - y)*min(1, 60/sum(h/h))")


def test_a_power_needs_no_value_outside_its_parameters_range():
    model = symreg.derive(loss="a*sum(z^2)/2", params={"a": 1}, ranges={"a": "[0, inf)"})
    assert model.check_gradient("a*z + abs(z)^a - abs(z)^a").status == "proved"


def test_compare_says_if_slopes_agree_at_the_values_that_were_set(cli, tmp_path):
    (path := tmp_path / "scaled.toml").write_text(
        'loss = "(1 + a)*(z - y)^2/2"\n[parameters]\na = {default = 1}'
    )
    for value in (0, 1):
        status, output, _ = cli("compare", "linear", path, f"--param=a={value}")
        assert (status, "same slope at a = 0" in output) == (1, value == 0)


PARTITIONS = {
    "linear": "z²/2",
    "logistic": "log(1 + eᶻ)",
    "poisson": "eᶻ",
    "softmax": "log Σₖ e^zₖ",
    'loss = "y/h + log(h)"\nhypothesis = "-1/z"\nlabels = "positive"': "−log(−z)",
    'loss = "softplus((1 - 2*y)*z)"\nhypothesis = "sigmoid(z)"\nlabels = "binary"': "log(1 + eᶻ)",
    'density = "sum(y*h)"\nhypothesis = "softmax(z)"': "log Σₖ e^zₖ",
}


def compared(cli, folder, *models):
    paths = [folder / f"{k}.toml" for k in range(2)]
    for path, model in zip(paths, models, strict=True):
        path.write_text(model)
    names = (path if "=" in model else model for path, model in zip(paths, models, strict=True))
    status, output, _ = cli("compare", *names, "--format=json")
    report = json.loads(output)
    assert {step["status"] for step in report["steps"]} == {"proved"}
    why = [step["text"] for step in report["steps"] if step["section"] == "Why"]
    return status, report["description"], why


@pytest.mark.parametrize("first", ["softmax", "logistic"])
@pytest.mark.parametrize("second", PARTITIONS)
def test_compare_explains_why_gradients_coincide(cli, tmp_path, first, second):
    status, verdict, why = compared(cli, tmp_path, first, second)
    assert status == 0
    assert "each predicts h = A′(z)" in verdict
    for model, lines in zip((first, second), why, strict=True):
        assert lines.startswith(f"A(z) = {PARTITIONS[model]}\n")
        assert "ℓ′ = A′(z) − y = h − y" in lines or "∂A/∂zⱼ − yⱼ = hⱼ − yⱼ" in lines


@pytest.mark.parametrize(
    ("other", "said"),
    [
        ("huber", "The gradients differ."),
        ("lasso", "The gradients differ."),
        ('loss = "sum((h - y)^2)"\nhypothesis = "softmax(z)"', "The gradients differ."),
        ('loss = "exp(z) - y*z"', "But h is not shown to be A′(z) in the second."),
        ('loss = "y/h + log(h)"\nhypothesis = "1/z"\nlabels = "positive"', "a scale of its own"),
    ],
)
def test_gradients_that_differ_are_not_said_to_coincide(cli, tmp_path, other, said):
    status, verdict, _ = compared(cli, tmp_path, "softmax", other)
    assert (status, said in verdict) == (1, True)
