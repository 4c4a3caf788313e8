"""Reads a formula with class indices, sums and matrices into index notation."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import sympy as sp
from sympy import Expr

from symreg.calculus.classes.row import ClassRow, delta_jk
from symreg.check.claims import RowSum
from symreg.check.handwriting import to_formula
from symreg.errors import InputError
from symreg.model import functions as fn
from symreg.model.classes import CLASS_CALLS, ENTRIES, ClassSum, K, is_entrywise
from symreg.model.formula import Parsed, parse
from symreg.model.indexed import TRUE, delta, entry, free_indices, indexed, moved, total
from symreg.model.letters import SUBSCRIPTS
from symreg.model.model import symbols_of
from symreg.model.symbols import lam, m, theta
from symreg.model.trees import rebuild, substitute
from symreg.steps.expansion import feature

# The index that each letter stands for. In h_y, y is the true class.
LETTERS = dict(zip("jklstyicmnp", "jklsttuaeep", strict=True))
_PLAIN = str.maketrans({subscript: letter for letter, subscript in SUBSCRIPTS.items()})
_LOW, _INDEX = f"[{''.join(SUBSCRIPTS.values())}]+", f"[{''.join(LETTERS)}]"
_OPERAND = r"(?:(?<![\w.])[a-z]|(?<=[hyzp])[hyzp]|(?<![a-z])\([^()]*\))"
_CLEANING = (
    (r"\s\((r ≥ 1|away from kinks)[^()]*\)\s*$", ""),  # the remark after a printed line
    (r"⁽ⁱ⁾|\^\(i\)|\^\{\(i\)\}|\bnp\.", ""),
    (r"∑", "Σ"),
    (r"ŷ|\by_?hat", "h"),
    (r"(?<=[X)])(\^\{T\}|\^T|\.T\b|')|(?<=[hyzp])(\^\{T\}|\^T\b|\.T\b)", "ᵀ"),
    (r"ᵀ\s*[@*·]", "ᵀ"),
    ("@", "*"),
    (r"\bX\s*\*?\s*(Θ|Theta\b)", " z "),
    (r"Θ|\bTheta\b", "θ"),
    (r"Xᵀ", " Σ_rows x "),  # entry (r, j) of XᵀG
    (r"Σ(ᵢ₌₁ᵐ|ᵢ(?=.*x))", " Σ_rows "),
    (r"₌₁ᴷ", ""),
    # Features and coefficients need no index, since each is like any other.
    (rf"(?<![a-z])(x|θ|theta)({_LOW}|_\{{[^}}]*\}}|_\w+)", r"\1 "),
    (_LOW, lambda found: f"_{found[0].translate(_PLAIN)} "),
    (r"_\{(\w),? ?(\w?)\}", r"_\1\2 "),
    (rf"(?<=[hyzp])\[({_INDEX})\]", r"_\1 "),
    (rf"(?:δ|\bdelta)\(({_INDEX}), ?({_INDEX})\)", r" delta_\1\2 "),
    (rf"(?:\b[1I]|𝟙)?[\[{{(] ?({_INDEX}) ?==? ?({_INDEX}) ?[\]}})]", r" delta_\1\2 "),
    (r"δ_", " delta_"),
    (r"(?<![\w.])1\[([^\[\]]*)\]", r"(1 if \1 else 0)"),
    (rf"\bsum_({_INDEX})\b(?!\()", r"Σ_\1"),
    (rf"(?<=[hyzp])_i({_INDEX})\b", r"_\1"),  # of row i
    (rf"([hyzp]_{_INDEX})(?![a-z])", r" \1"),
    (r"\bouter\(([^(),]*),([^(),]*)\)", r"((\1)*transposed(\2))"),
    (rf"({_OPERAND})ᵀ\s*(?=[a-z(])", r" Σ \1 "),
    (rf"({_OPERAND})ᵀ", r" transposed(\1)"),
    (r"Σ_rows", "Σ_r"),
)


class _Sum(sp.Function):
    """As it was typed, with the code of its index's letter, or 0 if it named none."""

    is_real = True


class _Transposed(sp.Function):
    is_real = True


@dataclass(frozen=True)
class Reading:
    parsed: Parsed  # with a RowSum for each sum over rows
    is_vector: bool  # whether some entry had no index


def spelled(text: str) -> str:
    """With each index after an underscore, as in h_j and delta_jk."""
    for pattern, replacement in _CLEANING:
        text = re.sub(pattern, replacement, text)
    return text


