"""Puts the steps and facts of a model over classes in order."""

from dataclasses import dataclass
from functools import cached_property

from symreg.calculus.classes.calculus import ClassCalculus
from symreg.steps import facts
from symreg.steps.classes import row_steps, shape_steps
from symreg.steps.classes.facts import loss_facts
from symreg.steps.classes.notation import ClassNotation, CoefficientNotation
from symreg.steps.classes.objective_steps import ClassObjectiveSteps
from symreg.steps.document import Document, Section, Step, resting
from symreg.steps.proximal_steps import proximal_steps
from symreg.steps.terms import Equation, Name, Partial, equation


@dataclass(frozen=True, eq=False)
class ClassExposition:
    calculus: ClassCalculus

    @cached_property
    def notation(self) -> ClassNotation:
        row = self.calculus.row
        return ClassNotation(row.model, row.scope, prover=row.prover)

    @cached_property
    def lifted(self) -> ClassObjectiveSteps:
        return ClassObjectiveSteps(self.calculus.row, self.calculus.penalty, self.notation)

    @property
    def definitions(self) -> list[Equation]:
        """Everything that the objective's own equation may refer to by name."""
        row, n = self.calculus.row, self.notation
        named = {"hⱼ": row.hypothesis, "ℓ": row.loss, f"{n.penalty_letter}(θ)": row.model.penalty}
        return [
            equation(Name(k), n.plain(value)) for k, value in named.items() if value is not None
        ]

    @property
    def slope_equation(self) -> Equation:
        row = self.calculus.row
        slope = Partial("ℓ", "zⱼ", row.direct(row.loss, "j"))
        return equation(slope, self.notation.plain(row.gradient))

    @cached_property
    def slope_steps(self) -> tuple[Step, ...]:
        return tuple(row_steps.slope_steps(self.calculus.row, self.notation))

    @cached_property
    def document(self) -> Document:
        calculus, n, lifted = self.calculus, self.notation, self.lifted
        row, penalty, slope = calculus.row, calculus.penalty, self.slope_steps[-1]
        (curvature,) = resting([row_steps.curvature_step(row, n, calculus.is_smooth)], slope)
        shares = resting([lifted.penalty_step(penalty)] if penalty else [], slope)
        proximal: list[Step] = []
        if penalty and not penalty.is_ridge:
            proximal += proximal_steps(penalty, CoefficientNotation(penalty.model, penalty.scope))
        sections = {
            "The model": [*row_steps.model_steps(row, n), lifted.objective_step()],
            "One row": [*self.slope_steps, curvature, *shape_steps.shift_steps(calculus, n)],
            "All rows": [
                *resting([lifted.partial_step()], slope),
                *shares,
                *resting([lifted.matrix_gradient_step()], slope, *shares),
                *resting([lifted.hessian_step(calculus.is_smooth)], curvature),
                *shape_steps.convexity_steps(calculus, n),
            ],
            "Fitting": [*resting(lifted.update_steps(), slope, *shares), *proximal],
        }
        known = loss_facts(calculus, n) | facts.penalty_facts(calculus, n)
        return Document(
            calculus.model.title,
            " ".join(calculus.model.spec.description.split()),
            tuple(Section(title, tuple(steps)) for title, steps in sections.items()),
            facts=tuple((known | facts.parameter_facts(calculus, n)).items()),
        )
