"""Makes a form accurate part by part. Cheap remedies come first, and a tailored search last."""

from collections.abc import Iterator

import numpy as np
import sympy as sp
from numpy.typing import NDArray
from sympy import Expr

from symreg.model import functions as fn
from symreg.model.symbols import symbols_in
from symreg.model.trees import elementary, nodes, rebuild, size, substitute
from symreg.numerics.atoms import Atoms
from symreg.numerics.primitives import Excess, LogRatio, Part, Tail
from symreg.numerics.probes import Probe
from symreg.numerics.products import exponents_in, scaled
from symreg.numerics.reference import Array
from symreg.numerics.stabilize import FUEL, SAFE, Bench, Indices, Plan, Search, badness
from symreg.numerics.truth import Truth

FAR = 100  # an exponent up to this leaves room for several factors of its exponential
ENOUGH = 0.6  # of the tolerance: not worth a search
# In nodes of the forms that are run, at about 0.3 ms each: for one kernel, and for all.
LEAST_WORK, MOST_WORK, ALL_WORK = 1_500, 6_000, 14_000
VARIANTS = 3  # that are repaired, of those that measure best


class Repairer(Bench):
    reference: Truth

    def __init__(self, atoms: Atoms, truth: Truth, derived: dict[Expr, tuple[str, Expr]]) -> None:
        super().__init__(atoms.row, truth)
        self.atoms = atoms
        self.derived |= derived
        self._deadline = 0
        self._repaired: dict[tuple[Expr, bytes, bool], Expr] = {}

    @property
    def is_spent(self) -> bool:
        return self.work > self._deadline

    def kernel(self, form: Expr, where: Indices) -> Expr:
        self._deadline = self.work + max(LEAST_WORK, min(MOST_WORK, ALL_WORK - self.work))
        self.fuel = max(self.fuel, FUEL // 5)  # one hopeless search must not starve the others
        result = self._stable(form, where, False)
        if not self.is_spent and self.errors(result, form, where).max(initial=0) > ENOUGH:
            result = self._stable(form, where, True)
        self.computed.update(nodes(result))
        return result

    def _stable(self, target: Expr, where: Indices, may_search: bool) -> Expr:
        key = target, where.tobytes(), may_search
        if key not in self._repaired:
            self._repaired[key] = self._repair(target, where, may_search)
        return self._repaired[key]

    def _repair(self, target: Expr, where: Indices, may_search: bool) -> Expr:
        if isinstance(target, Part | fn.Branch):
            return self._by_parts(target, target, where, may_search)
        pool: dict[Expr, Array] = {}
        for form in self._candidates(target, where, may_search):
            pool[form] = self.errors(form, target, where)
            if pool[form].max(initial=0) <= SAFE:
                return form
            if len(pool) > 1 and self.is_spent:
                break
        best = min(pool, key=lambda form: badness(pool[form]))
        if (
            pool[best].max() <= ENOUGH
            or self.is_spent
            or not (may_search or self.atoms.variants(target))
        ):
            return best
        joined = _Search(self, target, where, pool).run(best, may_search)
        # Many more regimes are worth their cost only if they mend much.
        before, after = badness(pool[best]), badness(self.errors(joined, target, where))
        is_worth = any(2 * new <= old != 0 for old, new in zip(before, after, strict=True))
        return joined if is_worth else best

    def _candidates(self, target: Expr, where: Indices, may_search: bool) -> Iterator[Expr]:
        yield target
        yield self._guarded(target, target, where)
        if self.is_spent:
            return
        forms = [target, *self.atoms.variants(target)]
        yield from forms
        near = where[self._is_near(target, where)]
        forms.sort(key=lambda form: (self.errors(form, target, near) > SAFE).sum())
        yield from (self._guarded(form, target, where) for form in forms)
        for form in forms[:VARIANTS]:
            yield (mended := self._by_parts(form, target, where, False))
            yield self._guarded(mended, target, where)
        if may_search:
            yield (mended := self._by_parts(forms[0], target, where, True))
            yield self._guarded(mended, target, where)

    def _is_near(self, form: Expr, where: Indices) -> NDArray[np.bool_]:
        sizes = [np.abs(self.evaluate(name, where)) for name in exponents_in(form)]
        return np.asarray(np.max([np.zeros(len(where)), *sizes], axis=0) <= FAR)

    def _by_parts(self, form: Expr, target: Expr, where: Indices, may_search: bool) -> Expr:
        """With each part repaired that is wrong where the whole is."""
        failing = where[self.errors(form, target, where) > SAFE]
        if isinstance(form, fn.Branch) and len(failing):
            gap, inclusive, *sides = form.args
            holds = self.holds(gap, inclusive, where)
            rows = zip(sides, (where[holds], where[~holds]), strict=True)
            return fn.Branch(gap, inclusive, *(self._stable(*each, may_search) for each in rows))

        def mended(part: Expr) -> Expr:
            if not part.args or self.errors(part, part, failing).max(initial=0) <= SAFE:
                return part
            # A mere factor is searched with its product, since their extremes may cancel.
            is_own = not form.is_Mul or any(map(_stands_alone, nodes(part)))
            return self._stable(part, where, may_search and is_own)

        return rebuild(form, tuple(map(mended, form.args)))

    def _guarded(self, form: Expr, target: Expr, where: Indices, depth: int = 3) -> Expr:
        """With a form of its own beyond each end of an exponent's range, if it fails there."""
        errors = self.errors(form, target, where)
        if not depth or errors.max(initial=0) <= SAFE:
            return form
        ends = {
            (name, side): self.holds(side * name - FAR, 0, where)
            for name in exponents_in(form)
            for side in (1, -1)
        }
        for name, side in sorted(ends, key=lambda end: -(errors[ends[end]] > 1e3).sum()):
            far = ends[name, side]
            if errors[far].max(initial=0) <= 1:
                continue
            other = self._guarded(scaled(form, name, side), target, where[far], depth - 1)
            if badness(self.errors(other, target, where[far])) < badness(errors[far]):
                if self.errors(other, target, where).max() <= SAFE:
                    return other
                return fn.Branch(
                    side * name - FAR, 0, other, self._guarded(form, target, where[~far], depth)
                )
        return form


def _stands_alone(node: Expr) -> bool:
    if isinstance(node, Part):
        return not isinstance(node.args[0], sp.exp)
    return isinstance(node, LogRatio | Excess | Tail | sp.log)


class _Search(Search):
    """The variable that a form is tailored in may be any inner symbol, score or parameter."""

    owner: Repairer

    def __init__(
        self, owner: Repairer, target: Expr, where: Indices, pool: dict[Expr, Array]
    ) -> None:
        inner = [s for s in reversed(owner.atoms.inner_symbols) if s in symbols_in(target)]
        moving = [s for s, _ in owner.atoms.scores if s in symbols_in(target)]
        self.variables = [*inner, *moving] or [owner.z]
        super().__init__(owner, elementary(target), self.variables[0], target, where)
        self.forms.update(pool)

    def point(self, index: int) -> Probe:
        owner, row = self.owner, self.where[index : index + 1]
        inner = {s: float(owner.reference.values(s, row)[0]) for s in owner.atoms.inner_symbols}
        usable = {name: value for name, value in inner.items() if np.isfinite(value)}
        return {**owner.reference.probes.points[row[0]], **usable}

    def plans(self, index: int) -> list[Plan]:
        owner, point, expression = self.owner, self.point(index), self.expression
        plans = [(expression, self.variable, point)]
        for name in reversed(owner.atoms.inner_symbols):
            if expression.has(name) and owner.atoms.stems[name] != "residual":
                definition = elementary(owner.reference.definitions[name])
                expression = substitute(expression, {name: definition})
        names = [*owner.atoms.inner_symbols, *(name for name, _ in owner.atoms.scores)]
        plans += [(expression, name, point) for name in names if expression.has(name)]
        if expression.has(owner.y) and point[owner.y] in (0, 1):
            special = substitute(expression, {owner.y: int(point[owner.y])})
            plans += [(special, name, point) for name in names if special.has(name)][:1]
        usable = {plan[:2]: plan for plan in plans if symbols_in(plan[0]) <= point.keys()}
        return list(usable.values())

    def features(self, forms: list[Expr]) -> list[Expr]:
        found = [n.args[0] for n in nodes(*forms) if isinstance(n, Excess | Tail)]
        extra = sorted({x.as_coeff_Mul()[1] for x in found}, key=lambda x: (size(x), x.sort_key()))
        return list(dict.fromkeys([*super().features(forms), *self.variables, *extra[:4]]))
