"""Random formulas with poles, jumps, branches and a parameter, each with a derivative by hand."""

from typing import NamedTuple

NUMBERS = ("1", "2", "3", "0.5", "1.5", "0.25")  # binary fractions, so that ties are exact
# Each rule is a function of {0}, then its derivative.
UNARY = [
    ("({0})^2", "2*({0})"),
    ("({0})^3", "3*({0})^2"),
    ("abs({0})", "(1 if {0} >= 0 else -1)"),
    ("abs({0})^1.5", "1.5*sqrt(abs({0}))*(1 if {0} >= 0 else -1)"),
    ("abs({0})^p", "p*abs({0})^(p - 1)*(1 if {0} >= 0 else -1)"),
    ("({0})^p", "p*({0})^(p - 1)"),
    ("1/({0})", "-1/({0})^2"),
    ("sqrt({0})", "0.5/sqrt({0})"),
    ("sqrt(({0})^2 + 1)", "({0})/sqrt(({0})^2 + 1)"),
    ("sqrt(cosh({0}) - 1)", "sinh({0})/(2*sqrt(cosh({0}) - 1))"),
    ("log({0})", "1/({0})"),
    ("-log({0})", "-1/({0})"),
    ("-log(({0})^2)", "-2/({0})"),
    ("log(1 + ({0})^2)", "2*({0})/(1 + ({0})^2)"),
    ("({0})*log({0})", "(log({0}) + 1)"),
    ("exp({0})", "exp({0})"),
    ("exp(-({0}))", "-exp(-({0}))"),
    ("cosh({0})", "sinh({0})"),
    ("tanh({0})", "(1 - tanh({0})^2)"),
    ("atan({0})", "1/(1 + ({0})^2)"),
    ("sigmoid({0})", "sigmoid({0})*(1 - sigmoid({0}))"),
    ("softplus({0})", "sigmoid({0})"),
    ("erf({0})", "2*exp(-({0})^2)/sqrt(pi)"),
    ("max(0, {0})", "(1 if {0} > 0 else 0)"),
    ("max(0, {0})^2", "2*max(0, {0})"),
    ("sign({0})", "0"),
]
UNARY += UNARY[:3] * 3  # so that many of the formulas are convex
HYPOTHESES = {"z": "1", "exp(z)": "h", "sigmoid(z)": "h*(1 - h)"}


class Formula(NamedTuple):
    text: str
    slope: str


def formula(rng, x, others, depth):
    """A formula in x, which may use the other names."""

    def constant():
        return rng.choice([*others, *others, *NUMBERS])

    def grow(depth):
        if depth == 0:
            c, k = constant(), rng.choice(NUMBERS)
            lines = [(x, "1"), (f"{x} - {c}", "1"), (f"{c} - {x}", "-1"), (f"{k}*{x} + {c}", k)]
            return Formula(*rng.choice([*lines, lines[1], (f"{c}*{x}", c)]))
        a, kind = grow(depth - 1), rng.random()
        if kind < 0.55:
            text, slope = (rule.format(a.text) for rule in rng.choice(UNARY))
            return Formula(text, f"({slope})*({a.slope})")
        if kind < 0.6:
            c = constant()
            return Formula(f"{c}*({a.text})", f"{c}*({a.slope})")
        b = grow(rng.randrange(depth)) if rng.random() < 0.8 else Formula(constant(), "0")
        (f, df), (g, dg) = ((f"({each.text})", f"({each.slope})") for each in (a, b))
        test = f"{rng.choice([x, grow(0).text, f'abs({grow(0).text})', *others])} "
        test += f"{rng.choice(['<', '<=', '>', '>='])} {rng.choice([constant(), '0', '100'])}"
        pairs = [
            *[(f"{f} + {g}", f"{df} + {dg}")] * 3,
            (f"{f} - {g}", f"{df} - {dg}"),
            (f"{f}*{g}", f"{df}*{g} + {f}*{dg}"),
            (f"{f}/{g}", f"({df}*{g} - {f}*{dg})/{g}^2"),
            (f"max({f}, {g})", f"({df} if {f} > {g} else {dg})"),
            (f"min({f}, {g})", f"({df} if {f} < {g} else {dg})"),
            *[(f"({f} if {test} else {g})", f"({df} if {test} else {dg})")] * 3,
        ]
        return Formula(*rng.choice(pairs))

    return grow(depth)


def model(rng):
    """Choices for symreg, and the loss's derivative in z."""
    hypothesis = rng.choice(["z"] * 6 + [*HYPOTHESES])
    x = "z" if hypothesis == "z" else "h"
    loss = formula(rng, x, ["y", "y", "p"], rng.choice([1, 2, 2, 2, 3]))
    choices = {"loss": loss.text, "hypothesis": hypothesis}
    choices["labels"] = rng.choice(["real", "real", "binary", "unit", "nonnegative", "positive"])
    if rng.random() < 0.15:
        choices["penalty"] = f"lam*({formula(rng, 'theta', ['p'], rng.choice([1, 2])).text})"
    text = f"{loss.text} {choices.get('penalty')}"
    if "p" in text.replace("exp", "").replace("softplus", ""):
        choices["params"] = {"p": rng.choice([0.5, 1, 1.5, 2, 3])}
        choices["ranges"] = {"p": rng.choice(["(0, inf)", "(-inf, inf)", "[0, 4]"])}
    return choices, f"({loss.slope})*({HYPOTHESES[hypothesis]})"


def spoiled(rng, text):
    """The formula with a fault that is small, far away or narrow; or with a harmless change."""
    return rng.choice(
        [
            f"-({text})",
            f"{text} + 1e-30",
            f"({text})*(1 + 1e-20)",
            f"{text} + exp(-1000*(z - 20)^2)",
            f"{text} + max(0, z - 1000)^2",
            f"{text} + max(0, y - 100)*z",
            f"{text} + (z if 4 < z < 4 + 1/1024 else 0)",
            f"{text} + (z if y == 3 else 0)",
            f"{text} + exp(log(z + 50)) - z - 50",
            f"{text} + sqrt((z - 64)^2) + z - 64",
            f"{text} + abs(z) - max(z, -z)",
            f"{text} + log(1 + exp(z)) - softplus(-z) - z",
            f"{text} + atan(exp(z)) + atan(exp(-z)) - pi/2",
        ]
    )