def read(text: str, row: ClassRow, role: str) -> Reading:
    """An entry with no index is the one that a sum runs over or, outside sums, entry j."""
    text, parameters = spelled(text), symbols_of(row.model.spec)
    if (word := re.search(r"\b[GW](?=_|\b)|∂", text)) and word[0] not in parameters:
        raise InputError(f"the {role} must be written out: it cannot refer to {word[0]}.")
    bare = {name.name: name for name in sorted(ENTRIES, key=str)}
    bare |= {"p": bare["h"]} | {name.upper(): value for name, value in bare.items()}
    names = {"e": sp.E, "K": K, "m": m, "x": feature, "theta": theta, "lam": lam, "D": sp.S.One}
    names |= {**bare, "P": bare["h"], "I": delta_jk}
    for vector, index in re.findall(rf"\b([hyzp])_({_INDEX})\b", text):
        names[f"{vector}_{index}"] = entry(bare[vector].name, LETTERS[index])
    for first, second in re.findall(rf"\bdelta_({_INDEX})({_INDEX})\b", text):
        names[f"delta_{first}{second}"] = delta(LETTERS[first], LETTERS[second])
    names |= parameters
    calls = {name: call for name, call in _calls(row).items() if name not in parameters}
    formula = to_formula(text, names, [*fn.FUNCTION_NAMES, *calls], role)
    parsed = parse(formula, names, role, calls)
    has_rows = parsed.value.has(m, feature)

    def resolved(value: Expr) -> Expr:
        return indexed(_with_sums(value, has_rows, role))

    restrictions = tuple(each.map(resolved) for each in parsed.restrictions)
    is_vector = is_entrywise(_with_sums(parsed.value, has_rows, role))
    return Reading(Parsed(resolved(parsed.value), restrictions), is_vector)


def _calls(row: ClassRow) -> dict[str, Callable[[Expr], Expr]]:
    def at_each_class(formula: Callable[[Expr], Expr], scores: Expr) -> Expr:
        """softmax(z_j) is entry j of softmax(z)."""
        own = [s for s in scores.free_symbols if free_indices(s) and s.name[0] == "z"]
        if len(own) != 1:
            return formula(scores)
        whole = indexed(formula(substitute(scores, {own[0]: row.model.symbols.z})))
        return moved(whole, {"j": min(free_indices(own[0]))})

    def hypothesis(scores: Expr) -> Expr:
        return substitute(row.model.hypothesis, {row.model.symbols.z: scores})

    sums = {"sum": 0, "sum_r": ord("r")} | {f"sum_{letter}": ord(letter) for letter in LETTERS}
    return {
        **{name: partial(at_each_class, call) for name, call in CLASS_CALLS.items()},
        **{name: partial(lambda code, term: _Sum(term, code), code) for name, code in sums.items()},
        "g": partial(at_each_class, hypothesis),
        "mean": lambda term: RowSum(term) / m,
        "diag": lambda vector: delta_jk * vector,
        "transposed": _Transposed,
    }


def _with_sums(value: Expr, has_rows: bool, role: str) -> Expr:
    """In a formula for J, a sum is over rows if it holds x, or is outermost and names no class."""
    if isinstance(value, _Transposed):
        return indexed(_with_sums(value.args[0], False, role), "k")
    if not isinstance(value, _Sum):
        inner = has_rows and not isinstance(value, RowSum)
        return rebuild(value, tuple(_with_sums(part, inner, role) for part in value.args))
    term, letter = _with_sums(value.args[0], False, role), chr(int(value.args[1]))
    is_unnamed = letter == "\0" or (letter == "i" and LETTERS["i"] not in free_indices(term))
    if letter == "r" or (is_unnamed and (term.has(feature) or has_rows or letter == "i")):
        return RowSum(term)
    indices = sorted(free_indices(term) - {TRUE})
    if letter != "\0":
        index = LETTERS[letter]
    elif is_entrywise(term) or not indices:
        return ClassSum(term)
    elif len(indices) == 1 or (len(indices) == 2 and "j" in indices):
        index = indices[-1] if indices[0] == "j" else indices[0]
    else:
        raise InputError(f"in the {role}, say what each sum runs over, as in sum_l(...).")
    unused = next(i for i in "spuae" if i not in indices or i == index)
    return total(moved(indexed(term, index), {index: unused}), unused)
