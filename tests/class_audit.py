"""Tests what symreg claims of losses over classes against mpmath, on the formula as it was typed.

The tests run a few random ones. For more: python tests/class_audit.py FIRST LAST
"""

import json
import random
import re
import sys
import traceback
from collections import Counter
from itertools import pairwise

import mpmath
import numpy as np
import sympy as sp

import symreg

mp = mpmath.mp.clone()
mp.dps = 90
STEP = mp.mpf(10) ** -25
_j, _k = sp.symbols("j k", integer=True)
_K = sp.Symbol("K", integer=True, positive=True)

_exp = np.frompyfunc(mp.exp, 1, 1)
_log = np.frompyfunc(lambda x: mp.log(x) if x > 0 else mp.nan, 1, 1)
FUNCTIONS = {
    "exp": _exp,
    "log": _log,
    "sqrt": np.frompyfunc(mp.sqrt, 1, 1),
    "tanh": np.frompyfunc(mp.tanh, 1, 1),
    "max": np.maximum,
    "min": np.minimum,
    "abs": abs,
    "sigmoid": lambda x: 1 / (1 + _exp(-x)),
    "softplus": lambda x: _log(1 + _exp(x)),
    "softmax": lambda x: _exp(x) / sum(_exp(x)),
    "logsumexp": lambda x: _log(sum(_exp(x))),
}


def typed_loss(choices, z, true):
    count = len(z)
    y = np.array([mp.mpf(k == true) for k in range(count)])
    names = FUNCTIONS | {name: mp.mpf(str(v)) for name, v in choices.get("params", {}).items()}
    names |= {"z": z, "y": y, "K": mp.mpf(count), "sum": lambda x: sum(x + 0 * y)}
    names["h"] = eval(choices.get("hypothesis", "z").replace("^", "**"), names)
    text = choices.get("loss") or f"-log({choices['density']})"
    return eval(text.replace("^", "**"), names)


def evaluated(expression, choices, z, true, j, k=0):
    """One of symreg's results, by a walk of its SymPy form."""

    def walk(part, at):
        if isinstance(part, sp.Sum):
            *_, (index, first, last) = part.limits
            term = (
                part.function if len(part.limits) == 1 else sp.Sum(part.function, *part.limits[:-1])
            )
            classes = range(int(walk(first, at)), int(walk(last, at)) + 1)
            return mp.fsum(walk(term, {**at, index: each}) for each in classes)
        if isinstance(part, sp.Indexed):
            index = at[part.indices[0]]
            return z[index] if part.base.name == "z" else mp.mpf(index == true)
        if isinstance(part, sp.Piecewise):
            return next(walk(value, at) for value, test in part.args if holds(test, at))
        if part.is_Symbol:
            return mp.mpf(at[part] if part in at else str(choices["params"][part.name]))
        if not part.args:
            return mp.mpf(str(part.evalf(mp.dps)))
        own = {"Add": lambda *x: mp.fsum(x), "Mul": lambda *x: mp.fprod(x), "Pow": mp.power}
        own |= {"Max": max, "Min": min, "Abs": abs, "KroneckerDelta": lambda a, b: int(a == b)}
        name = type(part).__name__
        return (own.get(name) or getattr(mp, name))(*(walk(each, at) for each in part.args))

    def holds(test, at):
        if isinstance(test, sp.And | sp.Or):
            return test.func(*(holds(each, at) for each in test.args))
        return test == sp.true or bool(test.func(int(mp.sign(walk(test.lhs - test.rhs, at))), 0))

    return walk(expression, {_j: j, _k: k, _K: len(z)})


def _close(a, b, tolerance=1e-30):
    return abs(a - b) <= tolerance * (1 + abs(b))


def _scores(rng, count, scale=2):
    return np.array([mp.mpf(rng.gauss(0, scale)) for _ in range(count)])


def assert_derivatives(choices, derivation, rng):
    for count in (2, 3, 5):
        z, unit, true = _scores(rng, count), np.eye(count, dtype=int), rng.randrange(count)

        def loss(move, z=z, true=true):
            return typed_loss(choices, z + STEP * move, true)

        if mp.isnan(centre := loss(0)) or mp.im(centre):
            continue
        assert _close(evaluated(derivation.loss, choices, z, true, 0), centre), "loss"
        other = (true + 1) % count
        for j in (true, other):
            slope = (loss(unit[j]) - loss(-unit[j])) / (2 * STEP)
            assert _close(evaluated(derivation.gradient, choices, z, true, j), slope), "gradient"
        for j, k in {(true, true), (true, other), (other, other), (other, (true + 2) % count)}:
            corners = (a * b * loss(a * unit[j] + b * unit[k]) for a in (1, -1) for b in (1, -1))
            curvature = mp.fsum(corners) / (4 * STEP**2)
            assert _close(evaluated(derivation.hessian, choices, z, true, j, k), curvature), (
                "Hessian"
            )


