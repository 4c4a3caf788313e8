"""The textbook target: a short module in which each function stands under its formula."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import jinja2
from sympy import Expr

from symreg.calculus.penalty import PenaltyCalculus, step, target
from symreg.codegen import docstrings, hygiene, layout
from symreg.codegen.context import (
    Function,
    Statements,
    Writer,
    penalty_terms,
)
from symreg.codegen.docstrings import docstring, formula_lines
from symreg.codegen.header import textbook_header, update_rule
from symreg.codegen.hygiene import marked
from symreg.codegen.inline import PACKAGE, standalone
from symreg.codegen.parameters import (
    holes,
    keyword,
    label_checks,
    names_in_descent,
    optional_keyword,
    refuse_modes,
    wanted,
    wrong_values,
)
from symreg.codegen.plan import holding_kinks
from symreg.model import functions as fn
from symreg.model.parameter import Parameter
from symreg.model.symbols import lam, theta
from symreg.numerics import program
from symreg.numerics.kernels import NAMES, Kernels
from symreg.steps.derivation import Exposition
from symreg.steps.notation import Notation
from symreg.steps.proximal_steps import proximal_steps
from symreg.steps.terms import Equation, Name, equation


class Textbook(ABC):
    """What does not depend on the kind of labels."""

    template = "textbook.py.jinja"

    def __init__(self, exposition: Any, writer: Writer) -> None:
        refuse_modes(writer.model, ["vary"], "textbook")
        self.exposition, self.writer = exposition, writer
        self.model, self.penalty = writer.model, exposition.calculus.penalty
        self.parameters = self.model.parameters
        self.names = [p.name for p in self.parameters]

    @abstractmethod
    def loss_context(self) -> dict[str, Any]:
        """The header, the hypothesis, the kernels and the labels."""

    @abstractmethod
    def equations(self) -> dict[str, Sequence[Equation]]:
        """For `predict`, `objective`, `gradient` and `hessian`."""

    def source(self, environment: jinja2.Environment) -> str:
        context = self.loss_context() | self._context()
        text = environment.get_template(self.template).render(
            context, helpers=self.writer.helpers, needs_scipy=self.writer.needs_scipy
        )
        text = hygiene.resolved(text)
        return standalone(text) if PACKAGE in text else text

    def _context(self) -> dict[str, Any]:
        model, penalty = self.model, self.penalty
        has_kinks = bool(penalty and holding_kinks(penalty.shape))
        start = "From θ = 0, update every θⱼ at once. The result's history holds J after each step."
        rule = update_rule(self.exposition.lifted.update_equations, penalty if has_kinks else None)
        formulas = {k: docstring(formula_lines(*lines)) for k, lines in self.equations().items()}
        return {
            "has_classes": model.labels.has_classes,
            "formulas": formulas | {"descent": docstring([start], rule)},
            "terms": self._penalty_terms(penalty, has_kinks) if penalty else None,
            "has_kinks": has_kinks,
            "penalty": self.writer.penalty(penalty) if penalty and has_kinks else None,
            "prox_formula": _prox_formula(penalty) if penalty and has_kinks else "",
            "of_hypothesis": self._of_hypothesis(),
            "columns": [marked(p.name) for p in self.parameters if p.is_by_row],
            "ranges": list(map(self._range, self.parameters)),
            "of_loss": _arguments(model.loss_parameters),
            "of_penalty": _arguments(model.penalty_parameters),
            "of_model": _arguments(self.parameters, has_lam=bool(penalty)),
            "descent": self._descent(),
        }

    def _of_hypothesis(self) -> dict[str, list[str]]:
        """`predict` takes every parameter, but has no need of a column that h does not use."""
        parameters, used = (
            self.model.loss_parameters,
            self.model.parameters_in(self.model.hypothesis),
        )
        idle = [p for p in parameters if p.is_by_row and p not in used]
        arguments = _arguments([p for p in parameters if p not in idle])
        arguments["keywords"] += [optional_keyword(p, marked(p.name)) for p in idle]
        return arguments

    def _descent(self) -> dict[str, list[str]]:
        spelled = dict(zip(self.names, names_in_descent(self.names), strict=True))
        whole = _arguments(self.parameters, spelled, bool(self.penalty))
        return whole | {
            "for_loss": _arguments(self.model.loss_parameters, spelled)["passed"],
            "for_prox": _arguments(self.model.penalty_parameters, spelled)["checked"],
        }

    def _penalty_terms(self, penalty: PenaltyCalculus, has_kinks: bool) -> dict[str, Statements]:
        # Unless it is lam times something finite, the formula may not vanish with lam.
        vanishes = penalty.pieces is not None and not (penalty.value / lam).has(lam)
        terms = {}
        for name, form in penalty_terms(penalty).items():
            argument = "_sides" if has_kinks and name == "slope" else "theta"
            code = self._program(
                name, form if vanishes else fn.if_zero(lam, 0, form), theta, argument
            )
            terms[name] = self._body(code, f"{name} = ")
        return terms

    def _program(
        self, name: str, form: Expr, variable: Expr, argument: str = ""
    ) -> program.Program:
        arrays = {variable: argument or variable.name}
        return program.build({name: form}, arrays, taken=[*self.writer.taken, name])

    def _body(self, code: program.Program, result: str = "return ") -> Statements:
        self.writer.programs.append(code)
        lines = []
        for statement, note in docstrings.commented(code):
            line = re.sub("^return ", result, hygiene.with_marks(statement, self.names))
            if note and len(f"    {line}  # {note}") <= layout.WIDTH:
                lines.append(f"{line}  # {note}")
            else:
                lines += [f"# {note}", line] if note else [line]
        return tuple(lines)

    def _range(self, parameter: Parameter) -> dict[str, Any]:
        limits = parameter.range
        formulas = [f for f in (self.model.row_loss, self.model.penalty) if f is not None]
        excluded = holes(parameter, *formulas)
        ends = (
            (">" + "=" * limits.includes_low, limits.low),
            ("<" + "=" * limits.includes_high, limits.high),
        )
        tests = [f"value {relation} {end!r}" for relation, end in ends if math.isfinite(end)]
        tests += [f"value != {hole!r}" for hole in excluded]
        tests += ["value % 1 == 0"] * parameter.whole
        wrong = wrong_values(parameter.values, excluded)
        return {
            "name": parameter.name,
            "is_column": parameter.is_by_row,
            "test": wrong and f"~({wrong})" if parameter.is_by_row else " and ".join(tests),
            "wanted": wanted(parameter, excluded),
        }


class ScalarTextbook(Textbook):
    def __init__(self, exposition: Exposition, kernels: Kernels) -> None:
        super().__init__(exposition, Writer(exposition.calculus.model))
        self.row, self.kernels = exposition.calculus.row, kernels

    def loss_context(self) -> dict[str, Any]:
        hypothesis = self._program("h", self.kernels.hypothesis, self.row.symbols.z)
        return {
            "header": textbook_header(self.exposition, self.kernels),
            "hypothesis": self._body(hypothesis),
            "kernels": list(map(self._kernel, NAMES)),
            "labels": label_checks(self.model.labels),
        }

    def equations(self) -> dict[str, Sequence[Equation]]:
        lifted, n = self.exposition.lifted, self.exposition.notation
        return {
            "predict": [equation(Name("h"), n.plain(self.model.hypothesis))],
            "objective": [lifted.matrix_objective_step().equations[-1], *lifted.named_penalty(0)],
            "gradient": [lifted.matrix_gradient_step().equations[-1], *lifted.named_penalty(1)],
            "hessian": lifted.hessian_step().equations,
        }

    def _kernel(self, name: str) -> Function:
        row, kernels = self.row, self.kernels
        summary = docstring(
            docstrings.kernel_formula(row, name) + docstrings.kernel_reason(row, kernels, name)
        )
        return Function(f"row_{name}", summary, "Array", self._body(kernels.program(name)))


def _prox_formula(penalty: PenaltyCalculus) -> str:
    n = Notation(penalty.model, penalty.scope)
    *_, solved = proximal_steps(penalty, n)
    letters = f"Here {n.names[target]} is the target, and {n.names[step]} is the step size."
    return docstring([*formula_lines(solved.equations[0]), letters])


def _arguments(
    parameters: Sequence[Parameter], spelled: dict[str, str] | None = None, has_lam: bool = False
) -> dict[str, list[str]]:
    """How a function takes the parameters, checks them and passes them on."""
    local = {p: marked(spelled[p.name] if spelled else p.name) for p in parameters}
    return {
        "keywords": ["lam: float"] * has_lam + [keyword(p, name) for p, name in local.items()],
        "passed": ["lam=lam"] * has_lam + [f"{p.name}={name}" for p, name in local.items()],
        "checked": [f"_checked_{p.name}({name})" for p, name in local.items()],
        "checks": [
            layout.call(f"{name} = _checked_{p.name}", [name, *["z"] * p.is_by_row])
            for p, name in local.items()
        ],
    }
