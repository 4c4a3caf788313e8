"""The loss, the slopes and the curvature, as forms in one view of the classes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import sympy as sp
from sympy import Expr

from symreg.calculus.scopes import scope_of
from symreg.model.classes import is_entrywise
from symreg.numerics.classes import operations as op
from symreg.numerics.classes.printing import Mending, printed
from symreg.numerics.classes.scalars import Scalars
from symreg.numerics.classes.shares import Derivatives, Shares, z
from symreg.numerics.classes.views import Class, TrueView, View, outside_sums
from symreg.numerics.program import Program
from symreg.prover import algebra

_ROLES = ("factor", "left", "right")
_OUTPUTS = {
    "loss": ["losses"],
    "gradient": ["slopes"],
    "hessian": ["hessian"],
    "terms": ["losses", "slopes"],
}


@dataclass(frozen=True, eq=False)
class Programs:
    derived: Derivatives
    view: View
    is_shift_invariant: bool

    def kernel(self, kind: str, mendings: Sequence[Mending] = ()) -> Program:
        """The loss, the gradient or the Hessian; or the `terms`, which are the first two."""
        return printed({name: getattr(self, name) for name in _OUTPUTS[kind]}, self.view, mendings)

    def solver_terms(self, mendings: Sequence[Mending] = ()) -> Program:
        """The losses and the slopes, and then the curvature as a diagonal and some products."""
        outputs = {"losses": self.losses, "slopes": self.slopes, **self.curvature}
        return printed(outputs, self.view, mendings)

    @cached_property
    def losses(self) -> Expr:
        return op.Own(self.view.code(self.view.at(self.derived.loss)))

    @cached_property
    def slopes(self) -> Expr:
        return op.Own(self.view.vector(self.derived.slope))

    @cached_property
    def curvature(self) -> dict[str, Expr]:
        parts = {"diagonal": self.view.vector(self.derived.curvature.diagonal)}
        products = list(self._products())
        for i, product in enumerate(products, 1):
            suffix = f"_{i}" * (len(products) > 1)
            parts |= {role + suffix: value for role, value in zip(_ROLES, product, strict=True)}
        return parts

    def _products(self) -> Iterator[tuple[Expr, Expr, Expr]]:
        """One for each distinct right side, with what is one number a row in its factor."""
        lefts: dict[Expr, list[Expr]] = defaultdict(list)
        for left, right in self.derived.curvature.products:
            common, own = _factors(right)
            lefts[own].append(common * left)
        for right, terms in lefts.items():
            common, left = _factors(sp.Add(*terms))
            if (factor := self.view.at(common)) != 0:
                yield self.view.code(factor), self.view.vector(left), self.view.vector(right)

    def _entry(self, first: Class, second: Class, is_same: bool) -> Expr:
        view, curvature = self.view, self.derived.curvature
        terms = [view.at(curvature.diagonal, first)] if is_same else []
        for left, right in curvature.products:
            across = view.at(right, second)
            across = across if is_same else outside_sums(across, view.second)
            terms.append(view.at(left, first) * across)
        return view.algebra.tidy(sp.Add(*terms))

    @cached_property
    def hessian(self) -> Expr:
        view, other = self.view, self.view.other
        balances = self.is_shift_invariant and view.may_balance
        pairs = self._entry(other, other, False)
        matrix = op.Pairs(view.code(pairs), z)
        if not balances:
            matrix = op.WithDiagonal(matrix, view.code(self._entry(other, other, True)))
        for each in view.singled:
            entry = self._entry(other, each, False)
            if balances and self._holds_true_row(pairs, entry):
                continue
            own = [
                sp.S.Zero if one is each and balances else self._entry(one, each, one is each)
                for one in view.singled
            ]
            row = view.array(view.code(entry), list(map(view.code, own)))
            matrix = op.WithClass(matrix, each.places, view.name(f"with_{each.name}", row))
        return op.Balanced(matrix) if balances else matrix

    def _holds_true_row(self, pairs: Expr, entry: Expr) -> bool:
        at_true = {self.view.second[name]: value for name, value in self.view.natural.items()}
        return bool(at_true and pairs.xreplace(at_true) == entry)


def prediction(formula: Expr, scalars: Scalars, letter: str) -> Program:
    """A vector that does not depend on y. The class with the largest share is singled out."""
    shares = Shares.of(formula, scope_of(scalars.model))
    if shares.exponent is None:
        view = View(shares, scalars)
    else:
        view = TrueView(shares, scalars, letter)
        view.named[view.true] = "top", op.Places(op.Leader(view.exponents()))
    vector = op.Own(view.vector(shares.written(formula)))
    return printed({"values": vector}, view)


def _factors(vector: Expr) -> tuple[Expr, Expr]:
    """What is the same for every class, and the rest."""
    factors = sp.Mul.make_args(algebra.pull_common(vector))
    own, common = (sp.Mul(*some) for some in sp.sift(factors, is_entrywise, binary=True))
    return (-common, -own) if own.could_extract_minus_sign() else (common, own)
