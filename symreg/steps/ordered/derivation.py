"""Puts the steps and facts of a model with ordered classes in order."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from symreg.calculus.ordered.calculus import OrderedCalculus
from symreg.prover.proof import Outcome
from symreg.steps import facts
from symreg.steps.document import Document, Section, Step
from symreg.steps.notation import Notation
from symreg.steps.objective_steps import ObjectiveSteps
from symreg.steps.ordered.letters import Letters
from symreg.steps.ordered.objective_steps import OrderedObjectiveSteps
from symreg.steps.ordered.row_steps import OrderedRowSteps, letter_names
from symreg.steps.proximal_steps import proximal_steps
from symreg.steps.shape_steps import not_negative, refutation_step
from symreg.steps.terms import Equation, Prose, conjunction, prose


@dataclass(frozen=True, eq=False)
class OrderedExposition:
    calculus: OrderedCalculus

    @cached_property
    def notation(self) -> Notation:
        plain = Notation(self.calculus.model, self.calculus.binary.row.anywhere)
        return replace(plain, more_names=letter_names(Letters.of(plain)))

    @cached_property
    def row(self) -> OrderedRowSteps:
        return OrderedRowSteps(self.calculus, self.notation, Letters.of(self.notation))

    @cached_property
    def lifted(self) -> OrderedObjectiveSteps:
        single = ObjectiveSteps(self.calculus.binary.row, self.calculus.penalty, self.notation)
        return OrderedObjectiveSteps(single, self.notation, self.row.letters)

    @property
    def objective_equation(self) -> Equation:
        return self.lifted.objective_equation

    def _convexity_steps(self) -> Iterator[Step]:
        n, penalty = self.notation, self.calculus.penalty
        shapes = [self.calculus.density_shape, *([penalty.shape] if penalty else [])]
        if self.row.refutation:
            reason = "Its curvature is negative here, so $J$ may have minima that are only local."
            yield n.claim("The loss is not convex", prose(reason), self.row.refutation)
        if penalty and (found := penalty.shape.convexity.refutation):
            title = "The penalty is not convex"
            yield refutation_step(title, n.penalty_letter, penalty.shape, found, n)
        if not all(shape.convexity.is_proved for shape in shapes):
            return
        lines = [self.row.log_concavity_line()]
        lines += [not_negative(n.penalty_letter, shape, n) for shape in shapes[1:]]
        reason = (
            "The density is log-concave. By Pratt's theorem (1981), the loss is then convex in its "
            "two ends, which are linear in $θ$ and the cuts."
        )
        reason += " The penalty is convex too." * bool(penalty)
        is_narrow = any(shape.convexity.given for shape in shapes)
        reason += " So $J$ is convex" + " at the parameters' defaults" * is_narrow
        reason += ": every local minimum is global."
        premises = tuple(Outcome(shape.convexity.status) for shape in shapes)
        yield n.claim("Convexity", prose(reason), *lines, premises=premises)

    def _convexity(self) -> Prose:
        verdict = self.calculus.density_shape.convexity
        if verdict.is_proved:
            where = " at the parameters' defaults" * bool(verdict.given)
            return prose(f"yes, proved{where}, jointly in $z$ and the cuts")
        if self.row.refutation:
            return "no: refuted ", *conjunction(self.row.refutation.when)
        return ("unknown: neither a proof nor a counterexample was found",)

    @cached_property
    def document(self) -> Document:
        calculus, n, row, lifted = self.calculus, self.notation, self.row, self.lifted
        slopes, curvatures, penalty = row.slope_step(), row.curvature_step(), calculus.penalty
        fitting = [replace(lifted.update_step(), rests_on=(slopes,))]
        if penalty and not penalty.is_ridge:
            fitting += proximal_steps(penalty, Notation(penalty.model, penalty.scope))
        sections = {
            "The model": [*row.model_steps(), lifted.objective_step()],
            "One row": [row.link_step(), slopes, curvatures],
            "All rows": [
                *(replace(step, rests_on=(slopes,)) for step in lifted.gradient_steps()),
                replace(lifted.hessian_step(), rests_on=(curvatures,)),
                *self._convexity_steps(),
            ],
            "Fitting": fitting,
        }
        known = {
            "Labels": prose(f"$y$ must be {calculus.model.labels.wanted}"),
            "Convex loss": self._convexity(),
            **facts.penalty_facts(calculus.binary, n),
            **facts.parameter_facts(calculus.binary, n),
        }
        return Document(
            calculus.model.title,
            " ".join(calculus.model.spec.description.split()),
            tuple(Section(title, tuple(steps)) for title, steps in sections.items()),
            facts=tuple(known.items()),
        )
