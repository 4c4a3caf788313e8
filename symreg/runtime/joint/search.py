"""A search from several starts, for a likelihood that may have poor local optima."""

from symreg.runtime.joint.newton import JointNewton
from symreg.runtime.joint.objective import JointObjective
from symreg.runtime.joint.start import Guesses, first_joint_point, unit_of
from symreg.runtime.objective import Point

STARTS, STEPS = 12, 25  # the most of each


def best_of_starts(objective: JointObjective) -> tuple[Point, Point] | None:
    """The start whose rough fit to some of the rows is best on them all, and where that ended."""
    data, count = objective.data, max(1000, 30 * objective.data.size)
    sample = objective.on(data.sample(count) if data.count > 2 * count else data)
    constants = Guesses(sample, None).varied()[:STARTS]
    starts = [first_joint_point(sample, None), *(sample.at(data.constant(c)) for c in constants)]
    found = []
    for start in (start for start in starts if start.is_finite):
        solver, sample.unit = JointNewton(sample), unit_of(sample, start)
        solver.is_rough = True
        outcome = solver.minimize(sample, sample.point(start.theta, start.loss), 1e-3, STEPS)
        if (end := objective.at(outcome.point.theta)).is_finite:
            found.append((start, end))
    return min(found, key=lambda pair: pair[1].value, default=None)
