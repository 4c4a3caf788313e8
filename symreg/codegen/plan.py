"""Chooses a solver's algorithms from derived facts. No model's name is consulted."""

from dataclasses import dataclass

import sympy as sp
from sympy import Expr

from symreg.calculus.calculus import Calculus
from symreg.calculus.joints import Kind
from symreg.calculus.penalty import PenaltyCalculus
from symreg.calculus.shape import Shape
from symreg.calculus.tidy import in_residual
from symreg.model.symbols import constant, theta
from symreg.prover import branches
from symreg.prover.intervals import value_at
from symreg.prover.scope import SCORES


@dataclass(frozen=True)
class Plan:
    method: str  # the partial that defines _Solver
    is_quadratic: bool  # the loss is
    is_residual: bool  # the loss is a function of z - y that is lowest at zero
    is_always_residual: bool  # not only at the parameters' defaults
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
        lowest = _is_lowest_at_zero_residual(calculus)
        return cls(
            method=method,
            is_quadratic=row.is_quadratic,
            is_residual=lowest[0],
            is_always_residual=all(lowest),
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
        return not (self.is_quadratic or self.is_always_residual)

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


def _is_lowest_at_zero_residual(calculus: Calculus) -> list[bool]:
    """At the parameters' defaults, and then with each one moved toward the ends of its range."""
    symbols, samples = calculus.model.symbols, calculus.row.scope.samples
    loss = in_residual(calculus.model.row_loss, symbols)
    if loss is None:
        return [False]

    def is_lowest(setting: dict[Expr, float]) -> bool:
        lowest, *others = (
            value_at(loss, {**setting, symbols.residual: r}) for r in (0.0, 1e6, -1e6, *SCORES)
        )
        return all(value > lowest for value in others[:2]) and all(v >= lowest for v in others)

    names = [constant(p.name) for p in calculus.model.loss_parameters]
    defaults = {name: samples[name][0] for name in names}
    moved = ({**defaults, name: value} for name in names for value in samples[name][1:])
    return [is_lowest(setting) for setting in (defaults, *moved)]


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
