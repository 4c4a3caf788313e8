"""The gamma functions, as Stirling's leading terms and a remainder, with NumPy code for that.

The remainder is R(x) = log x! - x·log x + x. It is 0 at 0 and grows only as log x does, and its
derivatives in log x lie between 0 and 1/2. So all that is large is left to algebra.
"""

import sympy as sp
from sympy import Expr

from symreg.model import functions as fn

ORDERS = 4  # that the code can give: the remainder and three derivatives


class Opaque(sp.Function):
    """Algebra does not look inside it."""

    is_real = True

    def _eval_evalf(self, prec: int) -> None:
        return None


class GammaRest(Opaque):
    """GammaRest(x, n) is the nth derivative of R in log x."""

    @classmethod
    def eval(cls, x: Expr, order: Expr) -> Expr | None:
        return sp.S.Zero if x == 0 else None

    def fdiff(self, argindex: int = 1) -> Expr:
        x, order = self.args
        return GammaRest(x, order + 1) / x


class GammaStep(Opaque):
    """GammaStep(a, d, n) is GammaRest(a + d, n) - GammaRest(a, n), for d ≥ 0 however small."""

    @classmethod
    def eval(cls, start: Expr, step: Expr, order: Expr) -> Expr | None:
        return sp.S.Zero if step == 0 else None


def stirling(node: Expr, plus_one: bool = False) -> Expr:
    """log Γ or a derivative, in logarithms and remainders; perhaps at 1 more than its argument."""
    x = sp.Dummy()
    form = (x if plus_one else x - 1) * sp.log(x) - x + GammaRest(x, 0)
    order = node.order + 1 if isinstance(node, fn.Polygamma) else 0
    return sp.expand(form.diff(x, order)).xreplace({x: node.args[0]})


_REST = '''def _gamma_rest(x: Any, orders: int) -> Array:
    """log x! - x log x + x, and then its derivatives in log x, along a new first axis."""
    is_zero = x == 0
    place = 128 * np.log(x + is_zero)
    nearest = np.rint(place)
    index, offset = (nearest + 1792).astype(np.intp), place - nearest
    quartics = _gamma_table()[:orders].take(index, axis=2, mode="clip")
    rest = quartics[:, 0] * offset
    for power in (1, 2, 3):
        rest += quartics[:, power]
        rest *= offset
    rest += quartics[:, 4]
    if np.count_nonzero(is_beyond := abs(place) > 1792):
        rest[:, is_beyond] = _gamma_series(np.asarray(x, np.float64)[is_beyond])[:orders]
    return np.asarray(rest * (1.0 - is_zero) if np.count_nonzero(is_zero) else rest)
'''

_TABLE = '''_GAMMA_TABLE: list[Array] = []  # filled at its first use


def _gamma_table() -> Array:
    """Quartics for `_gamma_rest`: 128 for each unit of log x, from -14 to 14."""
    if not _GAMMA_TABLE:
        nodes = np.cos(np.arange(0.5, 5) * np.pi / 5) / 2  # Chebyshev's
        x = np.exp((nodes[:, None] + np.arange(-1792, 1793)) / 128)
        values = np.stack([_gamma_series(row) for row in x])
        quartics = np.linalg.solve(np.vander(nodes), values.reshape(5, -1))
        _GAMMA_TABLE.append(quartics.reshape(values.shape).swapaxes(0, 1).copy())
    return _GAMMA_TABLE[0]
'''

_SERIES = '''def _gamma_series(x: Array) -> Array:
    """Four orders of `_gamma_rest`, by Stirling's series. That needs 10 or more."""
    is_low, is_middle = x < 1, (x >= 1) & (x < 10)
    high = x + 10 * (x < 10)
    start = np.where(is_low, high, x)
    series = [43867 / 244188, -3617 / 122400, 1 / 156, -691 / 360360, 1 / 1188, -1 / 1680]
    series += [1 / 1260, -1 / 360, 1 / 12]
    rest = _power_series(start, high, np.array(series), np.arange(-17.0, 0, 2))
    if is_middle.any():  # Gudermann's series for each step up to x + 10 has no cancellation
        even, middle = np.arange(36.0, 0, -2), x[is_middle]
        for step in np.arange(9.5, 0, -1):
            rest[:, is_middle] += _power_series(middle, middle + step, 2**-even / (even + 1), -even)
    rest[0] += np.log(2 * np.pi * start) / 2
    rest[1] += 0.5
    if is_low.any():
        rest[:, is_low] = _gamma_descend(rest[:, is_low], x[is_low])
    return rest
'''

_POWERS = '''def _power_series(x: Array, base: Array, coefficients: Array, powers: Array) -> Array:
    """A sum of powers of base = x + c, and its first three derivatives in log x."""
    factors = np.cumprod([coefficients, powers, powers - 1, powers - 2], axis=0)
    scales = (x / base) ** np.arange(4)[:, None]
    value, first, second, third = factors @ base ** powers[:, None] * scales
    return np.array([value, first, first + second, first + 3 * second + third])
'''

