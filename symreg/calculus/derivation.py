"""A Derivation: a model, the results of its calculus, and the verified steps that reach them."""

from dataclasses import dataclass
from functools import cached_property

from symreg.calculus import row_steps, shape_steps
from symreg.calculus.notation import Notation
from symreg.calculus.objective_steps import ObjectiveSteps
from symreg.calculus.penalty import PenaltyCalculus
from symreg.calculus.row import RowCalculus
from symreg.calculus.scope import Scope
from symreg.calculus.terms import Document, Prose, Section, prose
from symreg.model import functions as fn
from symreg.model.model import Model


@dataclass(frozen=True, eq=False)
class Calculus:
    """Each result is computed when it is first asked for, and then kept."""

    model: Model
    row: RowCalculus
    penalty: PenaltyCalculus | None

    @classmethod
    def of(cls, model: Model) -> "Calculus":
        scope = Scope.of(model)
        penalty = None if model.penalty is None else PenaltyCalculus(model, scope, model.penalty)
        return cls(model, RowCalculus(model, scope), penalty)

    @cached_property
    def notation(self) -> Notation:
        return Notation(self.model, self.row.scope)

    @cached_property
    def lifted(self) -> ObjectiveSteps:
        return ObjectiveSteps(self.row, self.penalty, self.notation)

    @cached_property
    def document(self) -> Document:
        row, penalty, n, lifted = self.row, self.penalty, self.notation, self.lifted
        fitting = [*lifted.update_steps(), *lifted.normal_equation_steps()]
        if penalty and not penalty.is_ridge:
            fitting += shape_steps.proximal_steps(penalty, lifted.letter, n)
        sections = {
            "The model": [*row_steps.model_steps(row, n), *lifted.objective_steps()],
            "One row": [*row_steps.derivative_steps(row, n), *shape_steps.kink_steps(row, n)],
            "All rows": [
                *lifted.gradient_steps(),
                lifted.hessian_step(),
                *shape_steps.convexity_step(row, penalty, lifted.letter, n),
            ],
            "Fitting": fitting,
        }
        return Document(
            self.model.title,
            " ".join(self.model.spec.description.split()),
            tuple(Section(title, tuple(steps)) for title, steps in sections.items()),
            facts=self.facts,
        )

    def penalty_document(self, title: str, description: str) -> Document:
        """Only what the penalty changes."""
        penalty, lifted, n = self.penalty, self.lifted, self.notation
        assert penalty is not None
        sections = {
            "In the objective": (
                next(lifted.objective_steps()),
                lifted.penalty_step(penalty),
                lifted.hessian_step(),
                *shape_steps.convexity_step(self.row, penalty, lifted.letter, n),
            ),
            "In the update": (
                *lifted.update_steps(),
                *shape_steps.proximal_steps(penalty, lifted.letter, n),
            ),
        }
        facts = tuple(fact for fact in self.facts if "enalty" in fact[0] or fact[0] == "Parameters")
        return Document(
            title, description, tuple(Section(*item) for item in sections.items()), facts=facts
        )

    @cached_property
    def facts(self) -> tuple[tuple[str, Prose], ...]:
        row, n = self.row, self.notation
        bound = row.curvature_bound
        facts = {
            "Labels": prose(f"$y$ must be {self.model.labels.wanted}"),
            "Convex loss": shape_steps.describe_convexity(row.convexity, n),
            "Kinks": shape_steps.describe_kinks(row.kinks, fn.z, n),
            "Curvature bound": prose("none found")
            if bound is None
            else prose("$ℓ″ ≤$ {}", n.plain(bound)),
            "Canonical link": self.link_verdict,
        }
        if self.penalty:
            facts["Convex penalty"] = shape_steps.describe_convexity(self.penalty.convexity, n)
            facts["Penalty's kinks"] = shape_steps.describe_kinks(self.penalty.kinks, fn.theta, n)
        if parameters := self.model.spec.parameters:
            each = (f"{{}} $= {p.default:g}$ in ${p.range}$" for p in parameters)
            template = "; ".join(each).replace("inf", "∞").replace("-", "−")
            facts["Parameters"] = prose(template, *(n.plain(fn.symbol(p.name)) for p in parameters))
        return tuple(facts.items())

    @property
    def link_verdict(self) -> Prose:
        factor = self.row.link_factor
        if self.row.is_canonical:
            return prose(
                "yes, $∂ℓ/∂z = h − y$, so the gradient has the form of linear regression's"
            )
        if factor is None:
            return prose("no")
        return prose(
            "no, $∂ℓ/∂z$ is $h − y$ times the extra factor {}", self.notation.plain(factor)
        )
