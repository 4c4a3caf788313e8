"""The textbook target for ordered classes."""

from collections.abc import Sequence
from typing import Any

from symreg.codegen.context import Writer
from symreg.codegen.docstrings import docstring, formula_lines
from symreg.codegen.header import header_of
from symreg.codegen.ordered import from_tails, link_terms, tail_terms
from symreg.codegen.parameters import Signature
from symreg.codegen.textbook import Textbook
from symreg.numerics.kernels import NAMES, Kernels
from symreg.steps.ordered.derivation import OrderedExposition
from symreg.steps.terms import Equation

_NOTATION = (
    "The classes are 0 to K − 1, and z = θ₀ + Xθ + offset. The cuts take the intercept's place, so "
    "gradient descent leaves θ₀ at 0. `gradient` and `hessian` hold the cuts, and have θ₀ first. "
    "Sums over rows are weighted by w, and m = Σ w. A class much narrower than 1 loses some digits "
    "here, which the numpy target keeps."
)


class OrderedTextbook(Textbook):
    template = "ordered/textbook.py.jinja"

    def __init__(self, exposition: OrderedExposition, kernels: Kernels) -> None:
        super().__init__(exposition, Writer(exposition.calculus.model))
        self.kernels = kernels

    def loss_context(self) -> dict[str, Any]:
        row, model = self.exposition.row, self.model
        lines = row.definitions[-1], row.slope_equation, row.curvature_equation
        prose = [_NOTATION, *(f"WARNING: {each}" for each in self.kernels.complaints)]
        title = f"Textbook code for {model.title}."
        tails = tail_terms(calculus := self.exposition.calculus, self.kernels, self.writer)
        return {
            "header": header_of(title, model, [[*row.definitions[:-1], row.probability]], prose),
            "summaries": {
                name: docstring(formula_lines(line))
                for name, line in zip(NAMES, lines, strict=True)
            },
            "loss": Signature.of(model.loss_parameters, model.hypothesis),
            "kernels": [
                *([link_terms(calculus, self.writer)] if len(tails) > 1 else []),
                *tails,
                from_tails(["loss", "in_z", "in_z_z", "in_near", "in_far"]),
            ],
            "labels": {"wrong": "", "wanted": ""},  # they are checked against the cuts
        }

    def equations(self) -> dict[str, Sequence[Equation]]:
        lifted = self.exposition.lifted
        *_, in_matrix_form = lifted.gradient_steps()
        return {
            "predict": [self.exposition.row.probability],
            "objective": [lifted.objective_equation, *lifted.single.named_penalty(0)],
            "gradient": [*in_matrix_form.equations, *lifted.single.named_penalty(1)],
            "hessian": [lifted.hessian_step().equations[0], *lifted.single.named_penalty(2)],
        }
