"""Derivations and checks of models with estimated, varied and column parameters."""

import json
import re

import mpmath
import numpy as np
import pytest
import sympy as sp
from densities import POSITIVE, RIGHT_ONES
from scipy import stats

import symreg
from symreg import catalog
from symreg.model.spec import resolve
from symreg.render.text import equation_lines

FITTED = [name for name in catalog.MODELS if any(p.is_free for p in resolve(name).parameters)]
Z = 0.4
H, P = np.exp(Z), 1 / (1 + np.exp(-Z))

# Each with a row, and the log-likelihood that SciPy gives it.
TEXTBOOK = {
    "laplace": ({"y": 2, "b": 0.7}, stats.laplace.logpdf(2, Z, 0.7)),
    "cauchy": ({"y": 2, "s": 0.7}, stats.cauchy.logpdf(2, Z, 0.7)),
    "gumbel": ({"y": 2, "s": 0.7}, stats.gumbel_r.logpdf(2, Z, 0.7)),
    "gev": ({"y": 2, "s": 0.7, "xi": 0.2}, stats.genextreme.logpdf(2, -0.2, Z, 0.7)),
    "gamma": ({"y": 2, "a": 3}, stats.gamma.logpdf(2, 3, scale=H / 3)),
    "inverse gaussian": ({"y": 2, "k": 3}, stats.invgauss.logpdf(2, H / 3, scale=3)),
    "burr": ({"y": 2, "c": 3, "k": 0.7}, stats.burr12.logpdf(2, 3, 0.7, scale=H)),
    "nakagami": ({"y": 2, "k": 3}, stats.nakagami.logpdf(2, 3, scale=H**0.5)),
    "survival": ({"y": 2, "k": 3, "event": 0}, stats.weibull_min.logsf(2, 3, scale=H)),
    "generalized normal": ({"y": 2, "alpha": 0.7, "beta": 3}, stats.gennorm.logpdf(2, 3, Z, 0.7)),
    "beta-binomial": ({"y": 2, "n": 7, "phi": 3}, stats.betabinom.logpmf(2, 7, 3 * P, 3 - 3 * P)),
    "hurdle": ({"y": 2, "p": 0.3}, np.log(0.7 * stats.poisson.pmf(2, H) / stats.poisson.sf(0, H))),
}


def facts(model=None, **choices):
    return json.loads(symreg.derive(model, **choices).render("json"))["facts"]


def printed_derivatives(derivation):
    """The lines that write out a derivative of ℓ or J in a parameter or in its coefficients."""
    for step in derivation.steps:
        if re.match("Slope in (?!the)|Second derivatives|Gradient for", step.title):
            lines = ("\n".join(equation_lines(equation)) for equation in step.equations)
            for line in (line for line in lines if re.match("∂²?[ℓJ]", line)):
                yield from [line] * ("∂ℓ" not in line.rpartition(" = ")[2])


def assert_check_reads(derivation):
    lines = list(printed_derivatives(derivation))
    assert len(lines) >= 4
    for line in lines:
        check = derivation.check_hessian if line[1] == "²" else derivation.check_gradient
        assert check(line).status == "proved", line


@pytest.mark.parametrize("name", TEXTBOOK)
def test_a_textbook_density_is_derived_rightly(name):
    derivation, (row, log_likelihood) = symreg.derive(**RIGHT_ONES[name]), TEXTBOOK[name]
    doubts = [
        step.title for step in derivation.steps if step.status not in ("definition", "proved")
    ]
    assert doubts == ["Total probability"]
    point = {"z": Z, **row}

    def at(expression, **moved):
        function = sp.lambdify(sp.symbols(list(point), real=True), expression, "mpmath")
        return function(*map(mpmath.mpf, (point | moved).values()))

    def along(expression, name):
        """By differences, in the score."""
        slope, pace = (
            mpmath.diff(lambda x, f=f: at(f, **{name: x}), point[name])
            for f in (expression, derivation.scores[name])
        )
        return float(slope / pace)

    assert float(at(derivation.loss)) == pytest.approx(-log_likelihood, rel=1e-12)
    for score, slope in derivation.slopes.items():
        assert float(at(slope)) == pytest.approx(along(derivation.loss, score))
    for (first, second), curvature in derivation.curvatures.items():
        assert float(at(curvature)) == pytest.approx(along(derivation.slopes[first], second))
    assert_check_reads(derivation)


@pytest.mark.parametrize("model", FITTED)
def test_check_reads_what_derive_prints_of_a_parameter(model):
    assert_check_reads(symreg.derive(model))


