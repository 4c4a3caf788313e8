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


_REST = '''def _gamma_rest(x: Array, orders: int) -> Array:
    """log x! - x log x + x, and then its derivatives in log x, along a new first axis."""
    shape, x = (orders, *np.shape(x)), np.ravel(x)
    if x.size > 4096:  # a block stays in the processor's cache
        blocks = [_gamma_rest(x[i : i + 4096], orders) for i in range(0, x.size, 4096)]
        return np.concatenate(blocks, axis=1).reshape(shape)
    is_low = 1.0 * (x < 10)  # Stirling's series needs 10 or more
    high = x + 10 * is_low
    series = [43867 / 244188, -3617 / 122400, 1 / 156, -691 / 360360, 1 / 1188, -1 / 1680]
    series += [1 / 1260, -1 / 360, 1 / 12]
    factors = np.arange(-17.0, 0, 2)[:, None] ** np.arange(orders)
    terms = (np.array(series)[:, None] * factors)[:, :, None]
    inverse = 1 / high
    square = inverse * inverse
    rest = terms[0] * square
    for term in terms[1:-1]:
        rest += term
        rest *= square
    rest += terms[-1]
    rest *= inverse
    rest[0] += np.log(2 * np.pi * high) / 2
    rest[1:2] += 0.5
    if is_low.any():
        _gamma_descend(rest, np.minimum(x, 10), x * is_low / high + (1 - is_low), is_low)
    return np.reshape(rest, shape)
'''

_DESCEND = '''def _gamma_descend(rest: Array, x: Array, ratio: Array, is_low: Array) -> None:
    """Turn the remainders at x + 10 into those at x, by x! = x (x - 1)!."""
    steps = x + np.arange(1.0, 11.0)[:, None]
    lead = x * np.log1p(10 / np.maximum(x, 1e-305))
    fifth = (steps[9] ** 2) ** 2 * steps[9]
    rest[0] += is_low * (lead - 10 - np.log(steps.prod(axis=0) / fifth**2))
    if (tiny := x < 1 / 16).any():  # there that sum cancels, and log x! has a short series
        rest[0, tiny] = _gamma_tiny(x[tiny])
    if len(rest) == 1:
        return
    shares, other = np.divide(x, steps, out=steps), 1 - ratio
    first = shares.sum(axis=0)
    if len(rest) > 2:
        second, bent = np.einsum("ij,ij->j", shares, shares), lead - 10 * ratio
        if len(rest) > 3:
            third = first - 3 * second + 2 * np.einsum("ij,ij,ij->j", shares, shares, shares)
            mixed = other * ((other - ratio) * rest[1] + 3 * ratio * rest[2] - 10)
            rest[3] = ratio * (mixed + ratio**2 * rest[3]) + is_low * (bent - third)
        rest[2] = ratio * (other * rest[1] + ratio * rest[2]) + is_low * (bent - first + second)
    rest[1] = ratio * rest[1] + is_low * (lead - first)
'''

_TINY = '''def _gamma_tiny(x: Array) -> Array:
    """log x! - x log x + x below 1/16. The series holds the values of Riemann's zeta function."""
    if not x.any():
        return x
    zetas = [1.0001227133, 1.00024608655, 1.000494188604, 1.0009945751278, 1.00200839282608]
    zetas += [1.004077356197944, 1.008349277381923, 1.0173430619844492, 1.03692775514337]
    zetas += [1.0823232337111381, 1.2020569031595942, 1.6449340668482264]
    series = x * np.polyval(np.array(zetas) / np.arange(13, 1, -1), -x)
    return np.asarray(x * (series + 1 - np.euler_gamma - np.log(np.maximum(x, 1e-305))))
'''

_STEP = '''def _gamma_step(step: Array, start: Array, orders: int) -> Array:
    """How far each of `_gamma_rest` moves from `start` to `start + step`."""
    end = np.asarray(start + step)
    ratio = np.ravel(step / start)
    near = np.flatnonzero((ratio < 0.25) & (ratio > 0))
    # A short step would cancel, so the next derivative is integrated over it, by Gauss's rule.
    nodes = [0.046910077030668004, 0.23076534494715845, 0.5, 0.7692346550528415, 0.953089922969332]
    weights = [0.11846344252809454, 0.23931433524968324, 64 / 225]
    width, ends = np.log1p(ratio[near]), end.ravel()
    inner = ends[near] * np.exp(np.array(nodes)[:, None] * -width)
    places = np.concatenate([np.ravel(start), ends, inner.ravel()])
    rest, first = _gamma_rest(places, orders + bool(near.size)), np.size(start)
    axes = (1,) * (end.ndim - np.ndim(start)) + np.shape(start)
    before = rest[:orders, :first].reshape(orders, *axes)
    change = rest[:orders, first : first + end.size].reshape(orders, *end.shape) - before
    if near.size:
        slopes = rest[1:, first + end.size :].reshape(orders, 5, -1)
        change.reshape(orders, -1)[:, near] = width * (np.array(weights + weights[1::-1]) @ slopes)
    return np.asarray(change * (step > 0))
'''

_LOG_GAMMA = '''def _log_gamma(x: Array) -> Array:
    """log Γ(x), for x > 0."""
    value = (x - 1) * np.log(x) - x + _gamma_rest(x, 1)[0]
    return np.where((x == 1) | (x == 2), 0.0, np.where(x == np.inf, x, value))
'''

_TABLE = '''def _distinct(counts: Array, *others: Array) -> tuple[Array, Array | None]:
    """0, 1, 2, ... and each count's place among them, if a table of those saves work."""
    if np.size(counts) < 400 or any(np.ndim(other) for other in others):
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

_BASE = {"_gamma_rest": _REST, "_gamma_descend": _DESCEND, "_gamma_tiny": _TINY}
# Each helper's source, with those of the helpers that it calls.
HELPERS = {
    "_gamma_rest": _BASE,
    "_gamma_step": {**_BASE, "_gamma_step": _STEP},
    "_log_gamma": {**_BASE, "_log_gamma": _LOG_GAMMA},
    "_distinct": {"_distinct": _TABLE},
    "_look_up": {"_look_up": _LOOK_UP},
}


class ByCount(fn.Defined):
    """ByCount(f, c) is f, which depends on a row only through c, often a small whole number."""

    def definition(self) -> Expr:
        return self.args[0]
