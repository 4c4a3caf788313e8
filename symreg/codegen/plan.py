"""Chooses a solver's algorithms from derived facts. No model's name is consulted."""

from dataclasses import dataclass

import sympy as sp
from sympy import Expr

from symreg.calculus import branches
from symreg.calculus.derivation import Calculus
from symreg.calculus.intervals import value_at
from symreg.calculus.penalty import PenaltyCalculus
from symreg.calculus.scope import Scope
from symreg.calculus.shape import Joint
from symreg.calculus.tidy import in_residual
from symreg.model import functions as fn


@dataclass(frozen=True)
class Plan:
    method: str  # the partial that defines _Solver
    is_quadratic: bool  # the loss is
    is_residual: bool  # the loss is a function of z - y that is lowest at zero
    is_branched: bool
    is_convex: bool  # J is, for all values of the parameters
    is_penalized: bool
    is_held_by_penalty: bool  # the penalty grows without bound
    knows_penalty_kinks: bool
    is_ridge: bool  # the penalty is a multiple of θ²
    refines: bool
    batches_path: bool

    @classmethod
    def of(cls, calculus: Calculus) -> "Plan":
        row, penalty = calculus.row, calculus.penalty
        penalty_kinks = bool(penalty and holding_kinks(penalty.kinks, row.scope))
        method = "working_set" if penalty_kinks else "newton"
        method = "interior_point" if holding_kinks(row.kinks, row.scope) else method
        return cls(
            method=method,
            is_quadratic=row.is_quadratic,
            is_residual=_is_lowest_at_zero_residual(calculus),
            is_branched=branches.is_branched(row.model.row_loss, fn.z),
            is_convex=row.convexity.always and (penalty is None or penalty.convexity.always),
            is_penalized=penalty is not None,
            is_held_by_penalty=penalty is None
            or (penalty.convexity.always and row.convexity.always and _grows(calculus)),
            knows_penalty_kinks=penalty_kinks,
            is_ridge=penalty is not None and penalty.is_ridge,
            batches_path=row.is_quadratic
            and penalty is not None
            and (penalty.is_ridge or _is_lasso_like(penalty)),
            refines=row.is_quadratic and (penalty is None or penalty.is_ridge),
        )

    @property
    def has_kinks(self) -> bool:
        return self.method == "interior_point"

    @property
    def may_run_away(self) -> bool:
        return not (self.is_quadratic or self.is_residual)

    @property
    def solves_wide(self) -> bool:
        return self.has_kinks or (self.method == "newton" and self.is_penalized)

    @property
    def solves_by_rows(self) -> bool:
        return self.method == "newton" and self.is_convex and self.is_ridge

    @property
    def uses_conjugate_gradients(self) -> bool:
        return self.method != "newton" or self.solves_by_rows

    @property
    def partials(self) -> list[str]:
        names = ["design", "dense", "sparse", "problem", "driver", "linear_algebra", "line_search"]
        names += ["curvature"] * (not self.has_kinks) + [self.method]
        names += ["subproblem"] * (self.method == "working_set")
        names += ["few_rows"] * self.solves_by_rows
        return names + ["refinement"] * self.refines + ["batch_path"] * self.batches_path


def holding_kinks(kinks: list[Joint], scope: Scope) -> list[Expr]:
    """The places where the slope may jump upward. An optimum never sits at any other kink."""
    rising = (k.location for k in kinks if k.location is not None and scope.sign(k.jump) >= 0)
    return list(dict.fromkeys(rising))


def _is_lowest_at_zero_residual(calculus: Calculus) -> bool:
    loss = in_residual(calculus.model.row_loss)
    if loss is None:
        return False
    points = list(calculus.row.scope.points(loss.free_symbols, count=26))[:13]
    lowest = value_at(loss, {**points[0], fn.residual: 0.0})
    far = ({**points[0], fn.residual: side * 1e6} for side in (1, -1))
    return all(value_at(loss, p) >= lowest for p in points) and all(
        value_at(loss, p) > lowest for p in far
    )


def _is_lasso_like(penalty: PenaltyCalculus) -> bool:
    """Convex, and one quadratic on each side of a kink at zero."""
    at_zero = holding_kinks(penalty.kinks, penalty.scope) == [0]
    return penalty.convexity.always and at_zero and len(penalty.pieces or ()) == 2


def _grows(calculus: Calculus) -> bool:
    assert calculus.penalty is not None
    penalty: sp.Expr = calculus.penalty.value
    point = next(calculus.row.scope.points(penalty.free_symbols))
    near, *far = (value_at(penalty, {**point, fn.theta: theta}) for theta in (0.0, 1e6, -1e6))
    return all(value > near + 1 for value in far)
