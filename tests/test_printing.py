import html
import re

import cmarkgfm
import pytest

import symreg
from symreg import catalog


@pytest.mark.parametrize(
    ("choices", "line"),
    [
        ({"model": "logcosh"}, "Σᵢ tanh(r⁽ⁱ⁾) xⱼ⁽ⁱ⁾"),
        ({"model": "quantile"}, "⎧ 1 − τ   if r > 0"),
        ({"model": "lasso"}, "⎪ 0        if −tλ ≤ v ≤ tλ"),
        ({"model": "linear", "penalty": "scad"}, "⎪     if −λ(t + 1) < v < −tλ"),
        ({"model": "linear", "penalty": "scad"}, "(if t < concavity − 1)"),
        ({"loss": "abs(1 - abs(z))"}, "ℓ = abs(1 − |z|)"),
        ({"loss": "sigmoid(z/sigma)", "params": {"sigma": 1}}, "ℓ = sigmoid(z/σ)"),
        ({"loss": "exp(z) + e*z", "params": {"e": 1}}, "ℓ = exp(z) + ez"),
        ({"loss": "sqrt(2)*y*z^2"}, "ℓ = √(2) yz²"),
    ],
)
def test_a_line_reads_one_way(choices, line):
    assert line in symreg.derive(**choices).render()


def test_tanh_takes_only_its_argument_in_latex():
    assert r"\tanh (r^{(i)})" in symreg.derive("logcosh").render("latex")


@pytest.mark.parametrize(
    ("model", "penalty"),
    [(name, None) for name in catalog.MODELS] + [("logistic", name) for name in catalog.PENALTIES],
)
def test_githubs_markdown_parser_leaves_the_maths_alone(model, penalty):
    page = symreg.derive(model, penalty=penalty).render("markdown")
    rendered = html.unescape(cmarkgfm.github_flavored_markdown_to_html(page))
    maths = re.compile(r"\$\$\n.*\n\$\$|\$[^$\n]+\$")
    assert maths.findall(rendered) == maths.findall(page)
    assert not re.search(r"\\operatorname|\\[^A-Za-z ]|[<>]", page)
    assert not re.search(r"[^\s(]\0|\0\w", maths.sub("\0", page))  # no word touches a formula
