"""Documents as compact Unicode for a terminal."""

import re
import textwrap
from collections.abc import Iterator
from itertools import accumulate, pairwise, zip_longest

from symreg.model.letters import SUBSCRIPTS, SUPERSCRIPTS
from symreg.render.printer import Binding, Piece, Printer, label, unfolded
from symreg.steps.document import Document, Table
from symreg.steps.terms import Cases, Equation, Prose

WIDTH = 100
_UNBROKEN = re.compile(r"\([^()]{1,16}\)|\blog (?=\S{1,2}\b)|\blog (?=Γ)|\bk = [jt]\b")
_BREAK = re.compile(r"(?<!log) |(?<=\))\(|(?<=/)\(")
_DEPTHS = {"(": 1, "[": 1, ")": -1, "]": -1}
_BOLD, _DIM = "1", "2"
_TINTS = {"proved": "32", "checked": "33", "unknown": "33", "refuted": "31"}


class TextPrinter(Printer):
    def notation(self, text: str) -> str:
        return text

    def word(self, name: str) -> str:
        return name

    def words(self, parts: Prose) -> str:
        return "".join(part if isinstance(part, str) else self.term(part).text for part in parts)

    def brackets(self, inner: str, pair: str) -> str:
        return pair[0] + inner + pair[1]

    def side_by_side(self, factors: list[Piece]) -> str:
        parts = [self.bound(factor, Binding.PRODUCT).text for factor in factors]
        text = parts[0]
        for before, part in pairwise(parts):
            is_word = [bool(re.match(r"[A-Za-z][A-Za-z0-9_]", p)) for p in (before, part)]
            crowded = (
                any(is_word) or part[0] in "Σ√" or "^" in before or " " in before.rpartition(")")[2]
            )
            spaced = (
                crowded
                or before.endswith("⁾")
                or (before.endswith((")", "]")) and part[0] not in "([")
            )
            text += "·" if part[0].isdigit() and before[-1] not in ")]" else " " * spaced
            text += part
        return text

    def fraction(self, top: Piece, bottom: Piece) -> Piece:
        top = self.bound(top.followed, Binding.PRODUCT)  # log h/2 reads two ways
        return Piece(f"{top.text}/{self.bound(bottom, Binding.POWER).text}", Binding.FRACTION)

    def power(self, base: str, exponent: Piece) -> str:
        compact = exponent.text.replace(" ", "")
        if set(compact) <= set(SUPERSCRIPTS):
            return base + "".join(SUPERSCRIPTS[character] for character in compact)
        return f"{base}^{self.bound(exponent, Binding.ATOM).text}"

    def root(self, inner: Piece) -> Piece:
        closed = "√" + self.brackets(inner.text, "()")
        is_short = len(inner.text) == 1 or inner.text.isdigit()
        return (
            Piece("√" + inner.text, Binding.POWER, closed)
            if is_short
            else Piece(closed, Binding.POWER)
        )

    def sigma(self, index: str, letter: str) -> str:
        return "Σ" + SUBSCRIPTS[letter] + "₌₁ⁿ" * (index == "j")

    def pi(self, letter: str) -> str:
        return "Π" + SUBSCRIPTS[letter]

    def cases(self, rows: list[tuple[str, str]]) -> Piece:
        return Piece("{" + "; ".join(f"{value} {when}" for value, when in rows) + "}")


TEXT = TextPrinter()


def printable(text: str) -> str:
    """A user's text with no character that a terminal would obey."""
    return "".join(character if character.isprintable() else " " for character in text)


def render(document: Document, color: bool = False) -> str:
    def paint(text: str, code: str) -> str:
        return f"\033[{code}m{text}\033[0m" if color else text

    lines = [paint(line, _BOLD) for line in textwrap.wrap(printable(document.title), WIDTH)]
    lines += textwrap.wrap(printable(document.description), WIDTH)
    if document.table:
        lines += ["", *_table(document.table)]
    number = 0
    for section in document.sections:
        lines += ["", paint(section.title.upper(), _BOLD)]
        for step in section.steps:
            number += 1
            status = paint(f"[{step.status}]", _TINTS.get(step.status, _DIM))
            lines += ["", f"{number:2}. {paint(step.title, _BOLD)}  {status}"]
            lines += [paint(line, _DIM) for line in _wrapped("    ", TEXT.words(step.reason))]
            for equation in step.equations:
                lines += equation_lines(equation, indent=6)
    if document.facts:
        lines += ["", paint("FACTS", _BOLD), ""]
        for name, fact in document.facts:
            lines += _wrapped(f"    {name:17}", TEXT.words(fact))
    return "\n".join(lines) + "\n"


