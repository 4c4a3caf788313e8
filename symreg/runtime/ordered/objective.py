"""J in the cuts and the coefficients."""

import math
from copy import copy
from typing import Any, Self

import numpy as np

from symreg.runtime.arrays import CACHED_ROWS, EPSILON, Array, at_rows, slices
from symreg.runtime.data import Block, Rows
from symreg.runtime.loss import RowTerms
from symreg.runtime.objective import LossAt, Objective, Point
from symreg.runtime.ordered.design import OrderedData
from symreg.runtime.ordered.link import Absent, Link

# A difference of two values of g keeps enough digits up to this loss, if J is above the least.
MOST_LOSS, LEAST_MEAN = 11.5, 0.01


class OrderedObjective(Objective):
    """A row's slopes and curvatures are in its two ends."""

    data: Any  # an OrderedData

    def __init__(self, single: Objective, link: Link, cuts: int, has_convex_loss: bool) -> None:
        data: Any = OrderedData(single.data, cuts)
        penalty = single.penalty.for_rows(data.rows.m, np.s_[..., :cuts])
        super().__init__(data, single.loss, penalty, single.is_convex)
        self.link, self.least_score = link, link.survey.spread / 2
        self.has_convex_loss = has_convex_loss

    def on(self, data: Any) -> Self:
        other = copy(self)
        other.data, other.layout = data, data.layout
        return other

    def at_strength(self, lam: Any) -> Self:
        other = self.on(self.data)
        other.penalty = self.penalty.at(lam)
        return other

    def terms(self, block: Block, theta: Array) -> RowTerms:
        if (rows := block.rows).latest[0] is not theta:
            z = block.scores(self.data.in_table(theta))
            z = z if rows.offset is None else z + rows.offset
            terms = np.empty((6, len(z)))
            if len(z) <= CACHED_ROWS:
                self._fill(terms, z, theta, rows, *self.data.ends(rows))
            for part in slices(len(z), CACHED_ROWS) if len(z) > CACHED_ROWS else ():
                some = rows.take(part)
                self._fill(terms[:, part], z[part], theta, some, *self.data.find_ends(some.y))
            if rows.weights is not None:
                terms *= rows.weights
            rows.latest = theta, RowTerms(z, np.add.reduce(terms[0]), terms[1:3], terms[3:])
        return rows.latest[1]

    def _fill(
        self, terms: Array, z: Array, theta: Array, rows: Rows, places: Array, absent: Absent
    ) -> None:
        cuts, link = theta.take(places), self.link
        terms[:] = link.direct_terms(cuts - z, absent, rows.parameters)
        sums = np.add.reduce(terms, 1).tolist()
        is_plain = link.survey.is_plain and not sums[0] < LEAST_MEAN * len(z)
        if not (is_plain and terms[0].max() < MOST_LOSS and math.isfinite(sum(sums))):
            is_usual = (terms[0] < MOST_LOSS) & np.isfinite(terms.sum(axis=0)) & is_plain
            rare = np.flatnonzero(~is_usual)
            cuts.put(absent.places, (absent.values - 0.5) * np.inf)
            given = z[rare], cuts[:, rare], at_rows(rows.parameters, rare)
            losses, slopes, curvatures = link.exact_terms(*given, orders=0)
            terms[:, rare] = losses, *slopes[1:], *curvatures[[1, 1, 2], [1, 2, 2]]

    def row_terms(self, theta: Array, field: str) -> Array:
        return self.data.table.by_row(lambda block: getattr(self.terms(block, theta), field))

    def at(self, theta: Array) -> Point:
        def sums(block: Block) -> Array:
            _, total, slopes, curvatures = self.terms(block, theta)
            in_z, (lower, both, upper) = slopes[0] + slopes[1], np.add.reduce(curvatures, 1)
            means = total, in_z @ in_z, lower + 2 * both + upper
            return np.concatenate([means, self.data.block_correlate(block, slopes)])

        means = self.data.total(sums) / self.data.count
        return self.point(theta, LossAt(means[0], means[3:], means[1] ** 0.5, means[2]))

    def hessian(self, point: Point) -> Array:
        matrix = self.data.gram(lambda block: self.terms(block, point.theta).curvatures)
        return matrix + np.diag(point.penalty.curvatures)

    def score_size(self, theta: Array) -> Any:
        cuts, sizes = self.data.cuts, np.abs(theta)
        return sizes[cuts:] @ self.layout.scale[cuts:] + sizes[:cuts].max() + self.least_score

    def _end_sizes(self, block: Block, theta: Array) -> Array:
        """Of the terms that make up each end."""
        sizes = block.mapped(np.abs).scores(np.abs(self.data.in_table(theta))) + self.least_score
        cuts = theta.take(self.data.ends(block.rows)[0])
        return sizes + np.abs(self.terms(block, theta).z) + np.abs(cuts)

    def cancellation(self, point: Point) -> float:
        def bound(block: Block) -> Any:
            slopes = self.terms(block, point.theta).slopes
            return np.vdot(np.abs(slopes), self._end_sizes(block, point.theta))

        return 8 * EPSILON * self.data.total(bound) / self.data.count

    def gradient_rounding(self, point: Point) -> Array:
        def bound(block: Block) -> Array:
            _, _, slopes, curvatures = self.terms(block, point.theta)
            sizes, (lower, both, upper) = self._end_sizes(block, point.theta), curvatures
            # A narrow class has huge curvatures in its ends, which cancel in z.
            by_end = np.abs(curvatures[::2]) + np.abs(both)
            in_z = np.abs([lower + both, upper + both])
            in_cuts, in_table = (
                self.data.block_correlate(part, np.abs(slopes) + np.nan_to_num(k * sizes, posinf=0))
                for part, k in ((block, by_end), (block.mapped(np.abs), in_z))
            )
            return np.append(in_cuts[:cuts], -in_table[cuts:])

        cuts, held = self.data.cuts, np.abs(point.penalty.slopes) * (point.theta != 0)
        return 2 * EPSILON * (self.data.total(bound) / self.data.count + held) / self.layout.scale
