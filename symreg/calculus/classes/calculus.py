"""A model with one score a class, with the calculus of its loss and its penalty."""

from dataclasses import dataclass, replace
from functools import cached_property

import sympy as sp

from symreg.calculus.classes.convexity import ClassConvexity, convexity_of
from symreg.calculus.classes.parts import Parts
from symreg.calculus.classes.row import ClassRow
from symreg.calculus.classes.scopes import class_prover
from symreg.calculus.penalty import PenaltyCalculus
from symreg.calculus.shape import default_conditions
from symreg.errors import InputError
from symreg.model.conditions import POSITIVE, Condition, Restriction
from symreg.model.indexed import TRUE, moved, relabeled, total
from symreg.model.model import Model
from symreg.model.symbols import constant
from symreg.model.trees import is_undefined
from symreg.prover.proof import Outcome, Status
from symreg.prover.sums import for_count

shift = constant("_shift")  # a number that is added to every score


@dataclass(frozen=True, eq=False)
class ClassCalculus:
    """Each fact is true only if it is proved for every K."""

    model: Model
    row: ClassRow
    penalty: PenaltyCalculus | None

    @classmethod
    def of(cls, model: Model) -> ClassCalculus:
        if model.density is not None:
            needs = *model.loss_restrictions, Restriction(Condition(model.density, POSITIVE))
            model = replace(model, loss=-sp.log(model.density), loss_restrictions=needs)
        row = ClassRow(model, class_prover(model))
        _refuse_if_empty(row)
        _refuse_if_biased(row)
        penalty = model.penalty and PenaltyCalculus(model, row.scope, model.penalty)
        return cls(model, row, penalty)

    @cached_property
    def parts(self) -> Parts:
        return Parts(self.row)

    @cached_property
    def parts_at_defaults(self) -> Parts:
        fixed = tuple(p for p in self.model.loss_parameters if p.mode == "fixed")
        return Parts(self.row, default_conditions(fixed)) if fixed else self.parts

    @cached_property
    def convexity(self) -> ClassConvexity:
        return convexity_of(self.parts, self.parts_at_defaults)

    @cached_property
    def shift_invariance(self) -> Outcome:
        row = self.row
        if self.is_shift_invariant:
            return Outcome(Status.PROVED)
        return row.prover.equal(row.shifted(row.loss, shift), row.loss)

    @cached_property
    def is_shift_invariant(self) -> bool:
        """Whether adding one number to all of a row's scores leaves its loss alone."""
        row = self.row
        if row.anywhere.proves_equal(row.shifted(row.loss, shift), row.loss):
            return True
        is_unbroken = self.parts.is_continuous and not self.parts.is_restricted
        return is_unbroken and row.anywhere.proves_equal(row.toward(row.loss, sp.S.One), sp.S.Zero)

    @property
    def is_convex(self) -> bool:
        """The loss, for all values of the parameters."""
        return self.is_convex_at_defaults and not self.convexity.given

    @property
    def is_convex_at_defaults(self) -> bool:
        return self.convexity.status is Status.PROVED

    @property
    def is_likelihood(self) -> bool:
        return self.row.is_likelihood

    @property
    def is_probability(self) -> bool:
        return self.row.is_probability

    @property
    def is_smooth(self) -> bool:
        return self.parts.is_smooth

    @property
    def is_restricted(self) -> bool:
        return self.parts.is_restricted


def _refuse_if_empty(row: ClassRow) -> None:
    if is_undefined(for_count(row.anywhere.written_out(row.loss), {TRUE: "1"}, 3)):
        raise InputError("the loss is undefined where y is 0, or where it is 1, for every z.")
    if any(not r.when and row.anywhere.proves(r.must.negation) for r in row.prover.domain):
        raise InputError(
            "the loss is undefined for every z. Check its logarithms, roots and divisions."
        )
    if row.anywhere.proves_equal(row.slope(row.loss, "j"), sp.S.Zero):
        raise InputError("the loss has no slope in z, so there is nothing to fit.")


def _refuse_if_biased(row: ClassRow) -> None:
    """A fit would use the scores to raise the total, instead of the true class's share of it."""
    if row.model.density is None:
        return
    own = row.worked_out(row.entry(row.model.density))
    whole = total(moved(relabeled(own, "k"), {TRUE: "k"}), "k")
    if row.prover.equal(row.direct(whole, "j"), sp.S.Zero).status is Status.REFUTED:
        raise InputError(
            "the density's total over the classes depends on z, so it is not a probability. "
            "Divide it by that total, or give minus its log as the loss."
        )
