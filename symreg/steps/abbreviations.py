"""Letters for the parts that long second derivatives repeat."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import sympy as sp
from sympy import Expr

from symreg.model import functions as fn
from symreg.model.symbols import Variable
from symreg.model.trees import size
from symreg.prover import branches

LETTERS = "ABC"
LONG, MIN_SIZE, MIN_SAVING = 70, 7, 24  # in nodes


@dataclass(frozen=True)
class Abbreviated:
    formulas: tuple[Expr, ...]
    meanings: dict[Expr, Expr]  # each may use the letters before it

    @property
    def written_out(self) -> dict[Expr, Expr]:
        found: dict[Expr, Expr] = {}
        for letter, meaning in self.meanings.items():
            found[letter] = meaning.xreplace(found)
        return found


def abbreviated(formulas: Iterable[Expr], taken: set[str]) -> Abbreviated:
    """While a formula is long, name the part that saves the most."""
    shown, meanings = tuple(formulas), dict[Expr, Expr]()
    for letter in (Variable(letter) for letter in LETTERS if letter not in taken):
        pieces = [piece for formula in shown for _, piece in branches.pieces(formula)]
        counts = Counter(node for piece in pieces for node in sp.preorder_traversal(piece))
        savings = {
            node: (count - 1) * (size(node) - 1)
            for node, count in counts.items()
            if size(node) >= MIN_SIZE and not node.has(fn.Branch) and not _is_reciprocal(node)
        }
        if max(map(size, pieces)) <= LONG or max(savings.values(), default=0) < MIN_SAVING:
            break
        part = max(savings, key=savings.__getitem__)
        meanings[letter] = part
        shown = tuple(formula.xreplace({part: letter}) for formula in shown)
    return Abbreviated(shown, meanings)


def _is_reciprocal(node: Expr) -> bool:
    """Its base is the part to name."""
    return bool(node.is_Pow and node.exp.is_Integer)