def test_a_penalty_reaches_only_slopes():
    derivation = symreg.derive("student_t", vary=["sigma"], penalty="l2")
    steps = {step["title"]: step for step in json.loads(derivation.render("json"))["steps"]}
    assert {step["status"] for title, step in steps.items() if title != "Total probability"} == {
        "definition",
        "proved",
    }
    intercept, slope, _ = steps["Gradient for sigma"]["text"].split("∂J/")[1:]
    assert "λ" not in intercept + steps["Gradient for nu"]["text"]
    assert "(λ/m) β₁ⱼ" in slope
    assert "∂²J/∂β₁∂β₁ᵀ = (1/m) X₁ᵀW₁₁X₁ + (λ/m) D\n" in steps["Hessian"]["text"]
    assert "∂²J/∂θ∂β₁ᵀ = (1/m) XᵀW₀₁X₁\n" in steps["Hessian"]["text"]
    assert_check_reads(derivation)


@pytest.mark.parametrize(
    ("choices", "convex", "is_global"),
    [
        ({"model": "gaussian"}, "in z, with σ held: yes", True),
        ({"model": "gaussian", "penalty": "l2"}, "in z, with σ held: yes", False),
        ({"model": "gaussian", "vary": ["sigma"]}, "in z, with σ held: yes", False),
        ({"model": "lognormal"}, "in z, with σ held: yes", True),
        ({"model": "negative_binomial"}, "in z, with k held: yes", False),
        ({"model": "scaled_huber"}, "yes, proved, jointly in z and σ", True),
        ({"model": "scaled_huber", "penalty": "mcp"}, "yes", False),
        ({"model": "student_t"}, "no: refuted", False),
        # Convex in z, and in a, but a saddle in both.
        ({"loss": "(z - y)^2 + a^2 + 3*a*z", "estimate": ["a"]}, "in z, with a held: yes", False),
        ({"loss": "(z - y)^2 + a^2 + a*z", "estimate": ["a"]}, "yes, proved, jointly", True),
        ({"loss": "(z - y)^2 + a^2 - abs(a)", "estimate": ["a"]}, "in z, with a held: yes", False),
    ],
    ids=str,
)
def test_convexity_is_that_of_the_joint_problem(choices, convex, is_global):
    found = facts(**choices)
    assert found["Convex loss"].startswith(convex)
    assert found["Local minima"].startswith("each is global") == is_global


def test_other_facts_cover_the_parameters():
    assert facts(loss="(z - y)^2 + abs(a - 1)", estimate=["a"])["Kinks"] == "a = 1"
    assert "a pole at a = 0" in facts(loss="(z - y)^2/a^2 + a^2", estimate=["a"])["Continuous"]
    assert facts(**RIGHT_ONES["gev"])["Domain"] == "ξz < s + ξy; ξ ≠ 0"
    for model, start in (("gaussian", "yes, up"), ("binomial", "yes, up"), ("weibull", "no")):
        assert facts(model)["Canonical link"].startswith(start)


IN_SIGMA, IN_LOG = "1/sigma - r^2/sigma^3", "1 - r^2/sigma^2"
VARIED = ["gaussian", "--vary", "sigma", "--penalty", "l2"]
AT_ZERO = "(1 - zero)*h/(1 + zero*(exp(h) - 1))"
SHIFTED = ["--loss", "r2*(z - y)^2 - log(r2)", "--estimate", "r2", "--range", "r2=(1,inf)"]


