"""The loss of rows whose classes lie between two cuts, from the derived kernels."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from symreg.runtime.arrays import Array, Kernel, at_rows, is_array
from symreg.runtime.ordered.quadrature import integrals

CANCELLED = 1 / 64  # of its terms: a smaller difference is found as an integral
NO_DISTRIBUTION = "with these parameters the hypothesis does not rise from 0 to 1"
# Where `from_tails` has each slope and curvature, by whether the upper end is the near one.
SLOPES = np.array([[1, 2, 3], [1, 3, 2]])
CURVATURES = np.array([[[4, 5, 6], [5, 7, 8], [6, 8, 9]], [[4, 6, 5], [6, 9, 8], [5, 8, 7]]])


class LinkKernels(NamedTuple):
    link_terms: Kernel  # g, g′ and g″, as typed
    tail_terms: Kernel  # −log g for y = 1, or −log(1 − g) for y = 0, and two derivatives
    from_link: Kernel  # the loss and its derivatives in both ends, from the first at each
    from_tails: Kernel  # and in z too, from the second


class Survey(NamedTuple):
    """What a table of g shows."""

    scores: Array
    log_odds: Array
    median: float
    spread: float  # between the quartiles
    is_plain: bool  # g and g′, as typed, are right to their last few places


@lru_cache(maxsize=32)
def survey(kernels: LinkKernels, parameters: tuple[float, ...]) -> Survey:
    steps, median = 1e-6 * np.sinh(np.linspace(-36, 36, 1441)), 0.0
    for _ in range(4):  # each table is centred on the median that the last one shows
        scores = median + steps
        below, above = (kernels.tail_terms(scores, 0 * scores + y, *parameters) for y in (1, 0))
        is_inside = np.abs(log_odds := above[0] - below[0]) < 700
        median = float(scores[np.argmax(log_odds >= 0)])
    if parameters:
        _check_parameters(kernels, parameters, scores, log_odds)
    scores, log_odds = scores[is_inside], log_odds[is_inside]
    falls = np.diff(log_odds) < -1e-4 * (1 + np.abs(log_odds[1:]))
    if not log_odds.min(initial=0) < 0 < log_odds.max(initial=0) or falls.any():
        raise ValueError(NO_DISTRIBUTION)
    low, high = np.interp([-np.log(3), np.log(3)], log_odds, scores)
    value, slope, _ = kernels.link_terms(scores, *parameters)
    true = np.exp(-below[0][is_inside])
    is_wrong = np.abs(value - true) > 2e-14
    is_wrong |= np.abs(slope + true * below[1][is_inside]) > 1e-12 * slope + 1e-100
    return Survey(scores, log_odds, median, high - low, not is_wrong.any())


def _check_parameters(kernels: LinkKernels, given: Any, scores: Array, log_odds: Array) -> None:
    """The derivation saw only the parameters' defaults. Far out, a NaN may be an overflow."""
    values, slopes, _ = kernels.link_terms(np.r_[-1e100, scores, 1e100], *given)
    is_missing = np.isnan(values[1:-1]) & np.isnan(log_odds) & (np.abs(scores) < 700)
    falls = np.diff(np.r_[0, values[~np.isnan(values)], 1]) < -1e-6
    dips = slopes < -1e-10 * slopes.max(initial=0, where=np.isfinite(slopes))
    if is_missing.any() or falls.any() or dips.any() or values[0] > 1e-9 or values[-1] < 1 - 1e-9:
        raise ValueError(NO_DISTRIBUTION)
    if not np.isfinite(log_odds[np.abs(values[1:-1] - 0.5) < 0.5 - 1e-9]).all():
        raise ValueError("these parameters are too extreme: the logarithm of a tail overflows")


class Link:
    def __init__(self, kernels: LinkKernels, parameters: Any) -> None:
        """A typical row's survey guides the choice of forms. Extreme rows are checked too."""

        def of_row(row: Any) -> Survey:
            values = (np.float64(p[row] if is_array(p) else p) for p in parameters)
            return survey(kernels, tuple(values))

        columns = [p for p in parameters if is_array(p)]
        middle = len(columns[0]) // 2 if columns else 0
        self.kernels = kernels
        self.survey = of_row(columns[0].argpartition(middle)[middle] if columns else 0)
        for column in columns:
            of_row(column.argmin()), of_row(column.argmax())
        if columns:
            scores = np.full(len(columns[0]), self.survey.median + self.survey.spread / 8)
            if (kernels.link_terms(scores, *parameters)[1] < -1e-12).any():
                raise ValueError(NO_DISTRIBUTION)

    def quantiles(self, log_odds: Array) -> Array:
        """Roughly. They rise, even beyond the table."""
        survey = self.survey
        return np.interp(log_odds, survey.log_odds, survey.scores) + 1e-9 * survey.spread * log_odds

    def direct_terms(self, ends: Array, absent: Absent, parameters: Any) -> tuple[Array, ...]:
        """Quick, but right only if the class's probability is neither tiny nor nearly 1.

        It gives the loss, its slopes in the two `ends`, and its three curvatures.
        """
        tiled = (np.tile(p, 2) if is_array(p) else p for p in parameters)
        value, slope, curvature = self.kernels.link_terms(ends.ravel(), *tiled)
        value[absent.places], slope[absent.places], curvature[absent.places] = absent.values, 0, 0
        count = ends.shape[1]
        lower, upper = (
            (value[end], slope[end], curvature[end]) for end in (slice(count), slice(count, None))
        )
        return self.kernels.from_link(*lower, *upper)

    def exact_terms(
        self, z: Array, cuts: Array, parameters: Any, orders: int = 2
    ) -> tuple[Array, Array, Array]:
        """The loss, slopes and curvatures in z and in each row's two `cuts`, finite or not.

        If `orders` is 1, the derivatives in z and an end together may lack their last digits.
        """
        is_below = cuts[0] / 2 + cuts[1] / 2 - z < self.survey.median
        near, far = np.where(is_below, cuts[::-1], cuts)
        side, has_end = 1.0 * is_below, np.isfinite(far)

        def tail(scores: Array, rows: Any = slice(None)) -> Array:
            return np.array(self.kernels.tail_terms(scores, *at_rows((side, *parameters), rows)))

        at_near, at_far = tail(near - z), tail(np.where(has_end, far, near) - z)
        gaps = at_far - at_near
        gaps[0, ~has_end] = np.inf
        is_lost = (np.abs(gaps) < CANCELLED * np.abs(at_near))[:orders].any(axis=0)
        if len(lost := np.flatnonzero(is_lost & (gaps[0] < 750))):
            ends = (near - z)[lost], (far - near)[lost]
            gaps[:2, lost] = integrals(lambda scores, rows: tail(scores, lost[rows])[1:], *ends)
        terms = np.array(self.kernels.from_tails(*at_near, *at_far[1:], *gaps))
        terms[0, cuts[0] >= cuts[1]] = np.inf

        def by_side(places: Array) -> Array:
            above, below = terms[places]
            return np.where(is_below, below, above)

        return terms[0], by_side(SLOPES), by_side(CURVATURES)


class Absent(NamedTuple):
    """The first class has no lower end, and the last has no upper one."""

    places: Array  # among all the lower ends and then all the upper ones
    values: Array  # of g there

    @classmethod
    def of(cls, is_first: Array, is_last: Array) -> Absent:
        places = np.flatnonzero(np.append(is_first, is_last))
        return cls(places, 1.0 * (places >= len(is_first)))
