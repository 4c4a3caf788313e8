"""Chooses a solver's algorithms from derived facts. No model's name is consulted."""

from dataclasses import dataclass

import sympy as sp
from sympy import Expr

from symreg.calculus.calculus import Calculus
from symreg.calculus.joints import Kind
from symreg.calculus.penalty import PenaltyCalculus
from symreg.calculus.shape import Shape
from symreg.calculus.tidy import in_residual
from symreg.model.symbols import theta
from symreg.prover import branches
from symreg.prover.intervals import value_at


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
        penalty_kinks = bool(penalty and holding_kinks(penalty.shape))
        method = "working_set" if penalty_kinks else "newton"
        method = "interior_point" if holding_kinks(row.shape) else method
        return cls(
            method=method,
            is_quadratic=row.is_quadratic,
            is_residual=_is_lowest_at_zero_residual(calculus),
            is_branched=branches.is_branched(row.model.row_loss, row.symbols.z),
            is_convex=row.shape.convexity.always
            and (penalty is None or penalty.shape.convexity.always),
            is_penalized=penalty is not None,
            is_held_by_penalty=penalty is None
            or (penalty.shape.convexity.always and row.shape.convexity.always and _grows(calculus)),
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


def holding_kinks(shape: Shape) -> list[Expr]:
    """The places where the slope may jump upward. An optimum never sits at any other kink."""
    kinds = (Kind.KINK, Kind.CUSP, Kind.JUMP, Kind.UNKNOWN)
    places = (joint.place for joint in shape.joints if joint.may_be(*kinds))
    return [place for place in dict.fromkeys(places) if place is not None]


def _is_lowest_at_zero_residual(calculus: Calculus) -> bool:
    symbols = calculus.model.symbols
    loss = in_residual(calculus.model.row_loss, symbols)
    if loss is None:
        return False
    points = list(calculus.row.scope.points(loss.free_symbols, count=26))[:13]
    lowest = value_at(loss, {**points[0], symbols.residual: 0.0})
    far = ({**points[0], symbols.residual: side * 1e6} for side in (1, -1))
    return all(value_at(loss, p) >= lowest for p in points) and all(
        value_at(loss, p) > lowest for p in far
    )


def _is_lasso_like(penalty: PenaltyCalculus) -> bool:
    """Convex, and one quadratic on each side of a kink at zero."""
    at_zero = holding_kinks(penalty.shape) == [0]
    return penalty.shape.convexity.always and at_zero and len(penalty.pieces or ()) == 2


def _grows(calculus: Calculus) -> bool:
    assert calculus.penalty is not None
    penalty: sp.Expr = calculus.penalty.value
    point = next(calculus.row.scope.points(penalty.free_symbols))
    near, *far = (value_at(penalty, {**point, theta: value}) for value in (0.0, 1e6, -1e6))
    return all(value > near + 1 for value in far)
