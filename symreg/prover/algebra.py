"""Exact algebra on sums of products, treating exponentials, logarithms and roots as unknowns."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from fractions import Fraction
from functools import lru_cache
from math import lcm, prod

import sympy as sp
from sympy import Expr, S

from symreg.model.symbols import symbols_in, varies
from symreg.model.trees import own_absolutes, size
from symreg.prover.fuel import Fuel, OutOfReach, attempt

# Limits on what one call may do. SymPy's factoring works on a dense array of coefficients.
MAX_PRODUCTS = 1_500
MAX_TERMS = 400
MAX_SIZE = 6_000
MAX_DENSE_SIZE = 3_000
MAX_COEFFICIENT = 10**12
MANY_UNKNOWNS = 5

# (base, unit) stands for base**unit: x is (x, 1), x**p is (x, p), and exp(a*z) is (e, a*z).
Atom = tuple[Expr, Expr]
Monomial = frozenset[tuple[Atom, Fraction]]
Polynomial = dict[Monomial, Fraction]


@lru_cache(maxsize=20_000)
def split(term: Expr) -> tuple[Fraction, Monomial]:
    """Write a product as its rational coefficient and a power of each atom."""
    coefficient = Fraction(1)
    powers: list[tuple[Atom, Fraction]] = []
    for factor in sp.Mul.make_args(term):
        if factor.is_Rational:
            coefficient *= _fraction(factor)
            continue
        base, exponent = factor.as_base_exp()
        if not exponent.is_Rational:
            for monomial, scale in _multiply_out([split(exponent)], powers_too=False).items():
                powers.append(((base, join(1, monomial)), scale))
            continue
        if base.is_Add and exponent.is_Integer:
            content, base = base.primitive()
            coefficient *= _fraction(content) ** int(exponent)
        powers.append(((base, S.One), _fraction(exponent)))
    return coefficient, times(powers)


def join(coefficient: Fraction | int, monomial: Iterable[tuple[Atom, Fraction]]) -> Expr:
    """The inverse of `split`, with one power for each base."""
    return _joined(coefficient, frozenset(monomial))


@lru_cache(maxsize=20_000)
def _joined(coefficient: Fraction | int, monomial: Monomial) -> Expr:
    exponents: dict[Expr, list[Expr]] = defaultdict(list)
    for (base, unit), power in monomial:
        exponents[base].append(unit * sp.Rational(power))
    factors = [base ** pull_common(sp.Add(*parts)) for base, parts in exponents.items()]
    return own_absolutes(sp.Mul(sp.Rational(coefficient), *factors))


def times(*monomials: Iterable[tuple[Atom, Fraction]]) -> Monomial:
    powers: dict[Atom, Fraction] = {}
    for monomial in monomials:
        for atom, power in monomial:
            powers[atom] = powers[atom] + power if atom in powers else power
    return frozenset(item for item in powers.items() if item[1])


def inverse(monomial: Iterable[tuple[Atom, Fraction]]) -> Monomial:
    return frozenset((atom, -power) for atom, power in monomial)


@lru_cache(maxsize=20_000)
def combine(expression: Expr) -> Expr:
    """Put over one denominator and multiply out each numerator, so that equal terms cancel."""
    if expression.is_Mul:
        return sp.Mul(*map(combine, expression.args))
    if expression.is_Pow and expression.exp.is_Integer:
        return combine(expression.base) ** expression.exp
    if not expression.is_Add:
        return expression
    if size(expression) > MAX_SIZE:
        raise OutOfReach
    common, terms = _common([split(combine(term)) for term in expression.args])
    total = _sum(_multiply_out(terms))
    more, terms = _common([split(term) for term in sp.Add.make_args(total)])
    return join(1, times(common, more)) * sp.Add(*(join(*term) for term in terms))


@lru_cache(maxsize=20_000)
def negated(expression: Expr) -> Expr:
    return -expression


def cancels(expression: Expr) -> bool:
    return attempt(lambda: bool(combine(expression) == 0), False)


def merge_powers(node: Expr) -> Expr:
    """A rule for `rewrite`: x**p/x becomes x**(p - 1), which may have a value at zero."""
    return attempt(lambda: join(*split(node)), node) if node.is_Mul else node


def pull_common(expression: Expr) -> Expr:
    """Pull out of a sum the factors that all its terms have, without expanding anything."""
    if not expression.is_Add:
        return expression
    terms = [split(term) for term in expression.args]
    shared = frozenset.intersection(*(monomial for _, monomial in terms))
    if not shared:
        return expression
    return join(1, shared) * sp.Add(*(join(c, monomial - shared) for c, monomial in terms))


def polynomial(expression: Expr) -> Polynomial:
    return _multiply_out([split(term) for term in sp.Add.make_args(expression)])


def expanded(expression: Expr) -> Expr:
    return _sum(polynomial(expression))


def map_sums(function: Callable[[Expr], Expr], product: Expr) -> Expr:
    """Apply `function` to each sum that is a factor of `product`, to a whole power."""
    factors = (factor.as_base_exp() for factor in sp.Mul.make_args(product))
    return sp.Mul(*((function(b) if b.is_Add and e.is_Integer else b) ** e for b, e in factors))


@lru_cache(maxsize=5_000)
def factored(expression: Expr) -> Expr:
    return map_sums(_factor_sum, combine(expression))


def collected(total: Expr, variables: Iterable[Expr]) -> Expr:
    """Group a sum's terms by their part that holds the variables, and factor each coefficient."""
    return _collected(total, frozenset(variables))


