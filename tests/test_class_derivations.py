"""Derivations over classes: what they print, and that they prove nothing false."""

import json
import random
from dataclasses import replace

import class_audit
import pytest
import sympy as sp
from test_prover import STANDING, mutants

import symreg
from symreg.model.classes import K
from symreg.model.conditions import NONNEGATIVE, POSITIVE, Condition
from symreg.model.indexed import delta, entry, total
from symreg.model.spec import resolve
from symreg.pipeline import calculus_of
from symreg.render import text

pytestmark = pytest.mark.xdist_group("class derivations")  # they share their models

SOFTMAX = {"hypothesis": "softmax(z)"}
ENTROPY = "-sum(y*log(h))"
MARGIN = "max(0, 1 + z - sum(y*z))"
# Each with its gradient as printed, and whether it is convex and shift invariant.
MODELS = [
    ({"loss": ENTROPY, **SOFTMAX}, "hⱼ − yⱼ", "yes", "yes"),
    ({"density": "sum(y*h)", **SOFTMAX}, "hⱼ − yⱼ", "yes", "yes"),
    ({"loss": "sum((h - y)^2)", **SOFTMAX}, "2hⱼ(hₜ + hⱼ − Σₖ hₖ² − yⱼ)", "no", "yes"),
    (
        {"loss": "-sum(((1 - e)*y + e/K)*log(h))", "params": {"e": 0.1}, **SOFTMAX},
        "hⱼ − e/K − yⱼ(1 − e)",
        "yes",
        "yes",
    ),
    (
        {"loss": "(1 - sum(y*h)^q)/q", "params": {"q": 0.7}, **SOFTMAX},
        "hₜ^q (hⱼ − yⱼ)",
        "no",
        "yes",
    ),
    ({"loss": "log(sum(exp(z))) - sum(y*z)"}, "e^zⱼ/(Σₖ e^zₖ) − yⱼ", "yes", "yes"),
    ({"loss": ENTROPY, "hypothesis": "exp(z)/(1 + sum(exp(z)))"}, "hⱼ − yⱼ", "yes", "no"),
    ({"loss": "sum(softplus(z) - y*z)"}, "σ(zⱼ) − yⱼ", "yes", "no"),
    ({"loss": f"sum((1 - y)*{MARGIN})"}, "− yⱼ Σₖ (1 − yₖ) 1[zₖ + 1 − zₜ > 0]", "yes", "yes"),
    ({"loss": f"sum((1 - y)*{MARGIN}^2)"}, "max(0, zⱼ + 1 − zₜ)", "yes", "yes"),
    ({"loss": f"sum((1 - y)*min(2, {MARGIN}))"}, "1[", "no", "yes"),
]


def facts(**choices):
    return json.loads(symreg.derive(**choices).render("json"))["facts"]


@pytest.mark.parametrize(("choices", "slope", "convex", "invariant"), MODELS, ids=str)
def test_each_step_is_proved_and_agrees_with_mpmath(choices, slope, convex, invariant):
    derivation, known = symreg.derive(**choices), facts(**choices)
    assert {str(step.status) for step in derivation.steps} == {"definition", "proved"}
    assert slope in derivation.render()
    assert known["Convex loss"].startswith(convex)
    assert known["Shift invariant"].startswith(invariant)
    class_audit.assert_derivatives(choices, derivation, random.Random(0))
    class_audit.assert_facts(choices, known | {"Kinks": ""}, random.Random(0), lines=1)


@pytest.mark.parametrize(
    "line",
    [
        "P(y | x) = Πₖ hₖ^yₖ = hₜ",
        "= hₖ(δⱼₖ − hⱼ)",
        "= hⱼ Σₖ yₖ − yⱼ = hⱼ − yⱼ",
        "∇²ℓ = diag(h) − hhᵀ",
        "∇J = (1/m) Xᵀ(H − Y) + (λ/m) DΘ",
        "Σₖ hₖvₖ² − (Σₖ hₖvₖ)² = Σₖ hₖ(vₖ − μ)² ≥ 0",
        "θᵣⱼ := θᵣⱼ(1 − αλ/m) − (α/m) Σᵢ (hⱼ⁽ⁱ⁾ − yⱼ⁽ⁱ⁾) xᵣ⁽ⁱ⁾",
    ],
)
def test_the_textbook_lines_appear(line):
    assert line in symreg.derive("softmax", penalty="l2").render()


