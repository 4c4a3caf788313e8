"""Linear algebra that NumPy lacks."""

import numpy as np

from symreg.runtime.arrays import EPSILON, Array, Operator
from symreg.runtime.costs import MOST_FACTORED
from symreg.runtime.data import Data, Weigh


def inverse_cholesky(matrix: Array) -> Array:
    """The inverse of the Cholesky factor, by halves, since NumPy cannot solve with a triangle."""
    size = len(matrix)
    if size <= 56:
        return np.linalg.inv(np.linalg.cholesky(matrix))
    half = size // 2
    result = np.zeros_like(matrix)
    result[:half, :half] = first = inverse_cholesky(matrix[:half, :half])
    below = matrix[half:, :half] @ first.T
    result[half:, half:] = second = inverse_cholesky(matrix[half:, half:] - below @ below.T)
    result[half:, :half] = -second @ (below @ first)
    return result


def equilibrated(matrix: Array, diagonal: Array) -> tuple[Array, Array]:
    """The matrix with this diagonal, scaled to have ones there; and the scale of each column."""
    unit = np.where(diagonal > 0, diagonal, 1.0) ** -0.5
    scaled = matrix * unit * unit[:, None]
    scaled.flat[:: len(unit) + 1] = 1.0  # a column of zeros has no gradient, so it gets no step
    return scaled, unit


def invert(matrix: Array, ridge: Array | float = 0.0) -> tuple[Array, float]:
    """(matrix + diag(ridge))⁻¹, and roughly its condition number after scaling."""
    scaled, unit = equilibrated(matrix, matrix.diagonal() + ridge)
    try:
        inverse = (
            np.linalg.inv(scaled) if len(unit) <= 56 else (F := inverse_cholesky(scaled)).T @ F
        )
    except np.linalg.LinAlgError:
        return scaled, np.inf
    condition = np.add.reduce(np.abs(inverse.diagonal())) / len(unit) ** 0.5
    return inverse * unit * unit[:, None], condition if condition < np.inf else np.inf


def factorize(matrix: Array, ridge: Array | float = 0.0) -> tuple[Array, float]:
    """As `invert`, but it gives an F with FᵀF the inverse, which keeps more digits."""
    scaled, unit = equilibrated(matrix, matrix.diagonal() + ridge)
    try:
        factor = inverse_cholesky(scaled)
    except np.linalg.LinAlgError:
        return scaled, np.inf
    condition = float(np.vdot(factor, factor)) / max(len(unit), 1) ** 0.5
    return factor * unit, condition if condition < np.inf else np.inf


def factorize_lifted(matrix: Array, ridge: Array | float) -> tuple[Array, float]:
    """As `factorize`, with the diagonal raised if need be. The condition is then infinite."""
    for lift in (0, 1e-14, 1e-11, 1e-8):
        factor, condition = factorize(matrix, ridge + lift * matrix.diagonal())
        if condition < 1e14:
            break
    return factor, np.inf if lift else condition


def squared(factor: Array) -> Operator:
    return lambda vector: (factor @ vector) @ factor


def decompose(data: Data, root: Array) -> tuple[Array, Array, Array]:
    """Column lengths, then the scaled root's singular values and vectors that are not noise."""
    lengths = np.linalg.norm(root, axis=0)
    lengths[lengths == 0] = 1
    _, values, vectors = np.linalg.svd(root / lengths, full_matrices=False)
    # Where values repeat, as in indicators, the errors of a block's sums all lean one way.
    summing = 8 + min(data.count, 100_000) / 20
    # A column far from zero was rounded at its own size, not at the size of its spread.
    distance = np.abs(data.layout.shift) / data.layout.scale
    rounding = np.linalg.norm(vectors * (summing + distance), axis=1)
    real = values > EPSILON * rounding * max(1.0, values.max(initial=0)) * data.size**0.5
    return lengths, values[real], vectors[real]


def row_space(data: Data, weigh: Weigh) -> tuple[Array, Array, Array] | None:
    """`decompose` for the weighted rows, or None if the live columns are plainly independent."""
    if data.count >= data.layout.live.sum():
        gram = data.gram(weigh)
        if gram.diagonal()[data.layout.live].all() and invert(gram)[1] < 1e8:
            return None
    return decompose(data, data.gram_root(weigh))


def conjugate_gradients(
    multiply: Operator, precondition: Operator, target: Array, gain: float, limit: int
) -> tuple[Array, bool]:
    """Solve multiply(x) = target, and say whether the residual shrank by `gain`."""
    solution, residual, direction = 0 * target, target.copy(), precondition(target)
    energy = residual @ direction
    goal = gain**2 * energy
    for _ in range(limit):
        if energy <= goal or not (curvature := direction @ (image := multiply(direction))) > 0:
            break
        solution += energy / curvature * direction
        residual -= energy / curvature * image
        energy, previous = residual @ (scaled := precondition(residual)), energy
        direction = scaled + energy / previous * direction
    return solution, bool(0 <= energy <= goal)


def gram_inverse(data: Data, weigh: Weigh, ridge: Array, guess: Operator | None = None) -> Operator:
    """Of gram(weigh) + diag(ridge), which may be singular, with its rounding mended from X."""
    if guess is None and data.size <= MOST_FACTORED:
        factor, condition = factorize_lifted(data.gram(weigh), ridge)
        guess = squared(factor)
        if condition < 1e7:
            return guess
    diagonal = 0 * ridge if guess else data.gram_diagonal(weigh) + ridge
    lifted = ridge + 1e-12 * diagonal  # in case columns depend on each other
    precondition = guess or (lambda vector: vector / np.where(diagonal > 0, diagonal, 1))

    def multiply(vector: Array) -> Array:
        return data.gram_times(weigh, vector) + lifted * vector

    limit = 8 if guess else 2_000
    return lambda vector: conjugate_gradients(multiply, precondition, vector, 1e-9, limit)[0]
