"""The prover itself: it must notice every fault that is put in, and claim nothing false."""

import json
import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import fields, is_dataclass, replace

import audit
import mpmath
import pytest
import sympy as sp

import symreg
from symreg.calculus import derivatives, domain, joints, shape
from symreg.model import functions as fn
from symreg.model.conditions import NONNEGATIVE, Condition
from symreg.model.spec import resolve
from symreg.model.symbols import Column, Variable
from symreg.model.trees import standard
from symreg.pipeline import exposition_of
from symreg.prover import algebra, proof
from symreg.prover.intervals import value_at
from symreg.prover.scope import Scope
from symreg.render import text
from symreg.steps.terms import Equation, Formula, Minus, Name, Number, Plus, Times, Transposed
from symreg.steps.terms import equation as line

z, y = Variable("z"), Column("y")
ANYWHERE = Scope()
STANDING = ("definition", "proved", "checked")
MUTATED = [
    {"model": "logistic", "penalty": "l2"},
    {"model": "ridge"},
    {"model": "lasso"},
    {"model": "hinge", "penalty": "elasticnet"},
    {"model": "linear", "penalty": "mcp"},
    {"model": "gaussian", "vary": ["sigma"]},
    {"loss": "abs(z - y)^p", "params": {"p": 1.5}},
    {"loss": "y*z^2 - log(z^2)", "labels": "positive"},
]
NOT_CLAIMS = {"note", "frame", "style", "variable", "top", "bottom", "second"}
OPPOSITES = {"<": ">", ">": "<", "≤": ">", "≥": "<"}


def changes(part):
    """Other things that could have been printed in its place."""
    match part:
        case Formula(value=value):
            return [replace(part, value=v) for v in (7 * value + 1, 5 - 3 * value, -5 - 3 * value)]
        case Number(text=text):
            return [
                Number(f"{float(text) * scale + shift:g}") for scale, shift in ((7, 1), (0.1, 0.01))
            ]
        case Minus(term=term) | Transposed(term=term):
            return [term]
        case Plus(terms=terms):
            return [Plus(terms[1:]), Plus(terms[:-1])]
        case Times(factors=factors):
            ends = ((factors[0], factors[1:]), (factors[-1], factors[:-1]))
            return [Times(rest) for dropped, rest in ends if getattr(dropped, "value", 0) != 1]
        case Equation(relations=relations) if relations[-1] in OPPOSITES:
            return [replace(part, relations=(*relations[:-1], OPPOSITES[relations[-1]]))]
    return []


def mutants(part, is_bound=False):
    """For each part that is printed: its mutants of the whole, and whether it is only a bound."""
    if isinstance(part, tuple):
        for i, each in enumerate(part):
            for some, bound in mutants(each, is_bound):
                yield [(*part[:i], mutant, *part[i + 1 :]) for mutant in some], bound
    elif is_dataclass(part):
        if own := changes(part):
            yield own, is_bound
        is_inequality = isinstance(part, Equation) and part.relations[-1] in OPPOSITES
        for name in {field.name for field in fields(part)} - NOT_CLAIMS:
            is_loose = is_bound or name == "when" or (is_inequality and not part.only_then)
            for some, bound in mutants(getattr(part, name), is_loose):
                yield [replace(part, **{name: mutant}) for mutant in some], bound


@pytest.mark.parametrize("choices", MUTATED, ids=str)
def test_a_step_falls_with_any_change_to_what_it_prints(choices):
    tried, survivors = 0, []
    for step in symreg.derive(**choices).steps:
        if step.title in ("Hypothesis", "Proximal step"):  # these only introduce notation
            continue
        for some, is_bound in mutants(step.equations):
            # A formula has three mutants so that one of them breaks a bound. Others take turns.
            chosen = [some[tried % 3]] if len(some) == 3 and not is_bound else some
            stand = (replace(step, equations=each).status in STANDING for each in chosen)
            tried += 1
            # A bound that is moved one way, or a condition that is narrowed, may still be true.
            if all(stand) if is_bound else any(stand):
                survivors.append((step.title, [text.equation_lines(each) for each in some[0]]))
    assert tried > 50
    assert not survivors, str(survivors)


def test_thresholds_that_are_seven_times_too_large_are_caught():
    step = next(s for s in symreg.derive("lasso").steps if s.title == "Soft thresholding")
    (equation,) = step.equations
    prox, cases = equation.sides

    def scaled(when):
        sides = (s if s.value.is_Symbol else replace(s, value=7 * s.value) for s in when.sides)
        return (replace(when, sides=tuple(sides)),)

    wider = replace(cases, rows=tuple((value, scaled(*when)) for value, when in cases.rows))
    assert replace(step, equations=(line(prox, wider),)).status not in STANDING


def test_a_step_with_nothing_to_prove_is_not_proved():
    n = exposition_of(resolve("linear")).notation
    assert n.claim("", ()).status == "definition"
    assert n.claim("", (), line(Name("a"), n.plain(z))).status == "unknown"
    impossible = n.when((Condition(-1 - z**2, NONNEGATIVE),))
    assert n.claim("", (), line(n.plain(z), n.plain(y), when=impossible)).status == "unknown"


RULES = [kind for kind in fn.TRAITS if issubclass(kind, fn.Defined | fn.Erfc | fn.Magnitude)]
RULES = [kind for kind in RULES if fn.TRAITS[kind].name]