def equation_lines(equation: Equation, indent: int = 0, width: int = WIDTH) -> list[str]:
    """One line if it fits; otherwise one side a line, and one case a line."""
    sides = list(map(unfolded, equation.sides))
    texts = [TEXT.term(side).text for side in sides]
    relations = [f" {relation} " for relation in equation.relations]
    note = f"    ({TEXT.words(equation.remark)})" if equation.remark else ""
    head = " " * indent + texts[0]
    whole = head + "".join(r + text for r, text in zip(relations, texts[1:], strict=True)) + note
    if len(whole) <= width and not any(isinstance(side, Cases) for side in sides):
        return [whole]
    lines = []
    if len(head) > width // 3:
        lines, head = _folded(" " * indent, texts[0], width), " " * (indent + 2)
    for relation, side, text in zip(relations, sides[1:], texts[1:], strict=True):
        start = head + relation
        lines += (
            _case_lines(start, side, width)
            if isinstance(side, Cases)
            else _folded(start, text, width)
        )
        head = " " * len(head)
    if not note or (len(lines[-1] + note) <= width and not isinstance(sides[-1], Cases)):
        return [*lines[:-1], lines[-1] + note]
    return lines + _wrapped(head + "   ", note.strip(), width)


def _case_lines(start: str, cases: Cases, width: int) -> Iterator[str]:
    """The conditions in a column beside the values or, if that is too wide, each under its own."""
    rows = [(TEXT.term(value).text, TEXT.words(label(when))) for value, when in cases.rows]
    column, room = max(len(value) for value, _ in rows), width - len(start) - 2
    lines = [f"{value:{column}}   {when}" for value, when in rows]
    if max(map(len, lines)) > room:
        lines = [
            line
            for value, when in rows
            for line in _folded("", value, room) + _wrapped("    ", when, room)
        ]
    for i, line in enumerate(lines):
        brace = "⎧" if i == 0 else "⎩" if i == len(lines) - 1 else "⎪"
        yield f"{start if i == 0 else ' ' * len(start)}{brace} {line}"


def _folded(start: str, formula: str, width: int) -> list[str]:
    """Each line ends late, in as few brackets as it can, and after a sign if it can."""
    lines, room, depth = [], width - len(start), 0
    while len(formula) > room:
        depths = list(accumulate((_DEPTHS.get(c, 0) for c in formula[: room + 1]), initial=depth))
        places = [i for i in range(room // 2, room + 1) if _BREAK.match(formula, i)]
        if not places:
            break
        end = min(places, key=lambda i: (depths[i] + 1.5 * (formula[i - 1] not in "+−·"), -i))
        lines.append(formula[:end])
        formula, depth = formula[end:].lstrip(), depths[end]
    lines += _wrapped("", formula, room)
    return [(" " * len(start) if i else start) + line for i, line in enumerate(lines)]


def _wrapped(start: str, text: str, width: int = WIDTH) -> list[str]:
    """A line breaks neither inside a short bracket nor after "log"."""
    margin = " " * len(start)
    tied = _UNBROKEN.sub(lambda found: found[0].replace(" ", "\0"), text)
    lines = textwrap.wrap(
        tied, width, initial_indent=start, subsequent_indent=margin, break_on_hyphens=False
    )
    return [line.replace("\0", " ") for line in lines]


def _table(table: Table) -> Iterator[str]:
    rows = [[printable(heading) for heading in table.headings]]
    rows += [[TEXT.words(cell) for cell in row] for row in table.rows]
    widths = [min(42, max(map(len, column))) for column in zip(*rows, strict=True)]
    rows.insert(1, ["─" * width for width in widths])
    for row in rows:
        cells = [textwrap.wrap(cell, width) for cell, width in zip(row, widths, strict=True)]
        for parts in zip_longest(*cells, fillvalue=""):
            yield "   ".join(f"{p:{w}}" for p, w in zip(parts, widths, strict=True)).rstrip()
