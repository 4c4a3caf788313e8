"""The code of each class kernel, in one view of the classes."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import sympy as sp
from sympy import Expr

from symreg.calculus.scopes import scope_of
from symreg.model.classes import is_entrywise
from symreg.numerics.classes import operations as op
from symreg.numerics.classes.scalars import Scalars
from symreg.numerics.classes.shares import Derivatives, Shares, z
from symreg.numerics.classes.views import Class, TrueView, View, outside_sums
from symreg.numerics.program import Program
from symreg.numerics.statements import fitted
from symreg.prover import algebra


@dataclass(frozen=True)
class Mending:
    """The rows that pass the test get their values from another kernel."""

    name: str
    test: Expr
    summary: str
    kernel: Program


@dataclass(frozen=True, eq=False)
class Programs:
    derived: Derivatives
    view: View
    parameters: Sequence[str]
    is_shift_invariant: bool

    def terms(self) -> Program:
        """The losses and the slopes."""
        code, names = self._lines(self._terms())
        return _ending(code, fitted("return ", names.values()))

    def solver_terms(self, mendings: Sequence[Mending] = ()) -> Program:
        """Those, and then the curvature as a diagonal and some products."""
        outputs = self._terms() | {"diagonal": self.view.vector(self.derived.curvature.diagonal)}
        products = list(self._products())
        for i, product in enumerate(products, 1):
            suffix = f"_{i}" * (len(products) > 1)
            outputs |= {role + suffix: value for role, value in zip(_ROLES, product, strict=True)}
        code, names = self._lines(outputs, mendings)
        losses, slopes, diagonal, *parts = (names[output] for output in outputs)
        slopes += ".copy()" * (slopes in ("z", diagonal, *parts))
        listed = [f"({', '.join(parts[i : i + 3])})" for i in range(0, len(parts), 3)]
        items = ", ".join(listed) + "," * (len(listed) == 1)
        first = f"_terms = {losses}, {slopes}, {diagonal}, ({items})"
        if len(first) > 96:
            rows = "".join(f"\n        {each}," for each in listed)
            code = _ending(code, f"_products = ({rows}\n    )")
            first = f"_terms = {losses}, {slopes}, {diagonal}, _products"
        if not mendings:
            return _ending(code, first.replace("_terms =", "return"))
        return self._mended(_ending(code, first), "_terms", "_mend_terms", mendings, names)

    def hessian(self, mendings: Sequence[Mending] = ()) -> Program:
        code, names = self._lines({"hessian": self._hessian()}, mendings)
        if not mendings:
            return _ending(code, f"return {names['hessian']}")
        return self._mended(code, names["hessian"], "_mend_hessian", mendings, names)

    def values(self, outputs: Mapping[str, Expr]) -> Program:
        code, names = self._lines(outputs)
        return _ending(code, fitted("return ", names.values()))

    def _lines(
        self, outputs: Mapping[str, Expr], mendings: Sequence[Mending] = ()
    ) -> tuple[Program, dict[str, str]]:
        tests = {f"is_{each.name.rpartition('if_')[2]}": each.test for each in mendings}
        return op.lines_for({**outputs, **tests}, self.view.named, self.parameters)

    def _mended(
        self,
        code: Program,
        result: str,
        helper: str,
        mendings: Sequence[Mending],
        names: Mapping[str, str],
    ) -> Program:
        arguments, helpers = ["z", "y", *self.parameters], {**code.helpers}
        tests = list(names.values())[-len(mendings) :]
        for each, test in zip(mendings, tests, strict=True):
            typed = (f"{argument}: Any" for argument in arguments)
            helpers |= each.kernel.helpers
            helpers[each.name] = each.kernel.function(each.name, typed, each.summary)
            code = _ending(code, fitted(helper, [result, test, each.name, *arguments]))
        helpers |= {name: _MENDERS[name] for name in (helper, "_on_rows")}
        return replace(_ending(code, f"return {result}"), helpers=helpers)

    def _terms(self) -> dict[str, Expr]:
        loss = self.view.at(self.derived.loss)
        losses = self.view.code(loss)
        return {"losses": losses, "slopes": self.view.vector(self.derived.slope)}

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

    def _hessian(self) -> Expr:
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
        view.name("top", op.Places(op.Leader(view.exponents())), view.true)
    vector = view.vector(shares.written(formula))
    code, names = op.lines_for({"values": vector}, view.named, [p.name for p in scalars.parameters])
    result = names["values"]
    if code.statements and code.statements[-1].startswith(f"{result} = "):
        result = code.statements[-1].partition(" = ")[2]
        code = replace(code, statements=code.statements[:-1])
    return _ending(code, f"return {result}{'.copy()' * (result == 'z')}")


def _factors(vector: Expr) -> tuple[Expr, Expr]:
    """What is the same for every class, and the rest."""
    factors = sp.Mul.make_args(algebra.pull_common(vector))
    own, common = (sp.Mul(*some) for some in sp.sift(factors, is_entrywise, binary=True))
    return (-common, -own) if own.could_extract_minus_sign() else (common, own)


def _ending(code: Program, statement: str) -> Program:
    return replace(code, statements=(*code.statements, statement))


_ROLES = ("factor", "left", "right")
_MENDERS = {
    "_on_rows": """def _on_rows(rows: Any, kernel: Any, *given: Any) -> Any:
    return kernel(*[value[..., rows] if np.ndim(value) else value for value in given])
""",
    "_mend_terms": '''def _mend_terms(terms: Any, is_rare: Any, kernel: Any, *given: Any) -> None:
    """Rare rows get the kernel's losses and slopes, and lose a curvature that overflows."""
    if len(rows := np.flatnonzero(is_rare)):
        losses, slopes, diagonal, products = terms
        losses[rows], slopes[:, rows] = _on_rows(rows, kernel, *given)
        parts = [diagonal, *(part for product in products for part in product if np.ndim(part))]
        lost = rows[~np.isfinite(sum(np.atleast_2d(p[..., rows]).sum(axis=0) for p in parts))]
        for part in parts:
            if not any(part is value for value in given):
                part[..., lost] = 0.0
''',
    "_mend_hessian": """\
def _mend_hessian(pairs: Any, is_rare: Any, kernel: Any, *given: Any) -> None:
    if len(rows := np.flatnonzero(is_rare)):
        pairs[..., rows] = _on_rows(rows, kernel, *given)
""",
}