@pytest.mark.parametrize("kind", RULES)
def test_a_rule_and_an_enclosure_agree_with_mpmath(kind):
    function = sp.lambdify(sp.Symbol("z", real=True), standard(kind(z)), "mpmath")
    pole = fn.TRAITS[kind].pole
    for x in (-2.5 if pole is None else pole + 0.01, 0.3, 1.75):
        assert value_at(kind(z), {z: x}) == pytest.approx(float(function(x)), rel=1e-14)
        slope = value_at(derivatives.derivative(kind(z), z), {z: x})
        assert slope == pytest.approx(float(mpmath.diff(function, x)), rel=1e-12)


@pytest.mark.parametrize("kind", [kind for kind in RULES if issubclass(kind, fn.Defined)])
def test_a_doubled_rule_is_never_used(kind, monkeypatch):
    rule = kind.fdiff
    monkeypatch.setattr(kind, "fdiff", lambda self, argindex=1: 2 * rule(self))
    derivatives._prove_rule.cache_clear()
    sp.core.cache.clear_cache()
    with pytest.raises(derivatives.WrongRule):
        derivatives.derivative(kind(17 * z + y), z)
    monkeypatch.undo()
    sp.core.cache.clear_cache()


TWICE = 2 * sp.atan(z / (1 + z**2))
DOUBLED = sp.atan(2 * z / (1 + z**2) / (1 - z**2 / (1 + z**2) ** 2))


@pytest.mark.parametrize(
    ("extra", "status"),
    [
        (sp.S.Zero, "checked"),
        (sp.Rational(1, 10**90), "refuted"),
        (sp.exp(-1000 * (z - 20) ** 2), "refuted"),
        (fn.Maximum(0, y - 10**6), "refuted"),
        (fn.if_zero(y - 7, 1, 0), "refuted"),
        (sp.sqrt(y**2 - 2000 * y + 10**6) + y - 1000, "refuted"),
        (sp.exp(-(10**6) - z**2), "unknown"),  # far below what any sum with the others can show
        (sp.sqrt(-1 - z**2 - y), "refuted"),
        (sp.log(-1 - z**2 - y**2), "unknown"),  # it has no value anywhere
    ],
)
def test_what_algebra_cannot_settle_is_checked_only_if_every_case_was_seen(extra, status):
    assert proof.equal(TWICE, DOUBLED + extra, ANYWHERE).status == status


@pytest.mark.parametrize("seed", range(16))
def test_no_claim_about_a_random_formula_is_false(seed):
    assert audit.audit(seed, generate=seed % 8 == 0)


def test_check_claims_nothing_false_when_a_domain_uses_up_its_fuel():
    each = audit.Audit(7959)
    each.check(each.slope, is_narrowed=False)
    assert each.counts["check unknown"]


# What is broken, how, and the seed from which to look for a formula that shows it.
CARELESS = {
    "_suspects": (joints, lambda *arguments: (), 1_000),
    "domain_of": (domain, lambda *arguments: (), 1_008),
    "_by_numbers": (proof, lambda *arguments: proof.Outcome(proof.Status.CHECKED), 1_000),
    "convexity": (shape.Shape, shape.Convexity(proof.Status.PROVED), 1_000),
}


def audit_carelessly(name):
    owner, fault, first = CARELESS[name]
    setattr(owner, name, fault)
    for seed in range(first, 1_030):
        audit.audit(seed)


@pytest.mark.parametrize("name", CARELESS)
def test_the_audit_notices_a_careless_prover(name):
    """In a process of its own, so that no cache keeps the careless answers."""
    multiprocessing.set_forkserver_preload([__name__])  # so SymPy is imported only once
    with ProcessPoolExecutor(1) as pool, pytest.raises(AssertionError):
        pool.submit(audit_carelessly, name).result()


TIRING = {"loss": "+".join(f"abs(z - {k}*y)^3" for k in range(7))}  # it uses up its allowance
REPEATED = [
    {"model": "softmax", "penalty": "l1"},
    {"model": "gaussian"},
    {"loss": "max(abs(z - y)^p, cosh(z - y) - 1)/(1 + exp(-y))", "params": {"p": 1.5}},
    TIRING,
]
FROM_COLD = f"""
import gc, json, symreg
gc.set_threshold(200_000)
print(json.dumps([symreg.derive(**c).render("json") + symreg.generate(**c) for c in {REPEATED}]))
"""


@pytest.mark.filterwarnings("ignore::symreg.AccuracyWarning")
def test_the_output_is_the_same_with_warm_caches_and_under_a_debugger():
    """The other process has its own hash seed too, and takes the models in the opposite order."""
    symreg.generate("probit", penalty="mcp")
    earlier = sys.gettrace()
    sys.settrace(tracer := lambda *arguments: None)
    try:
        symreg.derive(**TIRING).render("json")
        assert sys.gettrace() is tracer
    finally:
        sys.settrace(earlier)
    warm = [symreg.derive(**c).render("json") + symreg.generate(**c) for c in REPEATED[::-1]]
    command, seeded = [sys.executable, "-c", FROM_COLD], {**os.environ, "PYTHONHASHSEED": "1"}
    cold = subprocess.run(command, capture_output=True, check=True, env=seeded).stdout
    assert json.loads(cold) == warm[::-1]


def test_a_polynomial_in_many_unknowns_is_factored_without_a_search(monkeypatch):
    a, b, c, d, e = map(Variable, "abcde")
    product = (a * b**2 + c * d - e**2) * (b * c + d * e + d**2)
    monkeypatch.setattr(sp, "factor", lambda few: few if len(few.free_symbols) < 5 else None)
    found = algebra.factored(sp.expand(product))
    assert found.is_Mul
    assert sp.expand(found - product) == 0
