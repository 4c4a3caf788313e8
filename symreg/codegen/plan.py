"""Chooses a solver's algorithms from derived facts. No model's name is consulted."""

from dataclasses import dataclass
from functools import cached_property, partial

import sympy as sp
from sympy import Expr

from symreg.calculus.calculus import Calculus
from symreg.calculus.joints import Kind
from symreg.calculus.penalty import PenaltyCalculus
from symreg.calculus.row import RowCalculus
from symreg.calculus.shape import Shape
from symreg.calculus.tidy import in_residual
from symreg.model.symbols import symbol_of, theta
from symreg.numerics.edges import edge_places
from symreg.prover import branches
from symreg.prover.fuel import attempt
from symreg.prover.intervals import value_at
from symreg.prover.region import Region
from symreg.prover.scope import SCORES


@dataclass(frozen=True)
class Plan:
    """Its names and calls are those of `symreg.runtime`."""

    calculus: Calculus

    @property
    def solvers(self) -> list[str]:
        """Each wraps the one before it, which it calls `solver`."""
        if self._loss_has_kinks:
            solvers = ["InteriorPoint()"] * (not self._has_edges)
        elif self._penalty_has_kinks:
            solvers = ["WorkingSet(fits)"]
        elif self._is_convex and self._is_ridge and self._keeps_curvature:
            solvers = ["QuasiNewton(fits, spectral_inverse)", "FewRows(solver)"]
        else:
            solvers = [f"QuasiNewton(fits{', Woodbury()' * bool(self.calculus.penalty)})"]
            solvers += ["SaddleEscape(solver)"] * (not self._is_convex)
        if self._has_edges:
            solvers.append(f"WithinDomain({'solver' if solvers else None})")
        stint = ", stint=200" * (self._loss_has_kinks or self._has_edges)
        return solvers + [f"RunawayGuard(solver{stint})"] * self.needs_guard

    @property
    def extras(self) -> list[str]:
        """The optional parts of a `Method`."""
        row, penalty = self.calculus.row, self.calculus.penalty
        is_plain = self._is_convex and not self._loss_has_kinks and not self._has_edges
        wanted = {
            "quick_start=sample_start": is_plain,
            "start_inside=start_inside": self._has_edges,
            "refine=refine": is_plain and row.is_quadratic and (penalty is None or self._is_ridge),
            "batch=RidgeBatch": is_plain and row.is_quadratic and self._is_ridge,
            "batch=ProximalBatch": is_plain and penalty is not None and _is_lasso_like(penalty),
        }
        return [part for part, is_wanted in wanted.items() if is_wanted]

    @property
    def joint_solver(self) -> str:
        """For an `objective` in several scores."""
        return (
            "WorkingSet(fits, JointNewton)" if self._penalty_has_kinks else "JointNewton(objective)"
        )

    @property
    def log_likelihood(self) -> str:
        """How the mean loss gives it, if that is known."""
        row, model = self.calculus.row, self.calculus.model
        if self.calculus.joint.is_normalized:
            return (
                "exact_likelihood" if model.constant is None else "CompletedLikelihood(_constant)"
            )
        is_squares = model.row_loss == (model.symbols.z - model.symbols.y) ** 2 / 2
        return "normal_likelihood" if row.likelihood == "scaled" and is_squares else ""

    @property
    def objective(self) -> str:
        is_quadratic = self.calculus.row.is_quadratic and not self._has_edges
        return "QuadraticObjective" if is_quadratic else "Objective"

    @property
    def is_residual(self) -> bool:
        """At the parameters' defaults, the loss is a function of z - y that is lowest at zero."""
        return self._lowest_at_zero[0]

    @property
    def may_run_away(self) -> bool:
        return not (self.calculus.row.is_quadratic or all(self._lowest_at_zero))

    @cached_property
    def needs_guard(self) -> bool:
        penalty = self.calculus.penalty
        is_held = self._is_convex and (penalty is None or is_coercive(penalty))
        reaches_floor = partial(_reaches_its_floor, self.calculus.row)
        return self.may_run_away and not (is_held and attempt(reaches_floor, False))

    @cached_property
    def _lowest_at_zero(self) -> list[bool]:
        return _is_lowest_at_zero_residual(self.calculus)

    @property
    def _is_convex(self) -> bool:
        """For all values of the parameters."""
        parts = (self.calculus.row, self.calculus.penalty)
        return all(part.shape.convexity.always for part in parts if part)

    @property
    def _keeps_curvature(self) -> bool:
        """A robust loss, or one with cases, may have next to none on most rows."""
        row = self.calculus.row
        return row.is_quadratic or not (row.is_branched or self.is_residual)

    @property
    def _is_ridge(self) -> bool:
        return self.calculus.penalty is not None and self.calculus.penalty.is_ridge

    @property
    def _loss_has_kinks(self) -> bool:
        return bool(holding_kinks(self.calculus.row.shape))

    @property
    def _penalty_has_kinks(self) -> bool:
        return bool(self.calculus.penalty and holding_kinks(self.calculus.penalty.shape))

    @cached_property
    def _has_edges(self) -> bool:
        return bool(edge_places(self.calculus.row.symbols.z, self.calculus.row.scope))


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

    names = [symbol_of(p) for p in calculus.model.loss_parameters]
    defaults = {name: samples[name][0] for name in names}
    moved = ({**defaults, name: value} for name in names for value in samples[name][1:])
    return [is_lowest(setting) for setting in (defaults, *moved)]


def _reaches_its_floor(row: RowCalculus) -> bool:
    """A convex sum of quadratic pieces that are never negative has a lowest point."""
    for clause, piece in branches.pieces(branches.lift(row.model.row_loss, row.scope)):
        region = Region(row.scope).assuming(*clause)
        is_quadratic = piece.is_polynomial(row.symbols.z) and sp.degree(piece, row.symbols.z) <= 2
        if region and not (is_quadratic and -1 not in region.signs(piece)):
            return False
    return True


def _is_lasso_like(penalty: PenaltyCalculus) -> bool:
    """Convex, and one quadratic on each side of a kink at zero."""
    at_zero = holding_kinks(penalty.shape) == [0]
    return penalty.shape.convexity.always and at_zero and len(penalty.pieces or ()) == 2


def is_coercive(penalty: PenaltyCalculus) -> bool:
    """Beside a convex loss, it keeps every coefficient finite."""
    point = next(penalty.scope.points(penalty.value.free_symbols))
    near, *far = (value_at(penalty.value, {**point, theta: value}) for value in (0.0, 1e6, -1e6))
    return penalty.shape.convexity.always and all(value > near + 1 for value in far)
