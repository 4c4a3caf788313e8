"""A caller's rows and cuts: their losses, and their probabilities."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from symreg.runtime.arrays import CACHED_ROWS, Array, at_rows, is_array, slices
from symreg.runtime.checks import checked_column, checked_table, finite_array, real_array, shaped
from symreg.runtime.labels import class_numbers
from symreg.runtime.loss import Loss, linear_scores
from symreg.runtime.ordered.link import Link, LinkKernels

PLAIN = 0.02  # a probability so far from 0 and 1 loses few digits as a difference


def checked_cuts(cuts: Any, result: Any = None) -> Array:
    """With an infinite one added at each end."""
    if (cuts := getattr(result, "cuts", None) if cuts is None else cuts) is None:
        raise ValueError("give the cuts, as `cuts=`")
    array = np.r_[-np.inf, real_array("cuts", getattr(cuts, "cuts", cuts)).ravel(), np.inf]
    if not ((array[1:] >= array[:-1]).all() and np.isfinite(array).any()):
        raise ValueError("cuts must be in increasing order, and at least one must be finite")
    return array


class OrderedLoss(NamedTuple):
    kernels: LinkKernels
    parameters: tuple[Any, ...]  # as given: each is a number, or has one value a row
    names: Sequence[str]  # of those

    def in_z(self, cuts: Array | None = None) -> Loss:
        """With these cuts held, it is a loss like any other. With none, it only checks rows."""

        def terms(z: Array, y: Array, *parameters: Any) -> tuple[Array, Array, Array]:
            assert cuts is not None
            link = Link(self.kernels, parameters)
            losses, slopes, curvatures = link.exact_terms(z, cuts[[y, y + 1]], parameters, 1)
            return losses, slopes[0], curvatures[0, 0]

        check = class_numbers if cuts is None else partial(class_numbers, count=len(cuts) - 1)
        unused: Any = None
        return Loss(unused, terms, unused, check, self.parameters, self.names)

    @np.errstate(all="ignore")
    def row_derivatives(self, z: Any, y: Any, cuts: Any) -> tuple[Array, Array, Array]:
        cuts, scores = checked_cuts(cuts), finite_array("z", z)
        given = class_numbers(finite_array("y", y), len(cuts) - 1), *self.parameters
        shape = scores.shape or max(map(np.shape, given), key=len)
        named = zip(("z", "y", *self.names), (scores, *given), strict=True)
        z, y, *rest = (shaped(name, v, shape).ravel() if is_array(v) else v for name, v in named)
        results = np.empty(len(z)), np.empty((3, len(z))), np.empty((3, 3, len(z)))
        if not len(z):
            return results
        link, ends = Link(self.kernels, rest), cuts[y + np.array([[0], [1]])] + 0 * z
        for rows in slices(len(z), CACHED_ROWS // 4):
            terms = link.exact_terms(z[rows], ends[:, rows], at_rows(rest, rows))
            for result, part in zip(results, terms, strict=True):
                result[..., rows] = part
        losses, slopes, curvatures = (r.reshape(r.shape[:-1] + shape) for r in results)
        return losses, slopes, curvatures

    def row_terms(self, z: Any, y: Any, cuts: Any) -> tuple[Array, Array, Array]:
        losses, slopes, curvatures = self.row_derivatives(z, y, cuts)
        return losses, slopes[0, ...], curvatures[0, 0, ...]

    @np.errstate(all="ignore")
    def predict_log(self, theta: Any, X: Any, offset: Any, cuts: Any) -> Array:
        count = len(z := linear_scores("theta", theta, checked_table(X)))
        z = z if offset is None else z + checked_column("offset", offset, count)
        cuts, parameters = checked_cuts(cuts, theta), self.in_z().parameters_for(count)
        link, result = Link(self.kernels, parameters), np.empty((count, len(cuts) - 1))
        for rows in slices(count, CACHED_ROWS // len(cuts) + 1):
            result[rows] = self._logs(link, z[rows], cuts, at_rows(parameters, rows))
        return result

    def predict(self, theta: Any, X: Any, offset: Any, cuts: Any) -> Array:
        with np.errstate(under="ignore"):
            return np.exp(self.predict_log(theta, X, offset, cuts))

    def _logs(self, link: Link, z: Array, cuts: Array, parameters: list[Any]) -> Array:
        each = (p.repeat(len(cuts)) if is_array(p) else p for p in parameters)
        ends = np.where(is_finite := np.isfinite(cuts), cuts, 0) - z[:, None]
        below = self.kernels.link_terms(ends.ravel(), *each)[0].reshape(ends.shape)
        shares = np.diff(np.where(is_finite, below, cuts > 0))
        rows, k = np.nonzero(~((np.abs(shares - 0.5) < 0.5 - PLAIN) & link.survey.is_plain))
        logs, ends = np.log(shares), np.array([cuts[k], cuts[k + 1]])
        logs[rows, k] = -link.exact_terms(z[rows], ends, at_rows(parameters, rows), 1)[0]
        return logs