_DESCEND = '''def _gamma_descend(rest: Array, x: Array) -> Array:
    """The remainders at x from those at x + 10, by x! = x (x - 1)!."""
    steps = x + np.arange(1.0, 11.0)[:, None]
    lead, ratio, other = x * np.log1p(10 / np.maximum(x, 1e-305)), x / steps[-1], 10 / steps[-1]
    first, second, third = (((x / steps) ** power).sum(axis=0) for power in (1, 2, 3))
    value = rest[0] + (lead - 10 - np.log((steps / steps[-1]).prod(axis=0)))
    value = np.where(x < 1 / 16, _gamma_tiny(x), value)  # there that sum cancels
    bent = lead - 10 * ratio - first
    mixed = other * ((other - ratio) * rest[1] + 3 * ratio * rest[2] - 10)
    orders = [
        value,
        ratio * rest[1] + (lead - first),
        ratio * (other * rest[1] + ratio * rest[2]) + (bent + second),
        ratio * (mixed + ratio**2 * rest[3]) + (bent + 3 * second - 2 * third),
    ]
    return np.array(orders)
'''

_TINY = '''def _gamma_tiny(x: Array) -> Array:
    """log x! - x log x + x below 1/16. The series holds the values of Riemann's zeta function."""
    zetas = [1.0001227133, 1.00024608655, 1.000494188604, 1.0009945751278, 1.00200839282608]
    zetas += [1.004077356197944, 1.008349277381923, 1.0173430619844492, 1.03692775514337]
    zetas += [1.0823232337111381, 1.2020569031595942, 1.6449340668482264]
    series = x * np.polyval(np.array(zetas) / np.arange(13, 1, -1), -x)
    return np.asarray(x * (series + 1 - np.euler_gamma - np.log(np.maximum(x, 1e-305))))
'''

_STEP = '''def _gamma_step(step: Any, start: Any, rests: Array) -> Array:
    """How far `_gamma_rest` moves from its values at `start`, over a step of 0 or more."""
    end, ratio, orders = np.asarray(start + step), np.asarray(step / start), min(len(rests), 3)
    before = rests[:orders].reshape(orders, *[1] * (end.ndim - rests.ndim + 1), *rests.shape[1:])
    change = (_gamma_rest(end, orders) - before) * (ratio > 0)
    # A short step would cancel, so the next derivative is integrated over it, by Gauss's rule.
    if np.count_nonzero(is_short := (ratio > 0) & (ratio < 0.25)):
        nodes = [0.046910077030668, 0.2307653449471585, 0.5, 0.7692346550528415, 0.953089922969332]
        weights = [0.11846344252809454, 0.23931433524968324, 64 / 225]
        width = np.log1p(ratio[is_short])
        slopes = _gamma_rest(end[is_short] * np.exp(np.outer(nodes, -width)), orders + 1)[1:]
        change[:, is_short] = width * ((weights + weights[1::-1]) @ slopes)
    return np.asarray(change)
'''

_LOG_GAMMA = '''def _log_gamma(x: Array) -> Array:
    """log Γ(x), for x > 0."""
    value = (x - 1) * np.log(x) - x + _gamma_rest(x, 1)[0]
    return np.where((x == 1) | (x == 2), 0.0, np.where(x == np.inf, x, value))
'''

_DISTINCT = '''def _distinct(counts: Array, *others: Any) -> tuple[Array, Array | None]:
    """0, 1, 2, ... and each count's place among them, if a table of those saves work."""
    if np.size(counts) < 100 or any(np.ndim(other) for other in others):
        return counts, None
    top = np.max(counts)
    if not (top < counts.size / 2 and counts.min() >= 0):
        return counts, None
    places = counts.astype(np.intp)
    return (np.arange(top + 1), places) if (places == counts).all() else (counts, None)
'''

_LOOK_UP = """def _look_up(table: Array, places: Array | None) -> Array:
    return table if places is None else table.take(np.asarray(places, np.intp), mode="clip")
"""

_BASE = {
    "_gamma_rest": _REST,
    "_gamma_table": _TABLE,
    "_gamma_series": _SERIES,
    "_power_series": _POWERS,
    "_gamma_descend": _DESCEND,
    "_gamma_tiny": _TINY,
}
# Each helper's source, with those of the helpers that it calls.
HELPERS = {
    "_gamma_rest": _BASE,
    "_gamma_step": {**_BASE, "_gamma_step": _STEP},
    "_log_gamma": {**_BASE, "_log_gamma": _LOG_GAMMA},
    "_distinct": {"_distinct": _DISTINCT},
    "_look_up": {"_look_up": _LOOK_UP},
}


class ByCount(fn.Defined):
    """ByCount(f, c) is f, which depends on a row only through c, often a small whole number."""

    def definition(self) -> Expr:
        return self.args[0]