@pytest.mark.parametrize(
    ("model", "wrt", "gradient", "status", "words"),
    [
        (["gaussian"], "sigma", IN_SIGMA, 0, "Checked as ∂ℓ/∂σ"),
        (["gaussian"], "log σ", IN_LOG, 0, "where η₁ = log σ"),
        (["gaussian"], "eta1", "1 - r^2*exp(-2*eta1)", 0, "proved"),
        (["gaussian"], "z", f"dl/dlog(sigma) = {IN_LOG}", 0, "proved"),
        (["gaussian"], "log(sigma)", IN_SIGMA, 1, "link's factor ∂σ/∂η₁ = σ is missing"),
        (["gaussian"], "sigma", IN_LOG, 1, 'right with --wrt "log(sigma)"'),
        (["gaussian"], "z", IN_SIGMA, 1, "right with --wrt sigma"),
        (["gaussian"], "z", "h - y", 1, "right where σ = 1"),
        (["gaussian", "--penalty", "l2"], "sigma", f"mean({IN_SIGMA})", 0, "∂J/∂σ."),
        (VARIED, "log(sigma)", f"mean(({IN_LOG})*x) + lam/m*beta", 0, "∂J/∂β₁ⱼ for j ≥ 1"),
        (VARIED, "log(sigma)", f"mean(({IN_LOG})*x)", 1, "share, λβ₁ⱼ/m, is missing"),
        (
            VARIED,
            "log(sigma)",
            f"mean(({IN_LOG})*x) + lam/m*theta",
            2,
            "this derivative is in beta1",
        ),
        (VARIED, "z", f"∂J/∂β₁₀ = mean({IN_LOG}) + lam/m*beta", 1, "for the intercept"),
        (VARIED, "sigma", f"mean({IN_SIGMA})", 2, "coefficients of log(sigma)"),
        (["huber"], "delta", "max(0, abs(r) - delta)", 0, "proved"),
        (["huber"], "delta", "abs(r) - delta", 1, "wrong"),
        (
            ["negative_binomial"],
            "k",
            "ψ(k) + ψ(y+k) + log(1+h/k) + (y-h)/(k+h)",
            1,
            "term ψ(y + k)",
        ),
        (["zero_inflated_poisson"], "z", f"h - y if y >= 1 else {AT_ZERO}", 0, "proved"),
        (["zero_inflated_poisson"], "z", f"h - y if y >= 2 else {AT_ZERO}", 1, "y = 1,"),
        (SHIFTED, "link(r2)", "(r2 - 1)*((z - y)^2 - 1/r2)", 0, "log(r2 − 1)"),
        (SHIFTED, "log(r2)", "1", 2, "z, r2, link(r2)"),
        (["weibull"], "event", "1", 2, "no derivative in 'event'"),
        (["weibull"], "z,shape", "1", 2, "one name"),
    ],
)
def test_check_in_a_parameter(cli, model, wrt, gradient, status, words):
    found, output, errors = cli("check", *model, "--wrt", wrt, "--gradient", gradient)
    assert (found, words in output + errors) == (status, True), output + errors


def test_check_second_derivatives_from_python():
    gaussian = symreg.derive("gaussian")
    assert gaussian.check_hessian("-2*r/sigma^3", wrt="sigma,z")
    assert gaussian.check_hessian("2*r^2/sigma^2", wrt="log(sigma)")
    slip = gaussian.check_hessian("3*r^2/sigma^2 - 1", wrt="log(sigma)")
    assert (bool(slip), slip.status) == (False, "refuted")
    assert "the product rule adds 1 − (h − y)²/σ²" in str(slip)
    named_gamma = symreg.derive(loss="(z - y)^2 + exp(lgamma(gamma))", estimate=["gamma"])
    assert named_gamma.check_hessian("Γ(γ)(ψ(γ)² + trigamma(gamma))", wrt="gamma")


@pytest.mark.parametrize(
    ("loss", "mode", "status", "words"),
    [
        ("(z - y)^2/(2*sigma^2) + log(sigma)", "estimate", 0, "same slope in each other score"),
        ("(z - y)^2/(2*sigma^2) + 2*log(sigma)", "estimate", 1, "score of sigma differ"),
        ("(z - y)^2/(2*sigma^2)", "fixed", 1, "in θ coincide in terms of z, but the fits differ"),
        ("(z - y)^2/(2*sigma^2) + log(sigma)", "vary", 2, "one value a row in only one"),
    ],
)
def test_compare_covers_every_score(cli, tmp_path, loss, mode, status, words):
    entry = f'{{ default = 1, range = "{POSITIVE}", mode = "{mode}" }}'
    (path := tmp_path / "other.toml").write_text(f'loss = "{loss}"\nparameters.sigma = {entry}')
    found, output, errors = cli("compare", "gaussian", path)
    assert (found, words in output + errors) == (status, True)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["derive", "gaussian", "--estimate", "sigm"], "Did you mean 'sigma'"),
        (["derive", "gaussian", "--vary", "sigma", "--column", "sigma"], "two modes"),
        (["derive", "gaussian", "--range", "sigma=(1,0)"], "not a range"),
        (["derive", "gaussian", "--estimate", "sigma", "--param", "sigma=-1"], "must be in (0,"),
        (["derive", "weibull", "--estimate", "event"], "only whole numbers"),
        (["derive", "linear", "--penalty", "mcp", "--estimate", "concavity"], "must be fixed"),
        (["derive", "--loss", "offset*z^2", "--column", "offset"], "cannot name a parameter"),
        (["derive", "--loss", "gamma*z^2 + gamma(y)", "--param", "gamma=1"], "hides the function"),
        (["derive", "--density", "-normal_pdf(y - z)"], "density is negative"),
        (["derive", "--density", "normal_pdf(y - z)*(1 + 2*(y - z))"], "density is negative"),
        (["compare", "beta", "zero_inflated_poisson"], "no y in common"),
    ],
)
def test_bad_parameters_get_status_2_and_their_cause(cli, arguments, words):
    status, output, errors = cli(*arguments)
    assert (status, output, words in errors) == (2, "", True), errors
