"""What generated code says of itself: each formula as derived, and why its code differs."""

import textwrap
from collections.abc import Iterator, Sequence

from symreg.calculus.row import RowCalculus
from symreg.codegen import layout
from symreg.numerics.hazards import hazard
from symreg.numerics.kernels import NAMES, Kernels
from symreg.numerics.program import Program
from symreg.render.printer import unfolded
from symreg.render.text import TEXT, equation_lines
from symreg.steps.notation import Notation
from symreg.steps.terms import Equation, Name, equation

WIDTH = layout.WIDTH - len('    """"""')
MOST_LINES = 12  # of one formula

_SYMBOLS = dict(zip(NAMES, ("ℓ", "∂ℓ/∂z", "∂²ℓ/∂z²"), strict=True))
_CALLS = {
    "np.log1p(": "log1p(x) = log(1 + x), even for tiny x",
    "np.expm1(": "expm1(x) = exp(x) − 1, even for tiny x",
    "special.erfcx(": "erfcx(x) = exp(x²) erfc(x), which lasts where erfc(x) underflows",
}


def docstring(*paragraphs: Sequence[str]) -> str:
    """What goes between the quotes, in a function's body."""
    lines = [line for paragraph in paragraphs if paragraph for line in ("", *paragraph)][1:]
    rest = "".join(f"    {line}\n" if line else "\n" for line in lines[1:])
    return f"{lines[0]}\n{rest}    " if rest else lines[0]


def formula_lines(first: Equation, *definitions: Equation) -> list[str]:
    """An equation and what it refers to, on one line if they fit."""
    equations = (first, *definitions)
    whole = ", where ".join(map(_one_line, equations))
    if len(whole) <= WIDTH and len(definitions) <= 1:
        return [whole]
    return [line for each in equations for line in _lines(each)]


def _one_line(line: Equation) -> str:
    left, *others = (TEXT.term(unfolded(side)).text for side in line.sides)
    right = "".join(f" {r} {text}" for r, text in zip(line.relations, others, strict=True))
    return left + right + (f"    ({TEXT.words(line.remark)})" if line.remark else "")


def _lines(line: Equation) -> list[str]:
    lines = equation_lines(line, 0, WIDTH)
    name = TEXT.term(line.sides[0]).text
    return lines if len(lines) <= MOST_LINES else [f"{name} is long: `symreg derive` shows it."]


def kernel_formula(row: RowCalculus, name: str) -> list[str]:
    formula = Notation(row.model, row.scope).plain(getattr(row, name))
    return formula_lines(equation(Name(_SYMBOLS[name]), formula))


def kernel_summary(row: RowCalculus, name: str) -> str:
    return docstring(kernel_formula(row, name))


def kernel_reason(row: RowCalculus, kernels: Kernels, name: str) -> list[str]:
    """Why the code is not the formula; nothing if the formula is accurate as it stands."""
    accuracy = kernels.textbook_accuracy[NAMES.index(name)]
    if not accuracy.failures or kernels.stable[name] == kernels.textbook[name]:
        return []
    found, n = hazard(kernels.textbook[name], accuracy), Notation(row.model, row.scope)
    if found is None:
        text = f"the formula loses digits at {accuracy.failures} of {accuracy.points} test points"
    else:
        part, hypothesis = found.part, row.model.hypothesis
        if getattr(row, name).has(row.symbols.h) and hypothesis not in (row.symbols.z, part):
            part = part.xreplace({hypothesis: row.symbols.h})
        place = ", ".join(
            f"{TEXT.term(n.plain(symbol)).text} = {_number(value)}"
            for symbol, value in found.point.items()
        )
        values = f"{_number(found.computed, 3)}, not {_number(found.exact, 3)}"
        text = (
            f"{TEXT.term(n.plain(part)).text} {found.fault}: at {place} the formula gives {values}"
        )
    return textwrap.wrap(f"Rearranged, as {text}.", WIDTH + 6, break_on_hyphens=False)


def _number(value: float, digits: int = 17) -> str:
    shortest = repr(float(f"{value + 0.0:.{digits}g}")).removesuffix(".0")
    return shortest.replace("nan", "NaN").replace("-", "−")


def commented(code: Program) -> Iterator[tuple[str, str]]:
    """Each statement, with what a reader may not know of it. No function says a thing twice."""
    said: set[str] = set()
    for statement in code.statements:
        notes = [code.notes.get(statement), *(v for k, v in _CALLS.items() if k in statement)]
        note = next((note for note in notes if note and note not in said), "")
        said.add(note)
        yield statement, note
