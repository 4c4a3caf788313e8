"""Joins forms that are each accurate somewhere into one expression that is accurate everywhere."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import sympy as sp
from numpy.typing import NDArray
from sympy import Expr

from symreg.model import functions as fn
from symreg.numerics.graph import decays

MAX_REGIMES = 7

Mask = int  # a set of probes, one bit each


def mask_of(flags: NDArray[np.bool_]) -> Mask:
    return int.from_bytes(np.packbits(flags).tobytes())


@dataclass(frozen=True)
class Test:
    """The region where gap > 0. A form serves it only if it is accurate a little beyond it too."""

    gap: Expr
    inclusive: int
    wide: Mask
    narrow: Mask
    merit: float  # plain thresholds with room on both sides are the most trustworthy


def tests_on(feature: Expr, values: NDArray[np.float64], merit: float) -> Iterator[Test]:
    with np.errstate(all="ignore"):
        for gap, sided in ((feature, values), (-feature, -values)):
            inclusive = int(gap == feature)
            exact = mask_of(sided >= 0 if inclusive else sided > 0)
            if (values < 0).any() and (values > 0).any():  # and not merely underflowing to zero
                yield Test(gap, inclusive, exact, exact, merit)
        size = fn.Magnitude(feature)
        for limit, worth in (
            (1, 0.8),
            (sp.Rational(1, 4), 0.6),
            (4, 0.6),
            (16, 0.5),
            (sp.Rational(1, 32), 0.4),
            (100, 0.4),
        ):
            ratios = {feature - limit: values, -feature - limit: -values, size - limit: abs(values)}
            for gap, sided in ratios.items():
                beyond, wide, narrow = (mask_of(sided > float(limit) * k) for k in (1, 0.6, 1.7))
                within = [mask_of(sided < float(limit) * k) for k in (1, 1.7, 0.6)]
                yield Test(gap, 0, wide, narrow, merit * worth)
                yield Test(-gap, 0, within[1], within[2], merit * worth)
                yield Test(gap, 0, beyond, beyond, merit * worth / 8)
                yield Test(-gap, 0, within[0], within[0], merit * worth / 8)


def choose(
    forms: dict[Expr, Mask], tests: list[Test], wanted: Mask, regimes: int = MAX_REGIMES
) -> Expr:
    """`forms` maps each form, cheapest first, to the probes where it is accurate."""

    def serving(region: Mask) -> Expr | None:
        return next((form for form, good in forms.items() if not region & ~good), None)

    if (single := serving(wanted)) is not None:
        return single
    best: tuple[float, Test, Expr] | None = None
    for test in tests if regimes > 1 else ():
        settled = (wanted & test.narrow).bit_count()
        if settled and (form := serving(wanted & test.wide)) is not None:
            finishes = serving(wanted & ~test.narrow) is not None
            score = test.merit * (3 * wanted.bit_count() if finishes else settled)
            if best is None or score > best[0]:
                best = score, test, form
    if best is not None:
        _, test, form = best
        return merge(
            test.gap, test.inclusive, form, choose(forms, tests, wanted & ~test.narrow, regimes - 1)
        )

    def coverage(region: Mask) -> int:
        return max((region & good).bit_count() for good in forms.values())

    splits = [t for t in tests if t.wide == t.narrow and 0 != wanted & t.wide != wanted]
    if regimes > 3 and splits:
        test = max(
            splits, key=lambda t: (coverage(wanted & t.wide) + coverage(wanted & ~t.wide), t.merit)
        )
        sides = (
            choose(forms, tests, wanted & side, regimes - 2) for side in (test.wide, ~test.wide)
        )
        return merge(test.gap, test.inclusive, *sides)
    return max(forms, key=lambda form: (wanted & forms[form]).bit_count())


def merge(gap: Expr, inclusive: int, then: Expr, otherwise: Expr) -> Expr:
    """A Branch, with the terms or factors that both sides share taken out of it."""
    for kind in (sp.Mul, sp.Add):
        first, second = set(kind.make_args(then)), set(kind.make_args(otherwise))
        shared = {part for part in first & second if part.args}
        # A growing exponential stays with its factors, and a long sum keeps its order.
        grows = any(isinstance(part, sp.exp) and not decays(part) for part in first | second)
        if (
            shared
            and then != otherwise
            and (not grows if kind is sp.Mul else len(first | second) <= 3)
        ):
            rest = merge(gap, inclusive, kind(*(first - shared)), kind(*(second - shared)))
            return kind(*shared, rest)
    return fn.Branch(gap, inclusive, then, otherwise)
