"""Puts a model's steps and facts in order."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from symreg.calculus.calculus import Calculus
from symreg.steps import facts, row_steps, shape_steps
from symreg.steps.document import Document, Section, Step
from symreg.steps.notation import Notation
from symreg.steps.objective_steps import ObjectiveSteps
from symreg.steps.proximal_steps import proximal_steps


@dataclass(frozen=True, eq=False)
class Exposition:
    """A model's calculus, as it is told."""

    calculus: Calculus

    @cached_property
    def notation(self) -> Notation:
        return Notation(self.calculus.model, self.calculus.row.scope)

    @cached_property
    def lifted(self) -> ObjectiveSteps:
        return ObjectiveSteps(self.calculus.row, self.calculus.penalty, self.notation)

    @cached_property
    def slope_steps(self) -> tuple[Step, ...]:
        return tuple(row_steps.slope_steps(self.calculus.row, self.notation))

    def _proximal_steps(self) -> Iterable[Step]:
        penalty = self.calculus.penalty
        return proximal_steps(penalty, Notation(penalty.model, penalty.scope)) if penalty else ()

    @cached_property
    def document(self) -> Document:
        calculus, n, lifted = self.calculus, self.notation, self.lifted
        row, penalty = calculus.row, calculus.penalty
        curvature = row_steps.curvature_step(row, n)
        shares = _resting([lifted.penalty_step(penalty)] if penalty else [], self.slope_steps[-1])
        slopes = (self.slope_steps[-1], *shares)
        (hessian,) = _resting([lifted.hessian_step()], curvature)
        fitting = _resting([*lifted.update_steps(), *lifted.normal_equation_steps()], *slopes)
        sections = {
            "The model": [
                *row_steps.model_steps(row, n),
                lifted.objective_step(),
                lifted.matrix_objective_step(),
            ],
            "One row": [*self.slope_steps, curvature, *shape_steps.kink_steps(row.shape, n)],
            "All rows": [
                *_resting([lifted.partial_step()], self.slope_steps[-1]),
                *shares,
                *_resting([lifted.matrix_gradient_step()], *slopes),
                hessian,
                *shape_steps.convexity_steps(lifted),
            ],
            "Fitting": [
                *fitting,
                *([] if penalty and penalty.is_ridge else self._proximal_steps()),
            ],
        }
        known = facts.loss_facts(row, n) | facts.penalty_facts(calculus, n)
        return Document(
            calculus.model.title,
            " ".join(calculus.model.spec.description.split()),
            tuple(Section(title, tuple(steps)) for title, steps in sections.items()),
            facts=tuple((known | facts.parameter_facts(calculus, n)).items()),
        )

    def penalty_document(self, title: str, description: str) -> Document:
        """Only what the penalty changes."""
        calculus, n, lifted = self.calculus, self.notation, self.lifted
        assert calculus.penalty is not None
        objective = (
            lifted.objective_step(),
            lifted.penalty_step(calculus.penalty),
            lifted.hessian_step(),
            *shape_steps.convexity_steps(lifted),
        )
        update = (*lifted.update_steps(), *self._proximal_steps())
        sections = Section("In the objective", objective), Section("In the update", update)
        known = facts.penalty_facts(calculus, n) | facts.parameter_facts(calculus, n)
        return Document(title, description, sections, facts=tuple(known.items()))


def _resting(steps: Iterable[Step], *earlier: Step) -> list[Step]:
    return [replace(step, rests_on=earlier) for step in steps]
