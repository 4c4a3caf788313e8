"""A search from several starts, for a likelihood that may have poor local optima."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from symreg.runtime.arrays import Array
from symreg.runtime.joint.limits import why_degenerate
from symreg.runtime.joint.minimizer import Minimizer
from symreg.runtime.joint.objective import JointObjective
from symreg.runtime.joint.start import Guesses, first_joint_point, rough_fit, z_of
from symreg.runtime.objective import Point

CONSTANT, SLOPED = 10, 4  # the most starts with no slopes, and with each set of them
FEW = 5  # in all, where they only give a second opinion
STEPS = 25  # the most from each


def ranked_starts(minimizer: Minimizer, objective: JointObjective) -> Iterator[tuple[Point, Point]]:
    """Starts, each with the end of a rough fit to some of the rows; the best on all rows first."""
    data, count = objective.data, max(1000, 30 * objective.data.size)
    sample, found = objective.on(data.sample(count) if data.count > 2 * count else data), []
    starts = (start for start in starts_for(sample) if start.is_finite)
    for start in islice(starts, None if minimizer.method.is_rugged else FEW):
        end = objective.at(rough_fit(sample, start, 1e-3, min(STEPS, minimizer.limit)))
        if end.is_finite and not why_degenerate(sample, end):
            found.append((start, end))
    last = -np.inf
    for start, end in sorted(found, key=lambda pair: pair[1].value):
        if end.value > last + 1e-4 * sample.unit:
            yield start, end
        last = end.value


def starts_for(objective: JointObjective) -> Iterator[Point]:
    yield first_joint_point(objective, None)
    for slopes in (np.zeros(objective.data.size), *trends(objective)):
        guesses = Guesses(objective, z_of(objective, slopes), may_move_z=True)
        for scores in guesses.varied()[: SLOPED if slopes.any() else CONSTANT]:
            yield objective.beside(slopes + objective.data.constant(scores))


def trends(objective: JointObjective) -> list[Array]:
    """Slopes along which y rises: in the units of y, and either way in those of a pure number."""
    data, centred = objective.data, objective.data.rows.y - objective.data.rows.y.mean()
    slopes = data.table.correlate(centred)[data.column] / data.layout.scale**2
    slopes *= (data.score == 0) & (data.column > 0)
    if not (spread := (z := data.table.scores(data.stacked(slopes)[0])).std()) > 0:
        return []
    return [slopes * factor for factor in (z @ centred / (z @ z), 2 / spread, -2 / spread)]
