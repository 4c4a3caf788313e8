"""Index notation for formulas over classes: entries such as hⱼ, Kronecker's δ, and sums.

An index is one character. A letter stands for any class, and different digits for different
classes. The label is one-hot, so yⱼ is δ between j and the true class, t.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import cache, lru_cache

import sympy as sp
from sympy import Expr

from symreg.model.classes import ENTRIES, ClassSum, K
from symreg.model.letters import SUBSCRIPTS
from symreg.model.symbols import Column, Variable, constant, symbols_in
from symreg.model.trees import rebuild, substitute

TRUE = "t"
BOUND = "klspuae"  # what sums run over, from the outside in
DIGITS = "123456789"
UNNAMED = "xo"  # two more classes, which differ from each other and from those
INDICES = f"j{TRUE}{BOUND}{DIGITS}{UNNAMED}"
_INDEX_OF = {SUBSCRIPTS[index]: index for index in INDICES}


class Total(sp.Function):
    """The sum of a term over every class. Build one with `total`."""

    is_real = True

    @property
    def term(self) -> Expr:
        return self.args[0]

    @property
    def index(self) -> str:
        return BOUND[int(self.args[1])]

    def _eval_evalf(self, prec: int) -> None:
        return None


def total(term: Expr, index: str) -> Expr:
    return Total(term, BOUND.index(index)) if index in free_indices(term) else K * term


@cache
def entry(vector: str, index: str) -> Expr:
    """Of z, h, y, or v: a direction in which the scores move."""
    return delta(TRUE, index) if vector == "y" else Variable(vector + SUBSCRIPTS[index])


@cache
def delta(first: str, second: str) -> Expr:
    if first == second or {first, second} <= {*DIGITS, *UNNAMED}:
        return sp.S(int(first == second))
    first, second = sorted((first, second), key=lambda index: (index != TRUE, INDICES.index(index)))
    if first == TRUE:
        return Column("y" + SUBSCRIPTS[second])
    return constant("δ" + SUBSCRIPTS[first] + SUBSCRIPTS[second])


def indices_of(symbol: Expr) -> str:
    """None, unless it is an entry or a δ."""
    if symbol.name[-1] not in _INDEX_OF:
        return ""
    return TRUE * (symbol.name[0] == "y") + "".join(_INDEX_OF[c] for c in symbol.name[1:])


@lru_cache(maxsize=20_000)
def free_indices(expression: Expr) -> frozenset[str]:
    if isinstance(expression, Total):
        return free_indices(expression.term) - {expression.index}
    if expression.is_Symbol:
        return frozenset(indices_of(expression))
    return frozenset().union(*map(free_indices, expression.args))


def map_parts(expression: Expr, change: Callable[[Expr], Expr]) -> Expr:
    """Change each symbol and each sum that is not inside a sum."""

    @cache
    def visit(node: Expr) -> Expr:
        if node.is_Symbol or isinstance(node, Total):
            return change(node)
        return rebuild(node, tuple(map(visit, node.args)))

    return visit(expression)


def map_totals(expression: Expr, change: Callable[[Total], Expr]) -> Expr:
    return map_parts(expression, lambda part: part if part.is_Symbol else change(part))


def outer_totals(expression: Expr) -> list[Total]:
    if isinstance(expression, Total):
        return [expression]
    return list(dict.fromkeys(each for part in expression.args for each in outer_totals(part)))


def moved(expression: Expr, indices: Mapping[str, str]) -> Expr:
    """With other free indices, all at once."""

    def change(part: Expr) -> Expr:
        own = {old: indices.get(old, old) for old in free_indices(part)}
        if all(old == new for old, new in own.items()):
            return part
        if isinstance(part, Total):
            index = _unused(own.values()) if part.index in own.values() else part.index
            return total(moved(part.term, {**own, part.index: index}), index)
        new = [own[old] for old in indices_of(part)]
        return delta(*new) if len(new) == 2 else entry(part.name[0], *new)

    return map_parts(expression, change)


def relabeled(expression: Expr, taken: Iterable[str] = "") -> Expr:
    """Each sum gets the first letter that means nothing else there, so equal sums look alike."""
    taken = {*taken, *free_indices(expression)}

    def change(each: Total) -> Expr:
        index = _unused(taken if set(BOUND) - taken else free_indices(each))
        return total(relabeled(moved(each.term, {each.index: index}), taken), index)

    return map_totals(expression, change)


def _unused(taken: Iterable[str]) -> str:
    return min(set(BOUND).difference(taken), key=BOUND.index)


def indexed(formula: Expr, index: str = "j") -> Expr:
    """A model's formula in index notation: its entry for one class, if it has entries."""

    def visit(node: Expr, index: str) -> Expr:
        if isinstance(node, ClassSum):
            return total(visit(node.args[0], BOUND[0]), BOUND[0])
        if node in ENTRIES:
            return entry(node.name, index)
        return rebuild(node, tuple(visit(argument, index) for argument in node.args))

    return relabeled(visit(formula, index))


def with_vector(expression: Expr, vector: str, formula: Expr) -> Expr:
    """With a vector written out, even inside sums, from a formula for its entry j."""
    names = (s for s in symbols_in(expression) if indices_of(s) and s.name[0] == vector)
    return relabeled(
        substitute(expression, {s: moved(formula, {"j": indices_of(s)}) for s in names})
    )


class Holder:
    """Puts a symbol in place of each sum, for code that knows nothing of sums."""

    def __init__(self) -> None:
        self.meanings: dict[Expr, Expr] = {}
        self._names: dict[Expr, Expr] = {}

    def name(self, part: Expr) -> Expr:
        if (part := relabeled(part)) not in self._names:
            self._names[part] = name = Variable(f"_sum{len(self._names)}")
            self.meanings[name] = part
        return self._names[part]

    def held(self, expression: Expr) -> Expr:
        return map_totals(expression, self.name)

    def released(self, expression: Expr) -> Expr:
        return relabeled(substitute(expression, self.meanings))
