"""Newton's equations for theta, given a weight and a force on each score and each coefficient."""

from collections.abc import Callable

import numpy as np

from symreg.runtime.arrays import Array
from symreg.runtime.costs import MOST_FACTORED
from symreg.runtime.data import Block, Weigh, unweighted
from symreg.runtime.linear_algebra import (
    factorize_lifted,
    gram_inverse,
    row_space,
    squared,
)
from symreg.runtime.objective import Objective

# From the forces: the move in theta; the change that it makes in the stacked vector; and the
# change that balances the forces, which differs from that only by rounding.
Solve = Callable[[Array], tuple[Array, Array, Array]]


class StackedSystem:
    def __init__(self, objective: Objective) -> None:
        self.data = data = objective.data
        self.basis: Array | None = None  # of the steps that change the scores, if not all do
        is_free = not objective.penalty.is_active and data.costs.can_decompose
        if is_free and (space := row_space(data, unweighted)):
            # Nothing holds a step that leaves the scores alone, so rounding would drive it.
            lengths, values, vectors = space
            self.basis = vectors / values[:, None] / lengths * data.layout.live

    def _gram_in_basis(self, basis: Array, weigh: Weigh) -> Array:
        def gram(block: Block) -> Array:
            return (scores := block.scores(basis)) * weigh(block) @ scores.T

        if self.data.costs.rough_row or self.data.count * self.data.size < 1e7:
            return self.data.total(gram) / self.data.count  # which keeps more digits
        return basis @ self.data.gram(weigh) @ basis.T

    def inverse(self, weights: Array, is_careful: bool) -> Solve:
        data, count = self.data, self.data.count
        of_rows, ridge = weights[:count], weights[count:] / count
        if count < data.size and count <= MOST_FACTORED and ridge[1:].all():
            return self._by_rows(weights, is_careful)

        def weigh(block: Block) -> Array:
            return of_rows[block.place]

        guess = None
        if self.basis is not None:
            reduced = self._gram_in_basis(self.basis, weigh)
            guess = squared(factorize_lifted(reduced, 0.0)[0] @ self.basis)
        invert = gram_inverse(data, weigh, ridge, guess)

        def solve(forces: Array) -> tuple[Array, Array, Array]:
            total = data.correlate(forces[:count]) + forces[count:]
            move = invert(total * data.layout.live / count)
            change = np.append(data.scores(move), move)
            return move, change, change

        return solve

    def _by_rows(self, weights: Array, is_careful: bool) -> Solve:
        """The unknowns are the rows' net forces, and any coefficients too loose to divide by."""
        data, count, layout = self.data, self.data.count, self.data.layout
        of_rows, ridge = np.maximum(weights[:count], 1e-30 * weights[:count].max()), weights[count:]
        looseness = layout.scale**2 / ridge * layout.live
        loose = np.sort(np.argsort(-np.append(np.inf, looseness[1:]))[: 1 + count * is_careful])
        give = layout.live / ridge
        give[loose] = 0
        columns = data.select(loose).scores(np.eye(len(loose)))
        corner = np.diag(np.where(layout.live[loose], -ridge[loose], 1.0))
        among_rows = data.outer(give, np.float64) + np.diag(1 / of_rows)
        matrix = np.block([[among_rows, columns.T], [columns, corner]])
        unit = matrix.diagonal()[:count] ** -0.5
        unit = np.append(unit, (columns**2 @ unit**2 + np.abs(corner.diagonal())) ** -0.5)
        matrix *= unit * unit[:, None]
        matrix.flat[:: len(unit) + 1] += np.where(np.arange(len(unit)) < count, 1e-15, -1e-15)

        def solve(forces: Array) -> tuple[Array, Array, Array]:
            on_rows, on_theta = forces[:count], forces[count:] * layout.live
            target = np.append(on_rows / of_rows - data.scores(give * on_theta), -on_theta[loose])
            net, moves = np.split(unit * np.linalg.solve(matrix, unit * target), [count])
            move = give * (on_theta + data.correlate(net))
            move[loose] = moves
            planned = (on_rows - net) / of_rows
            return move, np.append(data.scores(move), move), np.append(planned, move)

        return solve
