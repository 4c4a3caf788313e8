"""Parts of a class kernel that are functions of one number. The scalar stabilizer rewrites them."""

from collections import defaultdict
from dataclasses import dataclass, field, replace

import sympy as sp
from sympy import Expr

from symreg.calculus.row import RowCalculus
from symreg.calculus.scopes import scope_of
from symreg.model import functions as fn
from symreg.model.classes import K
from symreg.model.model import Model
from symreg.model.symbols import symbol_of, symbols_in
from symreg.model.trees import nodes, rebuild
from symreg.numerics.classes.shares import z
from symreg.numerics.gammas import Opaque
from symreg.numerics.primitives import Part
from symreg.numerics.probes import probes_for
from symreg.numerics.reference import Reference
from symreg.numerics.stabilize import Stabilizer

PROBES = 240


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
        if (argument := self._argument(node)) is not None:
            return self._stable(node, argument) if _is_curved(node) else node
        if not node.args or isinstance(node, Opaque | Part):
            return node
        if not (node.is_Add or node.is_Mul):
            return rebuild(node, tuple(map(self.stabilized, node.args)))
        groups: dict[Expr | None, list[Expr]] = defaultdict(list)
        for part in node.args:
            groups[self._argument(part)].append(part)
        parts = [*groups.pop(None, ()), *(node.func(*some) for some in groups.values())]
        return node.func(*map(self.stabilized, parts))

    def _argument(self, node: Expr) -> Expr | None:
        """The one score, or difference of scores, through which it varies."""
        varying = symbols_in(node) - self.parameters
        if K in varying or any(isinstance(part, Opaque | Part) for part in nodes(node)):
            return None
        if len(varying) == 1:
            return next(filter(_is_score, varying), None)
        for part in (n for n in nodes(node) if n.is_Add and n.is_polynomial()):
            argument = -part if part.could_extract_minus_sign() else part
            rest = symbols_in(node.xreplace({argument: sp.pi, -argument: -sp.pi}))
            if varying and rest <= self.parameters and all(map(_is_score, varying)):
                return argument
        return None

    def _stable(self, node: Expr, argument: Expr) -> Expr:
        function = node.xreplace({argument: z, -argument: -z})
        if function not in self.forms:
            self.forms[function] = self._search(function)
        own = argument if argument.is_Symbol else Part(argument)
        return Stable(self.forms[function].xreplace({z: own}))

    def _search(self, function: Expr) -> Expr:
        spec = replace(self.model.spec, labels="real")
        model = Model(spec, self.model.symbols, z, function, None, (), (), None, None)
        row = RowCalculus(model, scope_of(model))
        stabilizer = Stabilizer(row, Reference(row, probes_for(row, PROBES)))
        form = stabilizer.kernel(function, 0)
        return form.xreplace({name: Part(value) for name, (_, value) in stabilizer.derived.items()})


def _is_score(name: Expr) -> bool:
    return bool(name == z or name.name.startswith("_z_"))


def _is_curved(node: Expr) -> bool:
    """Whether floats may fail it: polynomials and their pieces are accurate as they stand."""
    calls = (n for n in nodes(node) if n.is_Function or (n.is_Pow and not n.exp.is_Integer))
    return any(not isinstance(call, fn.Branch | fn.Branching) for call in calls)
