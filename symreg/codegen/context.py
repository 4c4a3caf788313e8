"""What the templates are filled with: printed kernels, signatures and checks."""

from dataclasses import dataclass
from functools import reduce

import sympy as sp
from sympy import Expr

from symreg.calculus.calculus import Calculus
from symreg.calculus.penalty import PenaltyCalculus, Piece, step, target
from symreg.codegen import layout
from symreg.codegen.docstrings import kernel_summary
from symreg.codegen.impossible import impossible_rows
from symreg.codegen.parameters import Signature
from symreg.codegen.plan import holding_kinks
from symreg.model import functions as fn
from symreg.model.model import Model
from symreg.model.symbols import Variable, theta
from symreg.numerics import program
from symreg.numerics.edges import edge_places, with_zero_logs
from symreg.numerics.kernels import NAMES, Kernels
from symreg.numerics.stabilize import arrays_of, with_plain_logs

Statements = tuple[str, ...]


@dataclass(frozen=True)
class Function:
    name: str
    summary: str
    returns: str
    statements: Statements
    arrays: tuple[str, ...] = ("z: Array", "y: Array")
    takes_parameters: bool = True


@dataclass(frozen=True)
class LossCode(Signature):
    kernels: list[Function]
    hypothesis: Statements


@dataclass(frozen=True)
class PenaltyCode(Signature):
    terms: Statements
    kinks: Statements
    prox: Statements
    prox_method: str  # closed, candidates or numeric