def assert_facts(choices, facts, rng, lines=3):
    for count in (2, 3, 5) * lines:
        z, v = (_scores(rng, count, rng.choice((0.3, 2, 8))) for _ in range(2))
        values = [typed_loss(choices, z + t * v, 0) for t in np.linspace(-2, 2, 9)]
        if any(mp.isnan(value) or mp.im(value) for value in values):
            assert not facts["Domain"].startswith("every z"), "domain"
            continue
        if facts["Convex loss"].startswith("yes"):
            rises = (b - a for a, b in pairwise(values))
            assert all(b >= a or _close(a, b) for a, b in pairwise(rises)), "not convex"
        if facts["Shift invariant"].startswith("yes"):
            assert _close(typed_loss(choices, z + v[0], 0), values[4]), "not shift invariant"
        is_tame = max(map(abs, values)) < 1e9  # bisection cannot tell a steep curve from a kink
        if is_tame and facts["Kinks"] == "none" and facts["Domain"] == "every z":
            _assert_no_kink(lambda t, z=z, v=v: typed_loss(choices, z + t * v, 0))


def _assert_no_kink(curve):
    """Bisect toward the largest change of slope, which shrinks to nothing if it is smooth."""

    def slope(t):
        return (curve(t + STEP) - curve(t - STEP)) / (2 * STEP)

    ends = [(t, slope(t)) for t in (mp.mpf(-1), mp.mpf(1))]
    for _ in range(45):
        middle = (t := (ends[0][0] + ends[1][0]) / 2), slope(t)
        ends = max(([ends[0], middle], [middle, ends[1]]), key=lambda e: abs(e[0][1] - e[1][1]))
    assert _close(ends[0][1], ends[1][1], 1e-4), "a kink"


def random_model(rng):
    hypothesis = rng.choice(
        ["z", "softmax(z)"] * 3
        + ["softmax(z/p)", "sigmoid(z)", "exp(z)", "softplus(z)/sum(softplus(z))"]
        + ["exp(z)/(1 + sum(exp(z)))", "z - sum(z)/K"]
    )
    entries = ["z", "h", "h", "(h - y)", "(z - sum(y*z))", "(1 - (2*y - 1)*z)", "(z - sum(z)/K)"]
    if hypothesis.startswith(("soft", "sig", "exp")):
        entries += ["log(h)", "log(h)", "h*log(h)", "h^p", "sqrt(h)", "1/h"]
    shapes = ["{}"] * 6 + ["({})^2", "({})^2", "exp({})", "softplus({})", "abs({})", "tanh({})"]
    shapes += [
        "max(0, 1 + {})",
        "max(0, {})^2",
        "min(1, {})",
        "sqrt(1 + ({})^2)",
        "log(1 + ({})^2)",
    ]

    def total():
        weight = rng.choice(["", "", "y*", "y*", "(1 - y)*", "(y + p/K)*"])
        return f"sum({weight}{rng.choice(shapes).format(rng.choice(entries))})"

    def term():
        inner = rng.choice([total(), total(), total(), "logsumexp(z)", f"{total()}*{total()}"])
        return rng.choice(["", "", "-", "p*"]) + rng.choice(["{}"] * 12 + shapes).format(inner)

    loss = " + ".join(term() for _ in range(rng.choice((1, 1, 2))))
    has_p = "p" in re.findall("[a-z]+", f"{loss} {hypothesis}")
    more = {"params": {"p": rng.choice((0.5, 2))}, "ranges": {"p": "(0, inf)"}} if has_p else {}
    return {"loss": loss, "hypothesis": hypothesis, **more}


def audit(seed):
    """What was decided, or an AssertionError for a false claim."""
    rng = random.Random(seed)
    choices = random_model(rng)
    try:
        derivation = symreg.derive(**choices)
    except symreg.InputError:
        return Counter({"refused": 1})
    report = json.loads(derivation.render("json"))
    counts = Counter(f"step {step['status']}" for step in report["steps"])
    assert "step refuted" not in counts, "a step is refuted"
    counts[f"convex {report['facts']['Convex loss'].split()[0].strip(',:')}"] += 1
    assert_derivatives(choices, derivation, rng)
    assert_facts(choices, report["facts"], rng, lines=1)
    titles = {"Chain rule": 1, "Slope of the loss": 1, "Curvature of the loss": 2}
    for step in (step for step in report["steps"] if step["title"] in titles):
        lines = [line for line in step["text"].replace("\n ", " ").split("\n") if "ℓ/∂z" in line]
        check = (derivation.check_gradient, derivation.check_hessian)[titles[step["title"]] - 1]
        try:
            verdict = check(f"{lines[0].split('=')[0]} = {lines[0].split('=')[-1]}")
        except symreg.InputError as error:
            assert any(word in str(error) for word in ("more than", "limit is", "deeper")), error
        else:
            assert verdict.status != "refuted", verdict
            counts[f"read back {verdict.status}"] += 1
    return counts


if __name__ == "__main__":
    totals = Counter()
    for seed in range(*map(int, sys.argv[1:])):
        try:
            totals += audit(seed)
        except Exception as error:
            where = "".join(traceback.format_exception(error)[-2:])
            print(f"seed {seed}: {random_model(random.Random(seed))}\n{where}", flush=True)
            totals["FALSE CLAIM" if isinstance(error, AssertionError) else "TRACEBACK"] += 1
    print("\n".join(f"{count:7}  {what}" for what, count in sorted(totals.items())))
    sys.exit(bool(totals["FALSE CLAIM"] or totals["TRACEBACK"]))
