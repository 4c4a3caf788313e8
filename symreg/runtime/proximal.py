"""Proximal steps that have no single closed form. `terms` and `kinks` are the penalty's kernels."""

import numpy as np

from symreg.runtime.arrays import EPSILON, Array, Kernel


def best_candidate(
    candidates: Array, target: Array, step: Array, terms: Kernel, *parameters: float
) -> Array:
    costs = (candidates - target) ** 2 / (2 * step) + terms(candidates, *parameters)[0]
    best = np.argmin(np.where(np.isnan(costs), np.inf, costs), axis=0)
    return np.take_along_axis(candidates, best[None], axis=0)[0]


def search_prox(
    target: Array, step: Array, terms: Kernel, kinks: Kernel | None, *parameters: float
) -> Array:
    """Scan for each valley of the cost, then bisect on its slope within the deepest."""
    value, slope, _ = terms(target, *parameters)
    reach = np.abs(target) + np.sqrt(2 * step * np.abs(value))
    reach = reach + np.minimum(np.nan_to_num(step * np.abs(slope)), 8 * (1 + reach))
    # A penalty's own valley at zero may be far narrower than an even grid's steps.
    shares = np.append(0, np.geomspace(1e-8, 1, 96))
    even = target + np.multiply.outer(np.linspace(-1, 1, 129), reach)
    grid = np.concatenate([even, np.multiply.outer(shares, target)])
    centre = best_candidate(grid, target, step, terms, *parameters)
    low = np.where(grid < centre, grid, even[0]).max(axis=0)
    high = np.where(grid > centre, grid, even[-1]).min(axis=0)
    for _ in range(60):
        middle = (low + high) / 2
        rising = middle - target + step * terms(middle, *parameters)[1] > 0
        low, high = np.where(rising, low, middle), np.where(rising, middle, high)
    places = kinks(target, *parameters) if kinks else ()  # listed first, to win a tie exactly
    for place in places:
        high = np.where(np.abs(high - place) <= 4 * EPSILON * reach, place, high)
    return best_candidate(np.array([*places, high]), target, step, terms, *parameters)
