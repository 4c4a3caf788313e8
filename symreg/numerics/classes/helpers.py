"""The functions that class kernels call, as the source that a module holds."""

import re

_SOURCE = '''
def _places(classes: Any) -> Any:
    """Where one class of each row lies, in a flattened K x m array."""
    return classes * len(classes) + np.arange(len(classes))


def _set(entries: Any, places: Any, values: Any) -> Any:
    entries = np.ascontiguousarray(entries)
    entries.ravel()[places] = values
    return entries


class _Shares(NamedTuple):
    """Of the sum of exp(a) over the classes. One class of each row is singled out."""

    every: Array  # exp(a) / sum
    own: Array  # that class's share
    others: Array  # 1 - own, added up from the other shares
    log_own: Array
    peak: Array  # the largest a
    log_excess: Array  # log(sum) - peak


def _shares(a: Array, places: Any) -> _Shares:
    """With the peak taken out, no term overflows."""
    peak = a.max(axis=0)
    terms = np.subtract(a, peak, order="C")
    flat = terms.ravel()
    gap = flat[places]
    own = np.exp(flat, out=flat)[places]
    flat[places] = 0.0
    others = terms.sum(axis=0)
    total = own + others
    scale = 1 / total
    # What the total lost to rounding is added back: that is log1p, at half its cost.
    log_excess = np.log(total) + (own - total + others) * scale
    terms *= scale
    own *= scale
    flat[places] = own
    return _Shares(terms, own, others * scale, gap - log_excess, peak, log_excess)


def _pairs(entries: Any, z: Array) -> Any:
    return np.array(np.broadcast_to(entries, (len(z), *z.shape)), np.float64)


def _with_diagonal(pairs: Any, diagonal: Any) -> Any:
    np.einsum("kki->ki", pairs)[:] = diagonal
    return pairs


def _with_class(pairs: Any, places: Any, entries: Any) -> Any:
    """Fill in the pairs that hold one class of each row."""
    classes, rows = np.divmod(places, len(places))
    pairs[:, classes, rows] = pairs.swapaxes(0, 1)[:, classes, rows] = entries
    return pairs


def _balanced(pairs: Any) -> Any:
    """A shift of all the scores changes no slope, so the diagonal is minus the sum of the rest."""
    return _with_diagonal(pairs, 0.0 - _with_diagonal(pairs, 0.0).sum(axis=0))


class _Split:
    """A whole number and a small part, kept apart so that whole numbers cancel exactly."""

    __array_ufunc__ = None  # an array on the left defers to these methods

    def __init__(self, whole: Any, small: Any = 0.0) -> None:
        self.whole, self.small = whole, small

    def __add__(self, other: Any) -> Any:
        other = other if isinstance(other, _Split) else _Split(other)
        return _Split(self.whole + other.whole, self.small + other.small)

    def __mul__(self, other: Any) -> Any:
        other = other if isinstance(other, _Split) else _Split(other)
        small = self.small * other.joined() + self.whole * other.small
        return _Split(self.whole * other.whole, small)

    __radd__, __rmul__ = __add__, __mul__

    def __truediv__(self, other: Any) -> Any:
        return self * (1 / other)

    def __neg__(self) -> Any:
        return -1 * self

    def __sub__(self, other: Any) -> Any:
        return self + -other

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __pow__(self, power: int) -> Any:
        return self * self ** (power - 1) if power > 1 else self

    def joined(self) -> Any:
        return self.whole + self.small


def _on_rows(rows: Any, kernel: Any, *given: Any) -> Any:
    return kernel(*[value[..., rows] if np.ndim(value) else value for value in given])


def _mend(values: Any, is_rare: Any, kernel: Any, *given: Any) -> None:
    if len(rows := np.flatnonzero(is_rare)):
        values[..., rows] = _on_rows(rows, kernel, *given)


def _mend_terms(terms: Any, is_rare: Any, kernel: Any, *given: Any) -> None:
    """Rare rows get the kernel's losses and slopes. If their curvature overflows, they get none."""
    if len(rows := np.flatnonzero(is_rare)):
        losses, slopes, diagonal, products = terms
        losses[rows], slopes[:, rows] = _on_rows(rows, kernel, *given)
        parts = [diagonal, *(part for product in products for part in product if np.ndim(part))]
        is_lost = ~np.isfinite(np.vstack([part[..., rows] for part in parts])).all(axis=0)
        for part in parts if is_lost.any() else ():
            if not any(part is value for value in given):
                part[..., rows[is_lost]] = 0.0
'''

_BLOCKS = [block.strip() + "\n" for block in _SOURCE.split("\n\n\n") if block.strip()]
_HELPERS = {re.split(r"[ (:]", block)[1]: block for block in _BLOCKS}


def helpers_for(code: str) -> dict[str, str]:
    """Those that the code names, and those that they name in turn."""
    found: dict[str, str] = {}
    while new := {n: text for n, text in _HELPERS.items() if n not in found and _names(code, n)}:
        found |= new
        code = "".join(new.values())
    return {name: text for name, text in _HELPERS.items() if name in found}


def _names(code: str, name: str) -> bool:
    return bool(re.search(rf"(?<!\w){name}\(", code))
