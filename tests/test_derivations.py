import json
import shutil
import subprocess

import pytest
import sympy as sp

import symreg
from symreg import catalog
from symreg.model.spec import resolve

z, y = sp.symbols("z y", real=True)
EVERYTHING = [(name, None) for name in catalog.MODELS] + [
    ("logistic", name) for name in catalog.PENALTIES
]


def facts(model=None, **choices):
    return json.loads(symreg.derive(model, **choices).render("json"))["facts"]


@pytest.mark.parametrize(("model", "penalty"), EVERYTHING)
def test_every_catalog_step_is_proved_and_fits_a_terminal(model, penalty):
    derivation = symreg.derive(model, penalty=penalty)
    for step in derivation.steps:
        is_numerical = step.title == "Total probability"
        assert step.status in (("checked",) if is_numerical else ("definition", "proved"))
    assert max(map(len, derivation.render().split("\n"))) <= 100


@pytest.mark.parametrize(
    ("model", "penalty", "line"),
    [
        ("logistic", None, "P(y | x) = hʸ(1 − h)¹⁻ʸ"),
        ("logistic", None, "J(θ) = −(1/m)[yᵀ log h + (1 − y)ᵀ log(1 − h)]"),
        ("logistic", None, "g(z)(1 − g(z))"),
        ("logistic", None, "∂/∂h [(1 − y) log(1 − h)] = −(1 − y)/(1 − h)"),
        ("logistic", None, "= (1/m) Σᵢ (h_θ(x⁽ⁱ⁾) − y⁽ⁱ⁾) xⱼ⁽ⁱ⁾"),
        ("logistic", None, "∇J = (1/m) Xᵀ(h − y)"),
        ("logistic", "l2", "xⱼ⁽ⁱ⁾ + (λ/m) θⱼ"),
        ("logistic", "l2", "θⱼ := θⱼ(1 − αλ/m) − (α/m) Σᵢ (h_θ(x⁽ⁱ⁾) − y⁽ⁱ⁾) xⱼ⁽ⁱ⁾"),
        ("logistic", "l2", "0 < αλ/m < 2"),
        ("ridge", None, "xⱼ⁽ⁱ⁾ + 2λθⱼ"),
        ("ridge", None, "(XᵀX + 2λmD) θ = Xᵀy"),
        ("linear", None, "XᵀXθ = Xᵀy"),
        ("gaussian", None, "∫ P(y | x) dy = 1"),
        ("gaussian", None, "ℓ = −log P(y | x) = (y − h)²/(2σ²) + log σ + log(2π)/2"),
        ("gaussian", None, "∂ℓ/∂η₁ = ∂ℓ/∂σ · ∂σ/∂η₁ = 1 − (h − y)²/σ²"),
        ("weibull", None, "∂ℓ/∂shape = ((y/h)^shape − event) log(y/h) − event/shape"),
        ("zero_inflated_poisson", None, "∂zero/∂η₁ = zero (1 − zero)"),
        ("lasso", None, "Soft thresholding"),
        ("lasso", None, "−λ ≤ ∂p(0) ≤ λ"),
    ],
)
def test_the_textbook_lines_appear(model, penalty, line):
    assert line in symreg.derive(model, penalty=penalty).render()


@pytest.mark.parametrize("model", [name for name in catalog.MODELS if not resolve(name).penalty])
def test_convexity_is_decided_for_the_whole_catalog(model):
    bent = model in ("beta", "cauchy", "student_t") or "focal" in model or "inflated" in model
    verdict = facts(model)["Convex loss"].rpartition("held: ")[2]
    assert verdict.startswith("no: refuted at" if bent else "yes, proved")


@pytest.mark.parametrize(
    ("loss", "verdict"),
    [
        ("max(0, abs(z - y) - 0.1)", "yes"),
        ("max(0, z - y)^3", "yes"),
        ("min(abs(z - y), 1)", "no"),
        ("sqrt(abs(z - y))", "no"),
        ("z^2 + (1 if z > 5 else 0)", "no"),
        ("z^2 + exp(-1000*(z - 20)^2)", "no"),
    ],
)
def test_convexity_is_never_claimed_wrongly(loss, verdict):
    assert facts(loss=loss)["Convex loss"].startswith(verdict)


def test_other_derived_facts():
    assert facts("logistic")["Curvature bound"] == "ℓ″ ≤ 1/4"
    assert facts("poisson")["Curvature bound"] == "none found"
    assert facts("hinge")["Kinks"] == "z = 1, z = −1"
    assert facts("huber")["Kinks"] == "none"
    assert facts(loss="abs(y - h)", hypothesis="exp(z)", labels="positive")["Kinks"] == "z = log y"
    assert facts(loss="softplus(z) - y*z", hypothesis="sigmoid(z)")["Canonical link"].startswith(
        "yes"
    )


def test_a_derivation_typesets_itself_and_exposes_sympy():
    derivation = symreg.derive("logistic", penalty="l2")
    assert derivation is symreg.derive("logistic", penalty="l2")
    assert r"\frac{\partial J}{\partial\theta_{j}}" in derivation._repr_markdown_().replace(
        r"\partial \theta", r"\partial\theta"
    )
    assert sp.simplify(derivation.loss.diff(z) - derivation.gradient) == 0
    assert (
        sp.lambdify([z, y], symreg.derive("huber").gradient.subs(sp.Symbol("delta", real=True), 1))(
            5, 0
        )
        == 1
    )


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles_with_amsmath_alone(tmp_path, cli):
    (odd := tmp_path / "odd.toml").write_text(
        "name = 'Déjà 50% & λ_1 漢'\nloss = 'my_k*(z-y)^2'\n[parameters]\nmy_k = 1", "utf-8"
    )
    documents = [symreg.derive(m, penalty=p).render("latex") for m, p in [*EVERYTHING, (odd, "l1")]]
    for pair in (("linear", "probit"), ("softmax", "logistic")):
        documents.append(cli("compare", *pair, "--format", "latex")[1])
    margin = symreg.derive(loss="sum((1 - y)*max(0, 1 + z - sum(y*z)))", penalty="l1")
    documents.append(margin.render("latex"))
    assert all(document.count(r"\usepackage") == 1 for document in documents)
    bodies = [
        document.split(r"\begin{document}")[1].split(r"\end{document}")[0] for document in documents
    ]
    (tmp_path / "all.tex").write_text(documents[0].replace(bodies[0], "".join(bodies)))
    run = subprocess.run(
        ["pdflatex", "-halt-on-error", "all.tex"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        stdin=subprocess.DEVNULL,
    )
    assert run.returncode == 0, run.stdout[-1500:]
