"""The calculus of one row's loss over classes: its derivatives in the scores, for every K."""

from dataclasses import dataclass, replace
from functools import cached_property

import sympy as sp
from sympy import Expr

from symreg.calculus.classes.indices import along, collapsed, factors_with, partial, with_indicators
from symreg.calculus.tidy import length, tidy
from symreg.model import functions as fn
from symreg.model.classes import K
from symreg.model.conditions import POSITIVE, Condition
from symreg.model.indexed import (
    TRUE,
    Holder,
    Total,
    delta,
    entry,
    free_indices,
    indexed,
    indices_of,
    map_totals,
    moved,
    outer_totals,
    relabeled,
    total,
    with_vector,
)
from symreg.model.model import Model
from symreg.model.symbols import symbols_in
from symreg.model.trees import elementary, is_undefined, nodes, rewrite, size, substitute
from symreg.prover import algebra
from symreg.prover.classes import ClassProver
from symreg.prover.fuel import attempt
from symreg.prover.proof import Outcome
from symreg.prover.region import is_branch
from symreg.prover.roots import roots
from symreg.prover.scope import Scope

FAVOUR = 8  # by so much a formula in h may be longer than one in z

h_j, y_j, z_j, delta_jk = entry("h", "j"), entry("y", "j"), entry("z", "j"), delta("j", "k")


