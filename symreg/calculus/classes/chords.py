"""Evidence against convexity: a chord that the loss rises above, by interval arithmetic."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import islice

import sympy as sp
from mpmath import libmp as mp
from sympy import Expr

from symreg.calculus.classes.row import ClassRow
from symreg.model.enclosures import Interval, Undefined
from symreg.model.indexed import DIGITS, TRUE, entry
from symreg.model.symbols import symbol_of, symbols_in
from symreg.model.trees import substitute
from symreg.prover.intervals import Enclosure, decimal
from symreg.prover.sums import for_count
from symreg.prover.witnesses import Witness

Vector = tuple[Expr, ...]

BITS = 200
NEAR = (0, 1, -1, 2, -2)
FAR = (3, -3, 4, -4, 5, -5, 6, -6, 8, -8, 10, -10, 30, -30, 100, -100)


@dataclass(frozen=True)
class Chord:
    count: int  # of classes, of which the first is the true one
    bulge: Expr  # ℓ(z - v) - 2ℓ(z) + ℓ(z + v)
    point: Witness  # where that is negative


def bulging_chord(row: ClassRow, is_thorough: bool) -> Chord | None:
    """At the parameters' defaults. A quick search moves only the true class's score."""
    if not is_thorough:
        return next(_chords(row, 2, islice(_trials(2), len(NEAR + FAR))), None)
    return next((chord for count in (2, 3) for chord in _chords(row, count, _trials(count))), None)


def _trials(count: int) -> Iterator[tuple[Vector, Vector]]:
    """Middles and half-widths. The true class's score moves, or another's, or all of them."""
    start = range(count) if count > 2 else [0] * count
    lines = [[int(k == moving) for k in range(count)] for moving in (0, 1)] + [[1] * count]
    for width, places in ((sp.S.One, NEAR + FAR), (sp.Rational(1, 10), NEAR)):
        for line in lines:
            for place in places:
                middle = tuple(sp.S(s + place * d) for s, d in zip(start, line, strict=True))
                yield middle, tuple(width * d for d in line)
    for level in FAR:
        yield tuple(sp.S(s + level) for s in start), tuple(map(sp.S, lines[0]))


def _chords(row: ClassRow, count: int, trials: Iterator[tuple[Vector, Vector]]) -> Iterator[Chord]:
    loss = for_count(row.anywhere.written_out(row.loss), {TRUE: "1"}, count)
    domain = row.prover.scope_for({TRUE: "1"}, count).domain
    scores, moves = (tuple(entry(vector, index) for index in DIGITS[:count]) for vector in "zv")
    defaults = {symbol_of(p): decimal(p.default) for p in row.model.loss_parameters}

    def beside(middle: Vector, half: Vector, side: int) -> Vector:
        return tuple(z + side * v for z, v in zip(middle, half, strict=True))

    @cache
    def loss_at(place: Vector) -> Interval | None:
        enclose = Enclosure.at({**defaults, **dict(zip(scores, place, strict=True))}, BITS)
        try:
            return enclose(loss) if all(map(enclose.respects, domain)) else None
        except Undefined:
            return None

    for middle, half in trials:
        left, centre, right = (loss_at(beside(middle, half, side)) for side in (-1, 0, 1))
        if left and centre and right:
            gap = mp.mpi_sub(mp.mpi_add(left, right, BITS), mp.mpi_add(centre, centre, BITS), BITS)
            if mp.to_float(gap[1]) < -1e-15:
                ends = (dict(zip(scores, beside(scores, moves, s), strict=True)) for s in (-1, 1))
                bulge = sp.Add(*(substitute(loss, end) for end in ends)) - 2 * loss
                used = {name: value for name, value in defaults.items() if name in symbols_in(loss)}
                yield Chord(
                    count, bulge, dict(zip(scores + moves, middle + half, strict=True)) | used
                )
