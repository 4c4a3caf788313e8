"""What the templates for ordered classes are filled with."""

from collections.abc import Iterable, Sequence
from typing import Any

from sympy import Expr

from symreg.calculus.derivatives import derivative
from symreg.calculus.ordered import terms
from symreg.calculus.ordered.calculus import OrderedCalculus
from symreg.codegen import interface, layout
from symreg.codegen.context import Function, Writer
from symreg.codegen.header import Header, fact_lines, header_of, measured
from symreg.codegen.parameters import Signature
from symreg.codegen.plan import is_coercive
from symreg.errors import InputError
from symreg.model import functions as fn
from symreg.numerics import program
from symreg.numerics.kernels import Kernels
from symreg.numerics.stabilize import with_plain_logs
from symreg.steps.ordered.derivation import OrderedExposition
from symreg.steps.terms import Equation, Name, equation

_THREE = "tuple[Array, Array, Array]"


def context(exposition: OrderedExposition, kernels: Kernels, target: str) -> dict[str, Any]:
    if target != "numpy":
        raise InputError(
            f"the {target} target cannot fit the cuts of ordered classes. Use the numpy target."
        )
    calculus, writer = exposition.calculus, Writer(exposition.calculus.model)
    model, convexity = calculus.model, calculus.density_shape.convexity
    facts = {
        "domain": layout.string("every z"),
        "likelihood": '"exact"',
        "probability": True,
        "quadratic": False,
        "smooth": calculus.is_smooth,
        "steep": False,
    }
    shared = interface.context(
        writer,
        calculus.penalty,
        interface.Convexity(convexity.always, convexity.is_proved),
        exposition.lifted.update_equations,
        facts,
        ["OrderedDescentResult", "OrderedResult", "row_derivatives"],
    )
    # No loss of a class is negative, so such a penalty holds the coefficients beside any.
    if calculus.penalty and not convexity.always and is_coercive(calculus.penalty):
        shared["penalty_facts"].append("is_coercive=True")
    has_kinks = shared["penalty"] and shared["penalty"].kinks
    model_facts = {"has_convex_loss": convexity.always, "kinked": has_kinks and "WorkingSet"}
    return shared | {
        "family": "ordered",
        "header": _header(exposition, kernels),
        "objective": fact_lines([*_definitions(exposition), exposition.objective_equation]),
        "loss": Signature.of(model.loss_parameters, model.hypothesis),
        "kernels": [
            link_terms(calculus, writer),
            *tail_terms(calculus, kernels, writer),
            _from_link(),
            from_tails(terms.tail_terms()),
        ],
        "model_facts": interface.settings(model_facts),
        "helpers": writer.helpers,
    }


def link_terms(calculus: OrderedCalculus, writer: Writer) -> Function:
    row, g, z = calculus.binary.row, calculus.model.hypothesis, calculus.model.symbols.z
    slope = row.tidy(derivative(g, z))  # in z, since a form in g fails where that rounds to 1
    forms = map(with_plain_logs, (g, slope, row.tidy(derivative(slope, z))))
    named = dict(zip(("value", "slope", "curvature"), forms, strict=True))
    arrays = {z: "z"} | {column: column.name for column in row.symbols.columns[1:]}
    code = writer.keep(program.build(named, arrays, taken=[*writer.taken, "z"]))
    summary = "g and its two derivatives. They are quick, but may lose digits in the tails."
    return Function("_link_terms", summary, _THREE, code, ("z: Array",))


def tail_terms(calculus: OrderedCalculus, kernels: Kernels, writer: Writer) -> list[Function]:
    """If g may reach 0 or 1, a second function serves the rows where it has."""
    summary = "−log g if y is 1, or −log(1 − g) if y is 0; and two derivatives, in stable forms."
    code = writer.keep(kernels.program())
    if not calculus.binary.row.shape.is_restricted:
        return [Function("_tail_terms", summary, _THREE, code)]
    passed = "".join(f", {each.name}" for each in calculus.model.loss_parameters)
    flat = (
        f"_loss, _slope, _curvature = _open_tail_terms(z, y{passed})",
        f"_value = _link_terms(z{passed})[0]",
        "_is_flat = ~np.isfinite(_loss) & ((_value == 0) | (_value == 1))",
        "_loss = np.where(_is_flat, np.where(_value == y, 0, np.inf), _loss)",
        "return _loss, np.where(_is_flat, 0, _slope), np.where(_is_flat, 0, _curvature)",
    )
    return [
        Function("_open_tail_terms", summary, _THREE, code),
        Function("_tail_terms", "The same, and also where g has reached 0 or 1.", _THREE, flat),
    ]


def _from_link() -> Function:
    summary = "The loss of a class and its derivatives in both ends, from g at each."
    return _of_class("_from_link", summary, terms.direct_terms(), (*terms.LOWER, *terms.UPPER))


def from_tails(names: Iterable[str]) -> Function:
    odds, derived = terms.ODDS, terms.tail_terms()
    # With no odds, the far end may have overflowed.
    forms = {k: fn.Branch(odds, 0, derived[k], derived[k].subs(odds, 0)) for k in names}
    summary = "The loss of a class and its derivatives, from the tail at each end and their gap."
    return _of_class("_from_tails", summary, forms, (*terms.NEAR, *terms.FAR[1:], *terms.GAP))


def _of_class(name: str, summary: str, forms: dict[str, Expr], inputs: Sequence[Expr]) -> Function:
    arrays = {each: each.name for each in inputs}
    forms = {key: with_plain_logs(form) for key, form in forms.items()}
    odds = {terms.ODDS: ("odds", with_plain_logs(terms.odds_of_gap()))}
    *body, last = program.build(forms, arrays, odds, arrays.values(), is_filled=False).statements
    if len(last) > layout.WIDTH - 4:
        last = layout.packed("return (", last.removeprefix("return ").split(", "), ")", 4)
    arguments = tuple(f"{each}: Array" for each in arrays.values())
    return Function(name, summary, "tuple[Array, ...]", (*body, last), arguments, False)


def _definitions(exposition: OrderedExposition) -> list[Equation]:
    n, penalty = exposition.notation, exposition.calculus.model.penalty
    named = [] if penalty is None else [equation(Name(f"{n.penalty_letter}(θ)"), n.plain(penalty))]
    return [*exposition.row.definitions, *named]


def _header(exposition: OrderedExposition, kernels: Kernels) -> Header:
    model, lifted = exposition.calculus.model, exposition.lifted
    blocks = _definitions(exposition), [lifted.objective_equation, *lifted.gradient_equations]
    prose = (
        "The classes are 0 to K − 1, and P(y ≤ k) = g(cuts[k] − z). The cuts take the place of the "
        "intercept, so theta[0] is 0 in a result. A function that takes a result uses its cuts, "
        "and `gradient` and `hessian` hold them fixed."
    )
    accuracy = measured(kernels, "|z ∂f/∂z|, for f = −log g and −log(1 − g)")
    return header_of(f"Solver for {model.title}.", model, blocks, [prose, *accuracy])
