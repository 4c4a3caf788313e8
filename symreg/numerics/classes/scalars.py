"""Parts of a class kernel that are functions of one number. The scalar stabilizer rewrites them."""

from dataclasses import dataclass, field, replace

import sympy as sp
from sympy import Expr

from symreg.calculus.row import RowCalculus
from symreg.calculus.scopes import scope_of
from symreg.model import functions as fn
from symreg.model.classes import K
from symreg.model.model import Model
from symreg.model.symbols import Variable, symbol_of, symbols_in
from symreg.model.trees import nodes, rebuild, rewrite
from symreg.numerics.classes.shares import z
from symreg.numerics.gammas import Opaque
from symreg.numerics.primitives import Part, Tail
from symreg.numerics.probes import probes_for
from symreg.numerics.reference import Reference
from symreg.numerics.stabilize import Stabilizer
from symreg.prover import algebra

PROBES = 240
_ARGUMENT = Variable("_argument")


class Score(Variable):
    """A number on the scale of z, such as one class's score, which may be of any size."""


class Stable(Opaque):
    """Its argument, which is in its final form."""


@dataclass(frozen=True, eq=False)
class Scalars:
    model: Model
    forms: dict[Expr, Expr] = field(default_factory=dict)

    @property
    def parameters(self) -> frozenset[Expr]:
        return frozenset(map(symbol_of, self.model.loss_parameters))

    def stabilized(self, node: Expr) -> Expr:
        """Each largest such part, as `Stable`."""
        if (argument := self._argument(node)) is not None and _needs_care(node, argument):
            return self._stable(node, argument)
        if not (node.is_Add or node.is_Mul):
            is_final = not node.args or isinstance(node, Stable)
            return node if is_final else rebuild(node, tuple(map(self.stabilized, node.args)))
        if node.has(K) and (product := algebra.pull_common(node)) != node:
            return self.stabilized(product)
        groups = sp.sift(node.args, self._argument)
        parts = list(map(self.stabilized, groups.pop(None, ())))
        for argument, some in groups.items():
            whole = node.func(*some)
            is_curved = _needs_care(whole, argument)
            parts += [self._stable(whole, argument)] if is_curved else map(self.stabilized, some)
        return node.func(*parts)

    def _argument(self, node: Expr) -> Expr | None:
        """The one symbol, or difference of scores, through which it varies."""
        varying = symbols_in(node) - self.parameters
        if K in varying or not varying or any(isinstance(n, Opaque) for n in nodes(node)):
            return None
        if len(varying) == 1:
            return next(iter(varying))
        if len(varying) > 2 or not all(map(_is_score, varying)):
            return None
        first, second = sorted(varying, key=str, reverse=True)
        is_difference = second not in symbols_in(_in_terms_of(node, first - second))
        return first - second if is_difference else None

    def _stable(self, node: Expr, argument: Expr) -> Expr:
        function = _in_terms_of(node, argument)
        scale, function = function.xreplace({_ARGUMENT: z}).as_coeff_Mul()
        if function not in self.forms:
            self.forms[function] = self._search(function)
        own = argument if argument.is_Symbol else Part(argument)
        return scale * Stable(self.forms[function].xreplace({z: own}))

    def _search(self, function: Expr) -> Expr:
        spec = replace(self.model.spec, labels="real")
        model = Model(spec, self.model.symbols, z, function, None, (), (), None, None)
        row = RowCalculus(model, scope_of(model))
        stabilizer = Stabilizer(row, Reference(row, probes_for(row, PROBES)))
        form = stabilizer.kernel(function, 0)
        return form.xreplace({name: Part(value) for name, (_, value) in stabilizer.derived.items()})


def _in_terms_of(expression: Expr, argument: Expr) -> Expr:
    """The argument is a symbol, or one symbol less another."""

    def plain(node: Expr) -> Expr:
        return node.definition() if isinstance(node, Part | Tail) else node

    first = next(term for term in sp.Add.make_args(argument) if term.is_Symbol)
    return rewrite(expression.xreplace({first: _ARGUMENT + first - argument}), plain)


def _is_score(name: Expr) -> bool:
    return bool(name == z or isinstance(name, Score))


def _needs_care(node: Expr, argument: Expr) -> bool:
    """Polynomials and their pieces do not, and nor do the logs and powers of a share."""
    if node.has(fn.LogGamma, fn.Polygamma, fn.Gamma, fn.Factorial):  # it has no rules for those
        return False
    calls = [n for n in nodes(node) if n.is_Function or (n.is_Pow and not n.exp.is_Integer)]
    calls = [call for call in calls if not isinstance(call, fn.Branch | fn.Branching | Part)]
    if argument.is_positive:  # a share
        return any(not isinstance(call, sp.log | Tail | sp.Pow) for call in calls)
    return bool(calls) and any(map(_is_score, symbols_in(argument)))
