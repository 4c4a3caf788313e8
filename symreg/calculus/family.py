"""Recognizes the loss of an exponential family: a scale times A(z) - y·z, plus terms free of z."""

from dataclasses import dataclass

import sympy as sp
from sympy import Expr

from symreg.calculus.classes.row import ClassRow, h_j, y_j
from symreg.calculus.derivatives import derivative
from symreg.calculus.domain import unconditional
from symreg.calculus.row import RowCalculus
from symreg.model import functions as fn
from symreg.model.indexed import TRUE, Holder, entry, free_indices, map_totals, moved, total
from symreg.model.symbols import varies
from symreg.model.trees import is_undefined, size, substitute
from symreg.prover import algebra, proof
from symreg.prover.fuel import attempt
from symreg.prover.normal_form import normal
from symreg.prover.region import Region
from symreg.prover.signs import Facts

MAX_SIZE = 300


@dataclass(frozen=True)
class Family:
    """ℓ = scale·(partition - y·z) + rest, which is proved."""

    scale: Expr
    partition: Expr  # A
    rest: Expr
    predicts_the_mean: bool  # whether h is proved to be A′


def family_of(row: RowCalculus | ClassRow) -> Family | None:
    if size(row.loss) > MAX_SIZE:
        return None
    return attempt(lambda: _over_classes(row) if isinstance(row, ClassRow) else _of_one(row), None)


def _plain(value: Expr, facts: Facts) -> Expr:
    """With every logarithm split, so that the terms in y·z can cancel."""
    return algebra.expanded(normal(value, facts))


def _separated(value: Expr) -> tuple[Expr, Expr]:
    """The terms that have a score in them, and the others."""
    moving, fixed = sp.sift(sp.Add.make_args(value), varies, binary=True)
    return sp.Add(*moving), sp.Add(*fixed)


def _of_one(row: RowCalculus) -> Family | None:
    y, z, loss = row.symbols.y, row.symbols.z, row.model.row_loss
    if row.model.labels.is_binary:  # any spelling is a line through the two labels
        one, zero = (substitute(loss, {y: label}) for label in (1, 0))
        loss = y * one + (1 - y) * zero
    if is_undefined(loss) or loss.has(fn.Branch, fn.Branching):
        return None
    region = Region(row.scope)
    facts = (region.assuming(*unconditional(row.scope.domain)) or region).facts
    moving, rest = _separated(_plain(loss, facts))
    scale = row.tidy(-derivative(derivative(moving, z), y))
    if scale == 0 or varies(scale) or scale.has(y):
        return None
    partition = row.tidy(_separated(_plain(moving / scale + y * z, facts))[0])
    rest = row.tidy(rest)
    if partition.has(y) or not proof.equal(row.loss, scale * (partition - y * z) + rest, row.scope):
        return None
    is_mean = proof.equal(derivative(partition, z), row.symbols.h, row.scope)
    return Family(scale, partition, rest, bool(is_mean))


def _over_classes(row: ClassRow) -> Family | None:
    prover, z_t = row.anywhere, entry("z", TRUE)
    own, other = moved(row.gradient, {"j": TRUE}), substitute(row.gradient, {y_j: 0})
    scale = row.tidy(moved(other, {"j": TRUE}) - own)
    if scale == 0 or is_undefined(scale) or varies(scale) or free_indices(scale):
        return None

    def plain(value: Expr) -> Expr:
        holder = Holder()
        held = holder.held(map_totals(value, lambda each: total(plain(each.term), each.index)))
        ranges = {name: prover.range_of(each) for name, each in holder.meanings.items()}
        return holder.released(_plain(held, Facts(row.scope.given(ranges), {})))

    moving, rest = _separated(plain(row.worked_out(plain(prover.written_out(row.loss)))))
    partition = row.tidy(_separated(plain(moving / scale + z_t))[0])
    whole = scale * (partition - z_t) + rest
    if free_indices(partition) or not prover.proves_equal(row.loss, whole):
        return None
    return Family(scale, partition, rest, prover.proves_equal(row.direct(partition, "j"), h_j))