@dataclass(frozen=True, eq=False)
class ClassRow:
    """The gradient is its entry j, and the Hessian its entry (j, k)."""

    model: Model
    anywhere: ClassProver  # without the domain

    @property
    def scope(self) -> Scope:
        return self.anywhere.scope

    @property
    def hypothesis(self) -> Expr:
        return self.anywhere.hypothesis

    @cached_property
    def prover(self) -> ClassProver:
        typed = self.model.loss_restrictions
        restrictions = (each.map(lambda value: self.entry(value, "k")) for each in typed)
        open_ones = (r for r in dict.fromkeys(restrictions) if not self.anywhere.proves(r.must))
        return replace(self.anywhere, domain=tuple(open_ones))

    def entry(self, formula: Expr, index: str = "j") -> Expr:
        """A model's formula in index notation. If h is just z, it goes by that name."""
        value = indexed(formula, index)
        return self.anywhere.written_out(value) if self.hypothesis == z_j else value

    @cached_property
    def loss(self) -> Expr:
        return self.entry(self.model.loss)

    @cached_property
    def has_h(self) -> bool:
        return self.anywhere.written_out(self.loss) != self.loss

    def direct(self, expression: Expr, index: str) -> Expr:
        """The derivative in a score, with h written out and nothing simplified."""
        return partial(self.anywhere.written_out(expression), "z", index)

    @cached_property
    def sums_to_one(self) -> bool:
        return self.anywhere.proves_equal(total(entry("h", "k"), "k"), sp.S.One)

    @cached_property
    def is_probability(self) -> bool:
        return self.sums_to_one and self.anywhere.proves(Condition(h_j, POSITIVE))

    @cached_property
    def is_likelihood(self) -> bool:
        """Whether the loss is minus the log of the probability that h gives the true class."""
        surprise = -sp.log(entry("h", TRUE))
        return self.is_probability and self.anywhere.proves_equal(self.loss, surprise)

    @cached_property
    def jacobian(self) -> Expr:
        """∂hₖ/∂zⱼ, in terms of h where that is shorter."""
        return self._shortest(collapsed(self.direct(entry("h", "k"), "j"), self.typed_sums))

    @cached_property
    def typed_sums(self) -> list[Expr]:
        """Those of the model's own formulas, inner ones first."""
        parts = nodes(self.hypothesis, self.loss)
        return list(dict.fromkeys(relabeled(p) for p in parts if isinstance(p, Total)))

    def slope(self, expression: Expr, index: str) -> Expr:
        """The derivative in a score, by the chain rule through h, with its sums worked out."""

        def rate(vector: str, at: str) -> Expr:
            if vector == "h":
                return moved(self.jacobian, {"k": at, "j": index})
            return delta(at, index) * int(vector == "z")

        return self.worked_out(along(expression, rate, index))

    def worked_out(self, expression: Expr, with_label: bool = True) -> Expr:
        value = with_indicators(collapsed(with_indicators(expression), self.typed_sums, with_label))
        if not self.sums_to_one:
            return value

        def known(each: Expr) -> Expr:
            h, y = entry("h", each.index), entry("y", each.index)
            values = {h: sp.S.One, (1 - y) * h: 1 - entry("h", TRUE)}
            return values.get(each.term) or total(map_totals(each.term, known), each.index)

        return map_totals(value, known)

    def tidy(self, expression: Expr) -> Expr:
        """Sums and cases stay as they are."""
        holder = Holder()
        held = holder.held(expression)
        cases = (
            n for n in nodes(held) if is_branch(n) and not isinstance(n, fn.Magnitude | fn.Sign)
        )
        held = held.xreplace({node: holder.name(holder.released(node)) for node in cases})
        return with_indicators(holder.released(rewrite(tidy(held, self.scope), self._as_typed)))

    def _as_typed(self, node: Expr) -> Expr:
        """A rule for `rewrite`: a bracket reads δ - h, or the way round that the loss has it."""
        for factor in (f for f in node.args if f.is_Add) if node.is_Mul else ():
            if -delta_jk in factor.args or -factor in self._brackets - {factor}:
                return sp.Mul(-1, *(-each if each == factor else each for each in node.args))
        return node

    @cached_property
    def _brackets(self) -> set[Expr]:
        return {node for node in nodes(self.loss) if node.is_Add and not free_indices(node)}

    def _shortest(self, *forms: Expr) -> Expr:
        tidied = list(map(self.tidy, forms))
        in_h = self._in_h(tidied[0])
        best = min(tidied, key=length)
        return in_h if in_h is not None and length(in_h) <= length(best) + FAVOUR else best

    def _in_h(self, expression: Expr) -> Expr | None:
        """With no z outside its sums, if the hypothesis can be undone while they are held."""
        holder = Holder()
        hypothesis, held = holder.held(self.hypothesis), holder.held(expression)
        scores = [
            name for name in symbols_in(held) if name == entry("z", indices_of(name)[:1] or "j")
        ]
        if not scores or self.hypothesis == z_j or size(hypothesis) > 100 or size(held) > 200:
            return None
        ranges = {name: self.anywhere.range_of(each) for name, each in holder.meanings.items()}
        for root in roots(hypothesis - h_j, z_j, self.scope.given(ranges))[-1:]:
            inverse = {name: moved(root, {"j": indices_of(name)}) for name in scores}
            candidate = self.tidy(holder.released(substitute(elementary(held), inverse)))
            if self.anywhere.proves_equal(candidate, expression):
                return candidate
        return None

    @cached_property
    def slope_in_h(self) -> Expr:
        """∂ℓ/∂hₖ."""
        return relabeled(self.tidy(self.worked_out(partial(self.loss, "h", "k"))), "jk")

    def gradient_of(self, loss: Expr) -> Expr:
        raw = self.slope(loss, "j")
        if self.jacobian.has(z_j) and self.has_h:  # then h may be of no help
            raw = min(raw, self.slope(self.anywhere.written_out(loss), "j"), key=size)
        own, other = moved(raw, {"j": TRUE}), substitute(raw, {y_j: 0})
        if not raw.has(y_j) or is_undefined(own) or is_undefined(other):
            return self._shortest(raw)
        # Where yⱼ is 1, j is the true class.
        gain = self.tidy(own - moved(other, {"j": TRUE}))
        by_label = (1 - y_j) * self.tidy(other) + y_j * self.tidy(own)
        has_rivals = any(1 - entry("y", s.index) in s.term.args for s in outer_totals(own))
        if has_rivals and not outer_totals(other):
            return by_label  # a margin loss treats the true class apart
        forms = [self._shortest(raw, other + y_j * gain), self.tidy(other) + y_j * gain, by_label]
        if raw.is_polynomial(h_j, y_j) and raw.has(K):  # `tidy` would put it all over K
            grouped = attempt(lambda: algebra.collected(raw, [h_j, y_j]), raw)
            forms.append(rewrite(grouped, self._as_typed))
        return min(forms, key=length)

    def hessian_of(self, gradient: Expr) -> Expr:
        whole = self.slope(gradient, "k")
        diagonal, cross = map(self.tidy, diagonal_and_cross(whole))
        forms = [self._shortest(whole), delta_jk * diagonal + cross]
        own, common = factors_with("j", gradient)
        if free_indices(common):  # the product rule, as it falls
            slopes = (self.tidy(self.slope(factor, "k")) for factor in (own, common))
            forms.append(common * next(slopes) + own * next(slopes))
        return relabeled(min(forms, key=length))

    @cached_property
    def gradient(self) -> Expr:
        return self.gradient_of(self.loss)

    @cached_property
    def hessian(self) -> Expr:
        return self.hessian_of(self.gradient)

    def toward(self, expression: Expr, direction: Expr) -> Expr:
        """The derivative as the scores move in a direction, which is given by its entry j."""

        def rate(vector: str, at: str) -> Expr:
            return moved(direction, {"j": at}) * int(vector == "z")

        return along(self.anywhere.written_out(expression), rate)

    @cached_property
    def canonical(self) -> Outcome:
        """Whether ∂ℓ/∂zⱼ = hⱼ - yⱼ."""
        return self.prover.equal(self.gradient, h_j - y_j)

    def shifted(self, expression: Expr, shift: Expr) -> Expr:
        return with_vector(self.anywhere.written_out(expression), "z", z_j + shift)


def diagonal_and_cross(matrix: Expr) -> tuple[Expr, Expr]:
    """The entry (j, k) as δⱼₖ times the first, which is in j alone, plus the second."""
    cross = substitute(matrix, {delta_jk: 0})
    return moved(matrix, {"k": "j"}) - moved(cross, {"k": "j"}), cross
