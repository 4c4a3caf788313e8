"""Puts a model's steps and facts in order."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from symreg.calculus.calculus import Calculus
from symreg.steps import facts, parameter_steps, row_steps, shape_steps
from symreg.steps.block_steps import BlockSteps
from symreg.steps.density_steps import density_steps
from symreg.steps.document import Document, Section, Step, resting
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
    def blocks(self) -> BlockSteps:
        return BlockSteps(self.calculus.joint, self.lifted)

    @cached_property
    def slope_steps(self) -> tuple[Step, ...]:
        return tuple(row_steps.slope_steps(self.calculus.row, self.notation))

    def _proximal_steps(self) -> Iterable[Step]:
        penalty = self.calculus.penalty
        return proximal_steps(penalty, Notation(penalty.model, penalty.scope)) if penalty else ()

    def _model_steps(self) -> Iterator[Step]:
        row, joint, n = self.calculus.row, self.calculus.joint, self.notation
        yield row_steps.hypothesis_step(row, n)
        yield from parameter_steps.link_steps(joint, n)
        has_density = row.model.density is not None
        yield from density_steps(joint, n) if has_density else row_steps.loss_steps(row, n)
        yield self.lifted.objective_step()
        yield self.lifted.matrix_objective_step()

    @cached_property
    def document(self) -> Document:
        calculus, n, lifted, blocks = self.calculus, self.notation, self.lifted, self.blocks
        row, joint, penalty = calculus.row, calculus.joint, calculus.penalty
        in_z, in_parameters = self.slope_steps[-1], list(parameter_steps.slope_steps(joint, n))
        curvatures = [row_steps.curvature_step(row, n)]
        curvatures += [parameter_steps.curvature_step(joint, n)] if joint.links else []
        shares = resting([lifted.penalty_step(penalty)] if penalty else [], in_z)
        gradients = [
            replace(blocks.gradient_step(block), rests_on=(slope, *shares))
            for block, slope in zip(lifted.expansion.blocks[1:], in_parameters, strict=True)
        ]
        hessian = (blocks if joint.links else lifted).hessian_step()
        sections = {
            "The model": self._model_steps(),
            "One row": [
                *self.slope_steps,
                *in_parameters,
                *curvatures,
                *shape_steps.kink_steps(row.shape, n),
            ],
            "All rows": [
                *resting([lifted.partial_step()], in_z),
                *shares,
                *resting([lifted.matrix_gradient_step()], in_z, *shares),
                *gradients,
                *resting([hessian], *curvatures),
                *shape_steps.convexity_steps(lifted),
                *shape_steps.joint_convexity_steps(calculus, n),
            ],
            "Fitting": [
                *resting(blocks.update_steps(), in_z, *in_parameters, *shares),
                *resting(lifted.normal_equation_steps(), in_z, *shares),
                *([] if penalty and penalty.is_ridge else self._proximal_steps()),
            ],
        }
        known = facts.loss_facts(calculus, n) | facts.penalty_facts(calculus, n)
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