@lru_cache(maxsize=5_000)
def _collected(total: Expr, variables: frozenset[Expr]) -> Expr:
    groups: dict[Monomial, list[Expr]] = defaultdict(list)
    for monomial, coefficient in polynomial(total).items():
        varying = frozenset(item for item in monomial if holds(item[0], *variables))
        groups[varying].append(join(coefficient, monomial - varying))
    return sp.Add(*(factored(sp.Add(*group)) * join(1, key) for key, group in groups.items()))


def holds(atom: Atom, *variables: Expr) -> bool:
    return not (symbols_in(atom[0]) | symbols_in(atom[1])).isdisjoint(variables)


@lru_cache(maxsize=5_000)
def in_each_atom(total: Expr) -> dict[Atom, dict[Fraction, Expr]]:
    """A sum as a polynomial in each of its atoms in turn: the coefficient of each power."""
    terms = [(dict(monomial), scale) for monomial, scale in polynomial(total).items()]
    atoms = {atom for powers, _ in terms for atom in powers if not _is_number(atom)}
    if len(atoms) * len(terms) > MAX_PRODUCTS:
        raise OutOfReach
    table = {}
    for atom in sorted(atoms, key=lambda a: (not any(map(varies, a)), sp.default_sort_key(a))):
        groups: dict[Fraction, list[Expr]] = defaultdict(list)
        for powers, scale in terms:
            rest = (item for item in powers.items() if item[0] != atom)
            groups[powers.get(atom, Fraction())].append(join(scale, rest))
        table[atom] = {power: sp.Add(*groups[power]) for power in sorted(groups)}
    return table


@lru_cache(maxsize=5_000)
def linear_forms(total: Expr) -> dict[Expr, tuple[Expr, Expr]]:
    """Each power u of an atom for which the sum is a·u + b, with its a and b."""
    forms = {}
    for atom, coefficients in in_each_atom(total).items():
        power, *others = (power for power in coefficients if power)
        if not others:
            constant = coefficients.get(Fraction(), S.Zero)
            forms[join(1, [(atom, power)])] = coefficients[power], constant
    return forms


def _is_number(atom: Atom) -> bool:
    return not symbols_in(atom[0]) and not symbols_in(atom[1])


