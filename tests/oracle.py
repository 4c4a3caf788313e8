"""A second opinion that shares no code with symreg: Python runs the formula on mpmath numbers."""

import math
import re
from functools import cache, lru_cache
from itertools import combinations_with_replacement

import mpmath as mp

DIGITS = (100, 140, 280, 420, 740, 800, 1400, 1500)  # until two in a row agree
TRUSTED_ZERO = 800  # digits, below which a 0 may be a small term that a sum absorbed
NUDGE = "1e-18"


def _remembered(function):
    """The points of a difference share most of their slow calls."""
    known = lru_cache(4_000)(lambda x, bits: function(x))
    return lambda x: known(x, mp.mp.prec)


@_remembered
def _exp(x):
    """mpmath would raise e to a huge whole power, which never ends."""
    if not abs(x) > 1e6:
        return mp.exp(x)
    if abs(x) > mp.mpf("1e400"):
        raise OverflowError
    with mp.extraprec(mp.mag(x)):
        doublings = int(x / mp.ln2)
        return mp.ldexp(mp.exp(x - doublings * mp.ln2), doublings)


@_remembered
def _lgamma(x):
    """At a small argument, mpmath spends seconds on a table for each precision."""
    if not 0 < x < (shift := mp.mp.prec // 4):
        return mp.loggamma(x)
    with mp.extraprec(40):
        return mp.loggamma(x + shift) - mp.log(mp.fprod(x + j for j in range(shift)))


_erfc = _remembered(mp.erfc)
FUNCTIONS = {
    **{name: getattr(mp, name) for name in ("sqrt", "sign", "erf", "pi", "digamma")},
    **{name: _remembered(getattr(mp, name)) for name in ("log", "sinh", "cosh", "tanh")},
    "exp": _exp,
    "atan": mp.atan,
    "erfc": _erfc,
    "log1p": lambda x: mp.log(1 + x),
    "expm1": lambda x: mp.exp(x) - 1,
    "sigmoid": lambda x: 1 / (1 + mp.exp(-x)),
    "softplus": lambda x: mp.log(1 + mp.exp(x)),
    "normal_cdf": lambda x: _erfc(-x / mp.sqrt(2)) / 2,
    "normal_pdf": lambda x: _exp(-x * x / 2) / mp.sqrt(2 * mp.pi),
    "lgamma": _lgamma,
    "gamma": lambda x: _exp(_lgamma(x)),
    "factorial": lambda x: _exp(_lgamma(x + 1)),
    "lbeta": lambda a, b: _lgamma(a) + _lgamma(b) - _lgamma(a + b),
    "mpf": mp.mpf,
}


@cache
def compiled(formula):
    exact = re.sub(r"(?<![\w.])(\d+\.?\d*)", r"mpf('\1')", formula.replace("^", "**"))
    return compile(exact, "<formula>", "eval")


def evaluate(formula, **values):
    return eval(compiled(formula), FUNCTIONS | {name: mp.mpf(v) for name, v in values.items()})


def row_loss(spec, point):
    """`point` gives z, y and each parameter, by name."""
    values = point | {"h": evaluate(spec.hypothesis, **point)}
    if spec.density:
        return -mp.log(evaluate(spec.density, **values))
    return evaluate(spec.loss, **values)


def outputs(count):
    """The scores that each value is the derivative in: (), then (i,), then (i, j) with i ≤ j."""
    return [each for n in range(3) for each in combinations_with_replacement(range(count), n)]


def _moved(value, low, high, step):
    """A value after its score takes a step, through the link that its range calls for."""
    if not step or (math.isinf(low) and math.isinf(high)):
        return value + step
    if math.isinf(low) or math.isinf(high):
        end = mp.mpf(repr(high if math.isinf(low) else low))
        return end + (value - end) * mp.exp(step)
    low, high = mp.mpf(repr(low)), mp.mpf(repr(high))
    return low + (high - low) / (1 + (high - value) / (value - low) * mp.exp(-step))


def _differences(spec, point, digits):
    """Each output, by central differences."""
    scores = [("z", -math.inf, math.inf)]
    scores += [(p.name, p.range.low, p.range.high) for p in spec.parameters if p.is_free]
    with mp.workdps(digits):
        step = mp.mpf(2) ** (-digits * 5 // 6)  # a quarter of the digits

        @cache
        def loss(moving, sign):
            chosen = (scores[i] for i in moving)
            moved = {n: _moved(mp.mpf(point[n]), *ends, sign * step) for n, *ends in chosen}
            return row_loss(spec, point | moved)

        def bend(*moving):
            return (loss(moving, 1) - 2 * loss((), 0) + loss(moving, -1)) / step**2

        def derivative(output):
            match output:
                case ():
                    return loss((), 0)
                case (_,):
                    return (loss(output, 1) - loss(output, -1)) / (2 * step)
                case (i, j):
                    return bend(i) if i == j else (bend(i, j) - bend(i) - bend(j)) / 2

        try:
            return [derivative(output) for output in outputs(len(scores))]
        except ZeroDivisionError, OverflowError, TypeError, ValueError:
            return [mp.nan] * len(outputs(len(scores)))


def _agree(rough, fine, digits):
    if not all(isinstance(v, mp.mpf) and mp.isfinite(v) for v in (rough, fine)):
        return False
    if max(abs(rough), abs(fine)) < mp.mpf("1e-320"):
        return digits >= TRUSTED_ZERO
    return abs(rough - fine) < 1e-24 * abs(fine)


class Truth:
    """Each output at a point; None where it has no value, or the digits run out."""

    def __init__(self, spec, point):
        self.spec, self.point = spec, point
        # A sum such as 1 + exp(-z) must keep its lesser term from the first try on.
        least = 90 + min(abs(point["z"]), abs(point["z"] - point["y"]), 650)
        first, *ladder = (digits for digits in DIGITS if digits >= least)
        rough = _differences(spec, point, first)
        self.values, self.digits = [None] * len(rough), [None] * len(rough)
        for digits in ladder:
            fine = _differences(spec, point, digits)
            for i, pair in enumerate(zip(rough, fine, strict=True)):
                if self.values[i] is None and _agree(*pair, digits):
                    self.values[i], self.digits[i] = fine[i], digits
            if None not in self.values:
                break
            rough = fine
        self._nudged = cache(self._with_nudge)

    def allows(self, index, computed):
        """Whether a float is accurate, as docs/reference/accuracy.md defines that."""
        truth = self.values[index]
        if computed == float(truth):
            return True
        error, allowed = abs(computed - truth), 1e-13 * abs(truth) + mp.mpf("1e-300")
        for name in self._rounded_inputs():
            if error <= allowed:
                break
            change = self._nudged(name, self.digits[index])[index] - truth
            allowed += 1e-13 * abs(change) / mp.mpf(NUDGE)
        return error <= allowed

    def _rounded_inputs(self):
        is_class = self.spec.labels in ("binary", "unit") and self.point["y"] == 1
        real = [p.name for p in self.spec.parameters if p.mode != "fixed" and not p.whole]
        return [name for name in ("z", *["y"] * (not is_class), *real) if self.point[name]]

    def _with_nudge(self, name, digits):
        with mp.workdps(digits):
            value = self.point[name] * (1 - mp.mpf(NUDGE))
        return _differences(self.spec, self.point | {name: value}, digits)