def test_a_step_falls_with_any_change_to_what_it_prints():
    tried, survivors = 0, []
    for step in symreg.derive("softmax", penalty="l2").steps:
        if step.title in ("Hypothesis", "Objective"):  # these only introduce notation
            continue
        for some, is_bound in mutants(step.equations):
            chosen = [some[tried % 3]] if len(some) == 3 and not is_bound else some
            stand = (replace(step, equations=each).status in STANDING for each in chosen)
            tried += 1
            if all(stand) if is_bound else any(stand):
                survivors.append((step.title, [text.equation_lines(each) for each in some[0]]))
    assert tried > 80
    assert not survivors, str(survivors)


h_j, h_k, h_t, y_j, z_k = (entry(*name) for name in ("hj", "hk", "ht", "yj", "zk"))


@pytest.mark.parametrize(
    ("left", "right", "status"),
    [
        (total(h_k * delta("j", "k"), "k"), h_j, "proved"),
        (total(h_k / (1 - h_k), "k"), total(1 / (1 - h_k), "k") - K, "proved"),
        (y_j * h_j, y_j * h_t, "proved"),
        (total(h_k**2, "k"), sp.S.One, "refuted"),
        (total(z_k**2, "k"), total(z_k, "k") ** 2, "refuted"),
        ((1 - y_j) * h_j, (1 - y_j) * (1 - h_t), "refuted"),  # true for two classes
        (total(h_k, "k"), 1 + (K - 2) * (K - 3) * (K - 5), "unknown"),
    ],
    ids=str,
)
def test_a_claim_is_proved_only_if_it_holds_for_every_k(left, right, status):
    assert calculus_of(resolve("softmax")).row.prover.equal(left, right).status == status


def test_the_other_classes_may_be_none():
    prover, others = calculus_of(resolve("softmax")).row.prover, 1 - h_t - (1 - y_j) * h_j
    assert prover.proves(Condition(others, NONNEGATIVE))
    assert not prover.proves(Condition(others, POSITIVE))


def test_kinks_poles_and_domains_are_reported():
    assert facts(loss=f"sum((1 - y)*{MARGIN})")["Kinks"].endswith("zₖ = zₜ − 1")
    assert facts(loss=f"sum((1 - y)*{MARGIN}^2)")["Kinks"] == "none"
    assert "possibly" in facts(loss="sqrt(sum(z^2))")["Kinks"]
    assert "a pole at zₖ = 0" in facts(loss="sum(y/z^2)")["Continuous"]
    assert not facts(loss="sum(y/z^2)")["Convex loss"].startswith("yes")
    assert facts(loss="sum(z - y*log(z))")["Domain"].endswith("zₖ ≥ 0; zₖ > 0 if yₖ = 1")


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"loss": "sum(h)", **SOFTMAX}, "nothing to fit"),
        ({"loss": "sum(log(-1 - z^2))"}, "undefined for every z"),
        ({"loss": "sum(z*log(y))"}, "undefined where y is 0"),
        ({"density": "sum(y*exp(z))"}, "not a probability"),
    ],
)
def test_a_loss_that_cannot_be_fitted_is_refused(choices, message):
    with pytest.raises(symreg.InputError, match=message):
        symreg.derive(**choices)


def test_plain_sympy_can_differentiate_the_results():
    derivation, z = symreg.derive("softmax"), sp.IndexedBase("z", real=True)
    j, k = sp.symbols("j k", integer=True)
    three = {sp.Symbol("K", integer=True, positive=True): 3, j: 0, k: 1}
    gradient, hessian = (
        f.xreplace(three).doit() for f in (derivation.gradient, derivation.hessian)
    )
    assert sp.cancel(gradient.diff(z[1]) - hessian) == 0


@pytest.mark.parametrize("seed", [0, 5])
def test_nothing_false_is_claimed_of_a_random_loss(seed):
    class_audit.audit(seed)
