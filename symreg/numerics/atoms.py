"""Symbols that stand for the parts of a loss that algebra should not look into.

A loss or a derivative is then a polynomial in logarithms, remainders and the chain rule's inner
derivatives. Its coefficients are small, and are kept in factors.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cache
from itertools import permutations, product

import sympy as sp
from sympy import Expr

from symreg.calculus.row import RowCalculus
from symreg.model import functions as fn
from symreg.model.conditions import NONNEGATIVE, NONPOSITIVE, Signs
from symreg.model.symbols import Variable, by_role, symbol_of, symbols_in
from symreg.model.trees import own_absolutes, size
from symreg.numerics.gammas import ORDERS, GammaRest, GammaStep
from symreg.numerics.logarithms import Ratio
from symreg.numerics.primitives import ErfcFraction, Excess, LogRatio, Part, Tail, log1p
from symreg.numerics.products import arranged, factored
from symreg.prover import branches

Pair = tuple[Expr, Expr]  # two arguments of gamma functions, the lesser first


class Atoms:
    def __init__(self, row: RowCalculus) -> None:
        self.row = row
        self.scores = [(row.symbols.z, sp.S.One), *((k.symbol, k.slope) for k in row.model.links)]
        self.inner_symbols: dict[Expr, Expr] = {}  # these stay in the kernels, as named values
        self.stems: dict[Expr, str] = {}  # of their names
        self.meanings: dict[Expr, Expr] = {}  # of the others, in further atoms
        self.ratios: dict[Expr, tuple[Expr, Expr, Expr]] = {}  # of logs: top, bottom, difference
        self._symbols: dict[Hashable, Expr] = {}
        self._rules: dict[Expr, Callable[[int], Expr]] = {}
        self._sources: dict[Expr, frozenset[Expr]] = {}
        self._origins: dict[Expr, Expr] = {}  # of written forms
        self._variants: dict[Expr, list[Expr]] = {}
        self._fixed_pairs: dict[Expr, Expr] = {}  # the lesser argument, by the greater
        self._moving_pairs: list[Pair] = []
        # A factor of 1 that keeps Stirling's lesser terms apart from the leading ones.
        self.minor = self._new(sp.S.One, lambda score: sp.S.Zero)

    def signs(self, value: Expr) -> Signs:
        return branches.plain_facts(self.row.anywhere).signs(value)

    def inputs(self, value: Expr) -> frozenset[Expr]:
        return frozenset().union(*(self._sources.get(s, {s}) for s in symbols_in(value)))

    def has_z(self, value: Expr) -> bool:
        return self.row.symbols.z in self.inputs(value)

    def moves(self, value: Expr) -> bool:
        return not self.inputs(value).isdisjoint(name for name, _ in self.scores)

    def is_whole(self, value: Expr) -> bool:
        model = self.row.model
        whole = {symbol_of(p) for p in model.loss_parameters if p.whole}
        whole |= {model.symbols.y} if model.labels.whole else set()
        terms = (term.as_coeff_Mul() for term in sp.Add.make_args(value))
        return all(c.is_Integer and (name in whole or name == 1) for c, name in terms)

    def _new(self, meaning: Expr, rule: Callable[[int], Expr], stem: str = "") -> Expr:
        if (meaning, bool(stem)) not in self._symbols:
            name = self._symbols[meaning, bool(stem)] = Variable(f"_a{len(self._symbols):03}")
            self._sources[name], self._rules[name] = self.inputs(meaning), cache(rule)
            (self.inner_symbols if stem else self.meanings)[name] = meaning
            self.stems[name] = stem
        return self._symbols[meaning, bool(stem)]

    def inner(self, value: Expr, stem: str) -> Expr:
        """A symbol for the argument of a function."""
        if (value.is_Symbol and value not in self.meanings) or not self.moves(value):
            return value
        return self._new(value, lambda score: self._slope_of(value, score), stem)

    def argument(self, exponent: Expr) -> Expr:
        """The same for an exponent. Its multiples share the symbol."""
        scale, value = exponent.as_content_primitive()
        if value.could_extract_minus_sign():
            scale, value = -scale, -value
        return scale * self.inner(value, "exponent")

    def base(self, value: Expr) -> Expr:
        """The same for the base of a power. It may be zero, so its powers must stay together."""
        if value.is_Symbol or not self.moves(value):
            return value

        def rule(score: int) -> Expr:
            share = factored((slope := self.along(value, score)) / value)
            return slope if self.has_z(share) else share * self.base(value)

        return self._new(value, rule, "base")

    def _slope_of(self, value: Expr, score: int) -> Expr:
        slope = self.along(value, score)
        if not symbols_in(slope):
            return slope
        scale, slope = slope.as_coeff_Mul()
        return scale * self._new(Part(slope), lambda other: self._slope_of(slope, other))

    def rest(self, x: Expr, order: int) -> Expr:
        def rule(score: int) -> Expr:
            share = factored(self.along(x, score) / x)
            return share and share * self.rest(x, order + 1)

        return self._new(GammaRest(x, order), rule)

    def erfc_rest(self, x: Expr) -> Expr:
        """It and its derivatives are in levels of the continued fraction, which do not cancel."""

        def level(n: int) -> Expr:
            def rule(score: int) -> Expr:
                return 2 * level(n) * (level(n) - level(n + 1)) * self.along(x, score)

            return self._new(ErfcFraction(x, n), rule)

        def rule(score: int) -> Expr:
            return -2 * level(1) * level(2) * factored(self.along(x, score) / x)

        return self._new(log1p(level(1) / x), rule)

    def log(self, ratio: Ratio) -> Expr:
        top, bottom = (sp.Mul(*(f ** max(s * n, 0) for f, n in ratio.items())) for s in (1, -1))
        if not symbols_in(top / bottom) or isinstance(top / bottom, sp.exp):
            return sp.log(top / bottom)

        def rule(score: int) -> Expr:
            return sp.Add(*(n * self.along(f, score) / f for f, n in ratio.items()))

        difference = factored(top - bottom)
        if len(ratio) == 1 and size(difference) > size(top * bottom):
            return self._new(sp.log(top / bottom), rule)
        name = self._new(self._log_ratio(top, bottom, difference), rule)
        self.ratios[name] = top, bottom, difference
        return name

    def _log_ratio(self, top: Expr, bottom: Expr, difference: Expr) -> Expr:
        signs = self.signs(difference)
        if signs <= NONNEGATIVE:
            return log1p(difference / bottom)
        return (
            -log1p(-difference / top) if signs <= NONPOSITIVE else LogRatio(top, bottom, difference)
        )

    def along(self, value: Expr, score: int) -> Expr:
        """The derivative in a score."""
        variable, link = self.scores[score]
        terms = [
            value.diff(name) * slope
            for name in by_role(value)
            if variable in self.inputs(name)
            and (slope := link if name == variable else self._rules[name](score)) != 0
        ]
        return self.gathered(sp.Add(*terms))

    def gathered(self, value: Expr) -> Expr:
        return sp.Add(*(monomial * c for monomial, c in self._polynomial(value).items()))

    def _polynomial(self, value: Expr) -> dict[Expr, Expr]:
        terms = defaultdict(list)
        for monomial, coefficient in self._terms(value):
            terms[monomial].append(coefficient)
        found = {monomial: factored(sp.Add(*parts)) for monomial, parts in terms.items()}
        return {monomial: c for monomial, c in found.items() if c != 0}

    def _terms(self, value: Expr) -> list[tuple[Expr, Expr]]:
        """Multiplied out only as far as the atoms need."""
        if value in self.meanings or isinstance(value, sp.log):
            return [(value, sp.S.One)]
        if symbols_in(value).isdisjoint(self.meanings) and not value.has(sp.log):
            return [(sp.S.One, value)]
        if value.is_Add:
            return [term for part in value.args for term in self._terms(part)]
        is_power = value.is_Pow and value.exp.is_Integer and 0 < value.exp < 5
        if not (value.is_Mul or is_power):
            return [(sp.S.One, value)]
        factors = [value.base] * int(value.exp) if is_power else value.args
        choices = (zip(*choice, strict=True) for choice in product(*map(self._terms, factors)))
        return [(sp.Mul(*monomials), sp.Mul(*scales)) for monomials, scales in choices]

    def written(self, value: Expr, is_inside: bool = False) -> Expr:
        """For floats: with no atoms but the inner symbols."""
        if value in self.meanings:
            meaning = self.meanings[value]
            inner = (self.written(x, not isinstance(meaning, Part)) for x in meaning.args)
            form = meaning.func(*inner) if meaning.args else meaning
            is_plain = isinstance(form, Part) and not form.has(sp.Add, fn.Erfc, sp.atan, Tail)
            return form.args[0] if is_plain else form
        fixed = [(low, high) for high, low in self._fixed_pairs.items()]
        terms = self._terms(value := self._paired(value, fixed))
        plain = sp.Add(*(self._term(m, c, is_inside) for m, c in terms if m == 1))
        form = sp.Add(*(self._term(m, c, is_inside) for m, c in terms if m != 1))
        # The plain terms may cancel, and must do so before they meet smaller ones.
        form += Part(plain) if form != 0 and plain.is_Add and not is_inside else plain
        self._origins[form] = value
        return form

    def _term(self, monomial: Expr, coefficient: Expr, is_inside: bool) -> Expr:
        atoms = symbols_in(monomial * coefficient) & self.meanings.keys()
        taken = [
            s for s in symbols_in(coefficient) if self.stems.get(s) in ("exponent", "argument")
        ]
        outer, inner = coefficient.as_independent(*taken, as_Add=False)
        if taken and monomial != 1 and size(form := arranged(inner, is_inside)) > 6:
            form = arranged(outer, is_inside) * Part(form)  # a factor of the chain rule
        else:
            form = arranged(coefficient, is_inside)
        term = own_absolutes((form * monomial).xreplace({s: self.written(s) for s in atoms}))
        for zero in self._zeros(monomial, coefficient):
            term = fn.if_zero(zero, sp.S.Zero, term)
        return term

    def variants(self, form: Expr) -> list[Expr]:
        """Equal forms, in which other parts cancel in algebra."""
        if form not in self._variants and form in self._origins:
            value = self._origins[form]
            paired = dict.fromkeys([value, *(self._paired(value, [p]) for p in self._moving_pairs)])
            found = [*paired, *(peeled for each in paired for peeled in self._peeled(each))]
            found += [self.gathered(each.xreplace({self.minor: sp.S.One})) for each in found[:3]]
            forms = dict.fromkeys(map(self.written, found))
            self._variants[form] = [other for other in forms if other != form]
        return self._variants.get(form, [])

    def _zeros(self, monomial: Expr, coefficient: Expr) -> Iterator[Expr]:
        """Each x for which the term holds x·log x, and which may be zero."""
        bases = {factor.as_base_exp()[0] for factor in sp.Mul.make_args(coefficient)}
        for atom in (factor.as_base_exp()[0] for factor in sp.Mul.make_args(monomial)):
            if isinstance(excess := self.meanings.get(atom), Excess):
                atom = excess.args[1].as_coeff_Mul()[1]
            logarithm = self.meanings.get(atom, atom)
            sides = self.ratios.get(atom, logarithm.args if isinstance(logarithm, sp.log) else ())
            for x in (f for side in sides[:2] for f in sp.Mul.make_args(side)):
                is_exact = not self.moves(x) or self.stems.get(x) == "base"
                if is_exact and bases & {x, -x} and 0 in self.signs(x):
                    yield x

    def _peeled(self, value: Expr) -> Iterator[Expr]:
        """Equal forms, in which logarithms near 0 give their leading terms to the rest."""
        terms = self._polynomial(value)
        logs = [
            n for n in by_role(*terms) if n in self.ratios and any(m / n in terms for m in terms)
        ]
        zeros = {x for term in terms.items() for x in self._zeros(*term)}
        for chosen in [*([name] for name in logs[:4]), *[logs] * (len(logs) > 1)]:
            for side in (1, -1):
                divisors = (self.ratios[name][side > 0] for name in chosen)
                if zeros.isdisjoint(f for each in divisors for f in sp.Mul.make_args(each)):
                    yield self.gathered(value.xreplace({n: self._peel(n, side) for n in chosen}))

    def _peel(self, name: Expr, side: int) -> Expr:
        w = side * self.ratios[name][2] / self.ratios[name][side > 0]
        return side * (w - self._new(Excess(w, side * name), lambda score: sp.nan))

    def pair(self, arguments: Sequence[Expr]) -> None:
        """Note the arguments of gamma functions whose remainders may cancel."""
        for low, high in permutations(sorted(dict.fromkeys(arguments), key=size), 2):
            step = factored(high - low)
            if self.is_whole(low) or not (self.signs(step) <= NONNEGATIVE or step in arguments):
                continue
            if self.inputs(step).isdisjoint(self.inputs(low)) and not self.moves(step):
                self._fixed_pairs.setdefault(high, low)
            elif step in arguments:
                self._moving_pairs.append((low, high))

    def _paired(self, value: Expr, pairs: Sequence[Pair]) -> Expr:
        """With the remainder at the greater of each pair as that at the lesser, and a step."""
        rests = {self.meanings[s]: s for s in symbols_in(value) if s in self.meanings}
        if any(isinstance(r, GammaRest) and r.args[1] >= ORDERS - 1 for r in rests):
            return value
        steps = {
            rests[GammaRest(high, n)]: self.rest(low, n)
            + self._new(GammaStep(low, factored(high - low), n), lambda score: sp.nan)
            for low, high in pairs
            for n in range(ORDERS - 1)
            if GammaRest(high, n) in rests
        }
        return self.gathered(value.xreplace(steps)) if steps else value
