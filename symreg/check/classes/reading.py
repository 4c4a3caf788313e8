"""Reads a formula with class indices, sums and matrices into index notation."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import sympy as sp
from sympy import Expr

from symreg.calculus.classes.row import ClassRow, delta_jk
from symreg.check.claims import RowSum
from symreg.check.classes.shapes import DATA_SPELLING, Shape, entrywise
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
# A feature or a coefficient, and its indices.
_ENTRY_OF_DATA = rf"(?<![a-z])(x|θ|Θ|[Tt]heta)({_LOW}|_\{{[^}}]*\}}|_[^\Wᵀ]+)"
_CLEANING = (
    (r"\s\((r ≥ 1|away from kinks)[^()]*\)\s*$", ""),  # the remark after a printed line
    (r"⁽ⁱ⁾|\^\(i\)|\^\{\(i\)\}|\bnp\.", ""),
    (r"∑", "Σ"),
    (r"ŷ|\by_?hat", "h"),
    (r"(?<=[X)])(\^\{T\}|\^T|\.T\b|')|(?<=[hyzpHYZPxΘθa])(\^\{T\}|\^T\b|\.T\b|')", "ᵀ"),
    (_ENTRY_OF_DATA, r"\1 "),  # each is like any other; see `refuse_stray_indices`
    (r"\bX\s*[*@]?\s*(Θ|Theta\b)", " Z "),
    (r"Θ|\bTheta\b", "θ"),
    (r"\bD\s*@", "D*"),
    (r"Xᵀ\s*[@*·]?", " Σ_rows x "),  # entry (r, j) of XᵀG
    ("ᵀ", " ᵀ"),
    (r"Σ(ᵢ₌₁ᵐ|ᵢ(?=.*x))", " Σ_rows "),
    (r"₌₁ᴷ", ""),
    (_LOW, lambda found: f"_{found[0].translate(_PLAIN)} "),
    (r"_\{(\w),? ?(\w?)\}", r"_\1\2 "),
    (rf"(?<=[hyzp])\[({_INDEX})\]", r"_\1 "),
    (rf"(?:δ|\bdelta)\(({_INDEX}), ?({_INDEX})\)", r" delta_\1\2 "),
    (rf"(?:\b[1I]|𝟙)?[\[{{(] ?({_INDEX}) ?==? ?({_INDEX}) ?[\]}})]", r" delta_\1\2 "),
    (rf"(?:\b[1I]|𝟙)[\[{{(] ?({_INDEX}) ?(?:≠|!=) ?({_INDEX}) ?[\]}})]", r" (1 - delta_\1\2) "),
    (rf"\bif ([ijkl]) ?==? ?({_INDEX})\b", r"if delta_\1\2 == 1"),
    (rf"\bif ([ijkl]) ?(?:≠|!=) ?({_INDEX})\b", r"if delta_\1\2 == 0"),
    (rf"\bsoftmax\(z\)_({_INDEX})\b", r"softmax(z_\1)"),
    (r"δ_", " delta_"),
    (r"(?<![\w.])1\[([^\[\]]*)\]", r"(1 if \1 else 0)"),
    (rf"\bsum_({_INDEX})\b(?!\()", r"Σ_\1"),
    (rf"(?<=[hyzp])_i({_INDEX})\b", r"_\1"),  # of row i
    (rf"([hyzp]_{_INDEX})(?![a-z])", r" \1"),
)


class _Sum(sp.Function):
    """As it was typed, with the code of its index's letter, or 0 if it named none.

    Its last argument is K, so that the sum of a constant is not taken for a plain number.
    """

    is_real = True


class _Transposed(sp.Function):
    is_real = True

    @classmethod
    def eval(cls, vector: Expr) -> Expr | None:
        return None if is_entrywise(vector) else vector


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
    if re.search(r"(Σ|\bsum)_[{(]", text):
        raise InputError(
            f"in the {role}, a sum runs over all the classes, as in sum_k(h_k). To leave out "
            "k = j, write sum_k((1 - delta_jk)*h_k)."
        )
    if re.search(r"\bX\b", text) and "X" not in parameters:
        raise InputError(f"in the {role}, X is read only in Xᵀ(…) and XΘ. {DATA_SPELLING}")
    bare = {name.name: name for name in sorted(ENTRIES, key=str)}
    bare |= {"p": bare["h"]} | {name.upper(): value for name, value in bare.items()}
    names = {"e": sp.E, "K": K, "m": m, "x": feature, "theta": theta, "lam": lam}
    if re.search(r"θ|theta|\bx\b", text):
        names["D"] = sp.S.One  # it spares the intercepts, which are checked apart
    names |= {**bare, "P": bare["h"], "I": delta_jk}
    for vector, index in re.findall(rf"\b([hyzp])_({_INDEX})\b", text):
        names[f"{vector}_{index}"] = entry(bare[vector].name, LETTERS[index])
    for first, second in re.findall(rf"\bdelta_({_INDEX})({_INDEX})\b", text):
        names[f"delta_{first}{second}"] = delta(LETTERS[first], LETTERS[second])
    names |= parameters
    calls = {name: call for name, call in _calls(row).items() if name not in parameters}
    formula = to_formula(text, names, [*fn.FUNCTION_NAMES, *calls, "outer"], role)
    formula, shape = entrywise(formula, set(parameters), role)
    parsed = parse(formula, names, role, calls)
    has_rows = parsed.value.has(m, feature)

    def resolved(value: Expr) -> Expr:
        return indexed(_with_sums(value, has_rows, role))

    restrictions = tuple(each.map(resolved) for each in parsed.restrictions)
    value = _with_sums(parsed.value, has_rows, role)
    if shape is not Shape.MATRIX:
        _refuse_entries_beside_vectors(value, role)
    return Reading(Parsed(indexed(value), restrictions), is_entrywise(value))


def refuse_stray_indices(left_side: str, text: str, reading: Reading, role: str) -> None:
    """Each x and θ must be that of the one feature and class which the derivative is in."""
    features, thetas = set(), set()
    for name, low in re.findall(_ENTRY_OF_DATA, f"{left_side} {text}"):
        letters = re.sub(r"[\W_]", "", low.translate(_PLAIN))
        if name == "x":
            features.add(letters.replace("i", "", 1))  # of row i
        else:
            features.add(letters[:-1])
            thetas.add(letters[-1:])
    features = (features | thetas & {"r"}) - {""}
    classes = thetas - features
    of_classes = "ty" + "".join(re.findall(r"\b(?:[hyzp]|delta)_(\w+)", spelled(text)))
    if reading.is_vector:
        own = set(LETTERS) - set(of_classes)
    else:
        free = free_indices(reading.parsed.value) - {TRUE}
        own = {letter for letter, index in LETTERS.items() if index in free}
    is_one_feature = re.fullmatch(f"(?![{of_classes}])[a-z]?", "".join(features))
    if not is_one_feature or len(classes) > 1 or not classes <= own:
        raise InputError(
            f"in the {role}, each x and θ must name the same feature, and θ then the formula's "
            "own class, as in mean((h_j - y_j)*x_r) + lam/m*theta_rj."
        )


def _refuse_entries_beside_vectors(value: Expr, role: str) -> None:
    if is_entrywise(value) and free_indices(value) - {TRUE}:
        raise InputError(
            f"the {role} mixes entries with whole vectors. Give each an index, as in h_j - y_j, "
            "or none, as in h - y."
        )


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

    sums = {"sum": 0, "sum_rows": ord("r")} | {f"sum_{letter}": ord(letter) for letter in LETTERS}
    return {
        **{name: partial(at_each_class, call) for name, call in CLASS_CALLS.items()},
        **{
            name: partial(lambda code, term: _Sum(term, code, K), code)
            for name, code in sums.items()
        },
        "g": partial(at_each_class, hypothesis),
        "mean": lambda term: RowSum(term) / m,
        "diag": lambda vector: delta_jk * vector,
        "dot": ClassSum,
        "transposed": _Transposed,
    }


def _with_sums(value: Expr, has_rows: bool, role: str) -> Expr:
    """In a formula for J, a sum is over rows if it holds x, or is outermost and names no class."""
    if isinstance(value, _Transposed):
        return indexed(_with_sums(value.args[0], False, role), "k")
    if isinstance(value, _Sum | RowSum | ClassSum):
        _refuse_sum_of_coefficients(value, role)
    if not isinstance(value, _Sum):
        inner = has_rows and not isinstance(value, RowSum | ClassSum)
        return rebuild(value, tuple(_with_sums(part, inner, role) for part in value.args))
    term, letter = _with_sums(value.args[0], False, role), chr(int(value.args[1]))
    is_unnamed = letter == "\0" or (letter == "i" and LETTERS["i"] not in free_indices(term))
    if letter == "r" or (is_unnamed and (term.has(feature) or has_rows or letter == "i")):
        return RowSum(term)
    _refuse_entries_beside_vectors(term, role)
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


def _refuse_sum_of_coefficients(each: Expr, role: str) -> None:
    """θ stands for one coefficient, so only a sum over rows of the data may hold it."""
    is_named = isinstance(each, _Sum) and chr(int(each.args[1])) not in "\0ir"
    if each.has(theta) and (is_named or not each.has(feature)):
        raise InputError(
            f"in the {role}, a sum of coefficients cannot be checked. Write the penalty's share "
            "outside any sum, as in mean((h_j - y_j)*x_r) + lam/m*theta_rj."
        )