class Writer:
    """Prints a model's functions, and gathers the helpers that they call."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.programs: list[program.Program] = []
        self.taken = [parameter.name for parameter in self.model.spec.parameters] + ["lam", "m"]

    @property
    def helpers(self) -> list[str]:
        sources = {name: code for each in self.programs for name, code in each.helpers.items()}
        return [sources[name].rstrip() for name in sorted(sources)]

    @property
    def needs_scipy(self) -> bool:
        return any(each.needs_scipy for each in self.programs)

    def keep(self, code: program.Program) -> Statements:
        self.programs.append(code)
        return code.statements

    def _print(self, outputs: dict[str, Expr], arrays: dict[Expr, str]) -> Statements:
        return self.keep(program.build(outputs, arrays, taken=[*self.taken, *arrays.values()]))

    def _tuple(self, places: list[Expr], arrays: dict[Expr, str], stem: str) -> Statements:
        if not places:
            return ()
        *body, last = self._print({f"{stem}_{i}": p for i, p in enumerate(places, 1)}, arrays)
        return (*body, f"return ({last.removeprefix('return ')},)" if len(places) == 1 else last)

    def penalty(self, penalty: PenaltyCalculus) -> PenaltyCode:
        signature = Signature.of(self.model.penalty_parameters, penalty.value)
        is_convex = penalty.shape.convexity.always
        method = "numeric" if penalty.pieces is None else "closed" if is_convex else "candidates"
        return PenaltyCode(
            ["lam: float", "m: float", *signature.arguments],
            signature.keywords,
            signature.passed,
            signature.checked,
            terms=self._print(penalty_terms(penalty), {theta: "theta"}),
            kinks=self._tuple(holding_kinks(penalty.shape), {theta: "theta"}, "kink"),
            prox=self._prox(penalty.pieces, method),
            prox_method=method,
        )

    def _prox(self, pieces: list[Piece] | None, method: str) -> Statements:
        arrays = {target: "_target", step: "_step"}
        names = ["_target", "_step", "lam", "m", *(p.name for p in self.model.penalty_parameters)]
        if pieces is None:
            return (layout.call("return _search_prox", names),)
        within = [_clipped(piece) for piece in pieces]
        joints = [piece.high for piece in pieces[:-1]]
        if method == "closed":  # every branch but one stops at an end, and those ends cancel
            return self._print({"prox": sp.Add(*within) - sp.Add(*joints)}, arrays)
        options = {f"joint_{i}": joint for i, joint in enumerate(joints, 1)}
        options |= {f"branch_{i}": value for i, value in enumerate(within, 1)}
        *body, last = self._print(options, arrays)
        listed = (f"    {name}," for name in last.removeprefix("return ").split(", "))
        return (
            *body,
            "_candidates = (",
            *listed,
            ")",
            layout.call("return _best_candidate", ["np.array(_candidates)", *names]),
        )


class ScalarWriter(Writer):
    """For a loss with one score z."""

    def __init__(self, calculus: Calculus, kernels: Kernels) -> None:
        super().__init__(calculus.model)
        self.calculus, self.kernels = calculus, kernels

    def loss(self, separately: tuple[str, ...] = NAMES) -> LossCode:
        row = self.calculus.row
        summaries = {name: kernel_summary(row, name) for name in separately}
        kernels = [
            Function(
                f"_row_{name}", summaries[name], "Array", self.keep(self.kernels.program(name))
            )
            for name in separately
        ]
        fused = self.keep(self.kernels.program())
        kernels.append(
            Function(
                "_row_terms", "All three, sharing their parts.", "tuple[Array, Array, Array]", fused
            )
        )
        signature = Signature.of(self.model.loss_parameters, self.model.row_loss)
        return LossCode(
            **vars(signature),
            kernels=kernels,
            hypothesis=self._print({"h": self.kernels.hypothesis}, {row.symbols.z: "z"}),
        )

    def aids(self) -> list[Function]:
        """What a solver is told of the loss besides its derivatives, where there is something."""
        row, arrays, inverse = self.calculus.row, arrays_of(self.calculus.row), self._inverse_link()
        kinks = self._tuple(holding_kinks(row.shape), arrays, "kink")
        edges = self._tuple(edge_places(row.symbols.z, row.scope), arrays, "edge")
        link = () if inverse is None else self._print({"z": inverse}, {row.symbols.h: "h"})
        impossible, constant = impossible_rows(row), self.model.constant
        labels = {name: text for name, text in arrays.items() if name != row.symbols.z}
        breaks = () if impossible == 0 else self._print({"is_impossible": impossible}, labels)
        left_out = () if constant is None else self.keep(self.kernels.constant_program())
        aids = [
            Function("_constant", "The rest of −log P(y).", "Array", left_out, ("y: Array",)),
            Function("_is_impossible", "1 outside the domain.", "Array", breaks, ("y: Array",)),
            Function("_inverse_link", "The score that predicts h.", "Array", link, ("h: Array",)),
            Function("_kinks", "Where each row's slope may jump.", "tuple[Array, ...]", kinks),
            Function("_edges", "Where each row's domain may end.", "tuple[Array, ...]", edges),
        ]
        return [aid for aid in aids if aid.statements]

    def joint(self) -> list[Function]:
        """The kernel in all the scores, and each link in both directions."""
        scores = ", ".join(["z", *(link.parameter.name for link in self.model.links)])
        summary = f"The loss, its slopes and their upper triangle of curvatures: in {scores}."
        summary = summary if len(summary) < 88 else summary.partition(":")[0] + "."
        kernel = self.keep(self.kernels.joint_program())
        functions = [Function("_joint_terms", summary, "tuple[Array, ...]", kernel)]
        for link in self.model.links:
            name, own = link.parameter.name, Variable("_value")
            value = self._print({"value": link.value}, {link.score: "score"})
            score = self._print(
                {"link": link.inverse.xreplace({link.symbol: own})}, {own: "_value"}
            )
            functions += [
                Function(
                    f"_value_of_{name}", "Undo the link.", "Any", value, ("score: Any",), False
                ),
                Function(
                    f"_score_of_{name}",
                    f"The {link.name} link.",
                    "Any",
                    score,
                    ("_value: Any",),
                    False,
                ),
            ]
        return functions

    def _inverse_link(self) -> Expr | None:
        """If the slope is h - y times a factor, the best constant prediction is the mean label."""
        row = self.calculus.row
        found = [] if row.link_factor is None else row.inverse_links
        return found[0] if len(found) == 1 else None


def penalty_terms(penalty: PenaltyCalculus) -> dict[str, Expr]:
    value = with_zero_logs(penalty.value, 0, penalty.value, theta, penalty.scope)
    terms = {"penalty": value, "slope": penalty.gradient, "curvature": penalty.hessian}
    return {name: with_plain_logs(term) for name, term in terms.items()}


def _clipped(piece: Piece) -> Expr:
    limits = [(fn.Maximum, piece.low), (fn.Minimum, piece.high)]
    return reduce(
        lambda value, limit: value if limit[1] is None else limit[0](value, limit[1]),
        limits,
        piece.solution,
    )