@lru_cache(maxsize=2_000)
def _factor_sum(total: Expr) -> Expr:
    terms = [split(term) for term in total.args]
    powers = [item for _, monomial in terms for item in monomial]
    roots: dict[Atom, int] = defaultdict(lambda: 1)
    for atom, power in powers:
        roots[atom] = lcm(roots[atom], power.denominator)
    # With no common factor, a sum that has an atom once, to the first power, is irreducible.
    irreducible = any([p * roots[a] for a, p in powers if a == atom] == [1] for atom in roots)
    if irreducible or any(not 0 < p * roots[a] < 24 for a, p in powers):
        return total
    degrees = [max(p * roots[a] for a, p in powers if a == atom) for atom in roots]
    dense_size = prod(degree + 1 for degree in degrees)
    digits = max(max(abs(c.numerator), c.denominator) for c, _ in terms)
    if len(terms) > 60 or len(roots) > 8 or dense_size > MAX_DENSE_SIZE or digits > MAX_COEFFICIENT:
        return total
    atoms = sorted(roots, key=sp.default_sort_key)
    unknowns = {atom: sp.Symbol(f"_u{i}") for i, atom in enumerate(atoms)}
    masked = sp.Add(
        *(
            sp.Mul(sp.Rational(c), *(unknowns[a] ** int(p * roots[a]) for a, p in monomial))
            for c, monomial in terms
        )
    )
    meanings = {unknowns[a]: join(1, [(a, Fraction(1, roots[a]))]) for a in atoms}
    return own_absolutes(_factor_polynomial(masked).xreplace(meanings))


def _factor_polynomial(masked: Expr) -> Expr:
    """In many unknowns SymPy's random search can take minutes, so it is spared where it may be.

    a·u + b is irreducible, once the common factor of a and b is taken out.
    """
    whole = sp.Poly(masked)
    linear = [unknown for unknown in whole.gens if whole.degree(unknown) == 1]
    if len(whole.gens) < MANY_UNKNOWNS or not linear:
        return sp.factor(masked)
    whole = whole.to_field()
    common = whole.gcd(whole.diff(linear[0]))
    if common.is_ground:
        return masked
    _, rest = whole.exquo(common).monic().clear_denoms()
    return _factor_polynomial(whole.exquo(rest).as_expr()) * rest.as_expr()


def _fraction(number: Expr) -> Fraction:
    return Fraction(number.p, number.q)


def _sum(terms: Polynomial) -> Expr:
    if len(terms) > MAX_TERMS:
        raise OutOfReach
    return sp.Add(*(join(coefficient, monomial) for monomial, coefficient in terms.items()))


def _common(
    terms: list[tuple[Fraction, Monomial]],
) -> tuple[Monomial, list[tuple[Fraction, Monomial]]]:
    """Divide the terms by the lowest power of each atom, and return that divisor too."""
    tables: list[Mapping[Atom, Fraction]] = [dict(monomial) for _, monomial in terms]
    atoms = {atom for table in tables for atom in table}
    common = times((atom, min(table.get(atom, Fraction()) for table in tables)) for atom in atoms)
    return common, [(c, times(monomial, inverse(common))) for c, monomial in terms]


def _multiply_out(terms: list[tuple[Fraction, Monomial]], powers_too: bool = True) -> Polynomial:
    done: Polynomial = defaultdict(Fraction)
    fuel = Fuel(MAX_PRODUCTS)
    while terms:
        pending: Polynomial = defaultdict(Fraction)
        for coefficient, monomial in terms:
            sums = [
                atom
                for atom, power in monomial
                if atom[0].is_Add
                and atom[1] is S.One
                and (power >= 1 if powers_too else power == 1)
            ]
            if not sums:
                done[monomial] += coefficient
                continue
            atom = min(sums, key=lambda atom: atom[0].sort_key())
            rest = times(monomial, [(atom, Fraction(-1))])
            fuel.spend(len(atom[0].args))
            for scale, factor in map(split, atom[0].args):
                pending[times(rest, factor)] += coefficient * scale
        terms = [(c, monomial) for monomial, c in pending.items() if c]
    return {monomial: c for monomial, c in done.items() if c}
