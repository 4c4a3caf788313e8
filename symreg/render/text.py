"""Documents as compact Unicode for a terminal."""

import re
import textwrap
from collections.abc import Iterator
from itertools import pairwise, zip_longest

from symreg.calculus.terms import Cases, Document, Equation, Prose, Table
from symreg.render.printer import Binding, Piece, Printer, unfolded

WIDTH = 100
_SUPERSCRIPTS = dict(zip("0123456789−+yzrakmnpγδ", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺ʸᶻʳᵃᵏᵐⁿᵖᵞᵟ", strict=True))
_BOLD, _DIM, _GREEN, _YELLOW = "1", "2", "32", "33"


class TextPrinter(Printer):
    def notation(self, text: str) -> str:
        return text

    def word(self, name: str) -> str:
        return name

    def words(self, parts: Prose) -> str:
        return "".join(part if isinstance(part, str) else self.term(part).text for part in parts)

    def brackets(self, inner: str, pair: str) -> str:
        return pair[0] + inner + pair[1]

    def product(self, factors: list[Piece]) -> Piece:
        parts = [self.bound(factor, Binding.PRODUCT).text for factor in factors]
        text = parts[0]
        for before, part in pairwise(parts):
            is_word = [bool(re.match(r"[A-Za-z][A-Za-z0-9_]", p)) for p in (before, part)]
            crowded = (
                any(is_word) or part[0] in "Σ√" or "^" in before or " " in before.rpartition(")")[2]
            )
            spaced = (
                crowded or before.endswith("⁾") or (before.endswith(")") and part[0] not in "([")
            )
            text += "·" if part[0].isdigit() and before[-1].isdigit() else " " * spaced
            text += part
        return Piece(text, Binding.PRODUCT)

    def fraction(self, top: Piece, bottom: Piece) -> Piece:
        ends_open = re.search(r"(log|sinh|cosh|tanh) ", top.text)  # log h/2 reads two ways
        top = self.bound(top, Binding.ATOM if ends_open else Binding.PRODUCT)
        return Piece(f"{top.text}/{self.bound(bottom, Binding.POWER).text}", Binding.FRACTION)

    def power(self, base: str, exponent: Piece) -> str:
        compact = exponent.text.replace(" ", "")
        if set(compact) <= set(_SUPERSCRIPTS):
            return base + "".join(_SUPERSCRIPTS[character] for character in compact)
        return f"{base}^{self.bound(exponent, Binding.ATOM).text}"

    def root(self, inner: Piece) -> str:
        return "√" + self.bound(inner, Binding.ATOM).text

    def sigma(self, index: str) -> str:
        return "Σᵢ" if index == "i" else "Σⱼ₌₁ⁿ"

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
            tint = {"proved": _GREEN, "checked": _YELLOW}.get(step.status, _DIM)
            status = paint(f"[{step.status}]", tint)
            lines += ["", f"{number:2}. {paint(step.title, _BOLD)}  {status}"]
            lines += [paint(line, _DIM) for line in _wrapped("    ", TEXT.words(step.reason))]
            for equation in step.equations:
                lines += equation_lines(equation, indent=6)
    if document.facts:
        lines += ["", paint("FACTS", _BOLD), ""]
        for label, fact in document.facts:
            lines += _wrapped(f"    {label:17}", TEXT.words(fact))
    return "\n".join(lines) + "\n"


def equation_lines(equation: Equation, indent: int = 0, width: int = WIDTH) -> list[str]:
    """One line if it fits; otherwise one side a line, and one case a line."""
    sides = list(map(unfolded, equation.sides))
    texts = [TEXT.term(side).text for side in sides]
    relations = [f" {equation.relation_before(i)} " for i in range(1, len(sides))]
    note = f"    ({TEXT.words(equation.note)})" if equation.note else ""
    head = " " * indent + texts[0]
    whole = head + "".join(r + text for r, text in zip(relations, texts[1:], strict=True)) + note
    if len(whole) <= width and not any(isinstance(side, Cases) for side in sides):
        return [whole]
    lines = []
    if len(head) > width // 3:
        lines, head = _wrapped(" " * indent, texts[0], width), " " * (indent + 2)
    for relation, side, text in zip(relations, sides[1:], texts[1:], strict=True):
        start = head + relation
        lines += (
            _case_lines(start, side, width)
            if isinstance(side, Cases)
            else _wrapped(start, text, width)
        )
        head = " " * len(head)
    if len(lines[-1] + note) <= width:
        return [*lines[:-1], lines[-1] + note]
    return lines + _wrapped(head + "   ", note.strip(), width)


def _case_lines(start: str, cases: Cases, width: int) -> Iterator[str]:
    values = [TEXT.term(value).text for value, _ in cases.rows]
    column = max(map(len, values))
    for i, (value, (_, when)) in enumerate(zip(values, cases.rows, strict=True)):
        brace = "⎧" if i == 0 else "⎩" if i == len(values) - 1 else "⎪"
        row = f"{value:{column}}   {TEXT.words(when)}"
        yield from _wrapped(f"{start if i == 0 else ' ' * len(start)}{brace} ", row, width)


def _wrapped(start: str, text: str, width: int = WIDTH) -> list[str]:
    return textwrap.wrap(text, width, initial_indent=start, subsequent_indent=" " * len(start))


def _table(table: Table) -> Iterator[str]:
    rows = [[printable(heading) for heading in table.headings]]
    rows += [[TEXT.words(cell) for cell in row] for row in table.rows]
    widths = [min(42, max(map(len, column))) for column in zip(*rows, strict=True)]
    rows.insert(1, ["─" * width for width in widths])
    for row in rows:
        cells = [textwrap.wrap(cell, width) for cell, width in zip(row, widths, strict=True)]
        for parts in zip_longest(*cells, fillvalue=""):
            yield "   ".join(f"{p:{w}}" for p, w in zip(parts, widths, strict=True)).rstrip()
