"""Documents as LaTeX that needs amsmath alone."""

import re
import unicodedata
from collections.abc import Callable, Iterator

from symreg.model.functions import TRAITS
from symreg.model.letters import GREEK, SUBSCRIPTS
from symreg.render.printer import Binding, Piece, Printer
from symreg.render.text import TEXT
from symreg.steps.document import Document, Table
from symreg.steps.terms import CLASSES, Equation, Prose, Term

LINE = 64  # characters of the text form that fit on one typeset line
LONG_NUMERATOR = 150  # characters of LaTeX

_COMMANDS = {letter: "\\" + name for name, letter in GREEK.items()} | {
    "ε": r"\varepsilon",
    "λ": r"\lambda",
    "π": r"\pi",
    "φ": r"\varphi",
    "Φ": r"\Phi",
    "Γ": r"\Gamma",
    "Θ": r"\Theta",
    "ℓ": r"\ell",
    "∂": r"\partial",
    "∫": r"\int",
    "∑": r"\sum",
    "Σ": r"\sum",
    "∇": r"\nabla",
    "∞": r"\infty",
    "≤": r"\le",
    "≥": r"\ge",
    "≠": r"\ne",
    "≈": r"\approx",
    "·": r"\cdot",
    "…": r"\ldots",
}
_SIGNS = {"−": "-", "′": "'", "″": "''", " | ": r" \mid ", ") dy": r") \, dy"}
_RAISED = dict(zip("⁽⁾ⁱ²⁺⁻ᵀ", [*"()i2+-", r"\top"], strict=True))
_LOWERED = {subscript: character for character, subscript in SUBSCRIPTS.items()}
_LOWERED |= {"₋": "-", "₊": "+"}
_LAST = {"i": "m", "j": "n", CLASSES: "K"}  # of a sum's index
_OPERATORS = "log|exp|sinh|cosh|tanh|arctan|max|min|det"  # those that LaTeX has a command for
_WORDS = {word for each in TRAITS.values() for word in (each.notation, each.name) if word.isascii()}
_OTHER_OPERATORS = "|".join(
    sorted({*_WORDS, "argmin", "diag", "prox"} - {"", *_OPERATORS.split("|")})
)
_SPECIAL = {
    **{character: "\\" + character for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": "$<$",
    ">": "$>$",
    "|": "$|$",
    "[": "{[}",
    "]": "{]}",
    "’": "'",
    "–": "--",
    "—": "---",
    "−": "$-$",
    "²": "$^2$",
    "ß": r"\ss{}",
    **{letter: f"${command}$" for letter, command in _COMMANDS.items()},
}
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))


class LatexPrinter(Printer):
    def notation(self, text: str) -> str:
        text = re.sub(f"(?<![a-z])({_OTHER_OPERATORS})(?![a-z])", r"\\operatorname{\1}", text)
        text = re.sub(f"(?<![a-z])({_OPERATORS})(?![a-z])", r"\\\1 ", text)
        for script, mark in ((_RAISED, "^"), (_LOWERED, "_")):
            for run in sorted(
                set(re.findall(f"[{''.join(script)}]+", text)), key=len, reverse=True
            ):
                text = text.replace(run, mark + "{" + "".join(map(script.__getitem__, run)) + "}")
        text = re.sub(r"(?<=\d)e\+?(−?)0*(\d+)", r" · 10^{\1\2}", text)
        for sign, spelled in _SIGNS.items():
            text = text.replace(sign, spelled)
        text = "".join(_COMMANDS[c] + " " if c in _COMMANDS else c for c in text)
        return re.sub(r"(\\[a-zA-Z]+) +(?![a-zA-Z +=<>-]|\\|$)", r"\1", text).replace("  ", " ")

    def word(self, name: str) -> str:
        return r"\mathrm{" + name.replace("_", r"\_") + "}"

    def words(self, parts: Prose) -> str:
        spelled = (
            (rf"\text{{{escape(p)}}}" if p.strip() else " ")
            if isinstance(p, str)
            else self.term(p).text
            for p in parts
        )
        return "".join(spelled)

    def brackets(self, inner: str, pair: str) -> str:
        inner = inner.strip()
        if re.search(r"\\frac|\\sum|\\begin|\\left|\\sqrt", inner):
            return rf"\left{pair[0]}{inner}\right{pair[1]}"
        return pair[0] + inner + pair[1]

    def side_by_side(self, factors: list[Piece]) -> str:
        text = factors[0].text.strip()
        for factor in factors[1:]:
            if factor.text[0].isdigit() and text[-1].isdigit():
                text += r" \cdot"
            has_word = factor.text.startswith(r"\mathrm") or re.search(r"\\mathrm\S+$", text)
            spaced = bool(has_word) or (text.endswith(("}", ")")) and factor.text[0].isalpha())
            text += r" \, " * spaced + " " * (not spaced) + factor.text.strip()
        return text

    def fraction(self, top: Piece, bottom: Piece) -> Piece:
        if len(top.text) > LONG_NUMERATOR and len(bottom.text) < 8:  # so that it can be broken
            return self.product(
                [self.fraction(Piece("1"), bottom), self.bound(top, Binding.PRODUCT)]
            )
        return Piece(rf"\frac{{{top.text.strip()}}}{{{bottom.text.strip()}}}", Binding.PRODUCT)

    def power(self, base: str, exponent: Piece) -> str:
        raised = re.sub(r"^\\frac\{(\d+)\}\{(\d+)\}$", r"\1/\2", exponent.text.strip())
        base = f"({base})" if base.endswith("(i)}") else base.strip()
        return f"{base}^{{{raised}}}"

    def root(self, inner: Piece) -> Piece:
        return Piece(rf"\sqrt{{{inner.text}}}", Binding.POWER)

    def sigma(self, index: str, letter: str) -> str:
        return rf"\sum_{{{letter}=1}}^{{{_LAST[index]}}}"

    def pi(self, letter: str) -> str:
        return rf"\prod_{{{letter}=1}}^{{K}}"

    def cases(self, rows: list[tuple[str, str]]) -> Piece:
        body = r" \\ ".join(f"{value} & {when}" for value, when in rows)
        return Piece(rf"\begin{{cases}} {body} \end{{cases}}", Binding.FRACTION)


LATEX = LatexPrinter()


def escape(text: str) -> str:
    """A user's text as LaTeX text. A character that plain LaTeX lacks shows as its code point."""

    def spell(character: str) -> str:
        if character in _SPECIAL:
            return _SPECIAL[character]
        if " " <= character <= "~":
            return character
        letter, *marks = list(unicodedata.normalize("NFD", character))
        if letter.isascii() and len(marks) == 1 and marks[0] in _ACCENTS:
            return f"\\{_ACCENTS[marks[0]]}{{{letter}}}"
        return f"(U+{ord(character):04X})" if character.isprintable() else " "

    return "".join(map(spell, text))


def runs(parts: Prose) -> list[tuple[bool, str]]:
    """Alternating words and LaTeX, each after whether it is words."""
    result: list[tuple[bool, str]] = []
    for part in parts:
        if isinstance(part, str):
            result.append((True, part))
        elif len(result) > 1 and result[-1] == (True, " ") and not result[-2][0]:
            # One formula, where only a space parts two, lets a relation space itself properly.
            result[-2:] = [(False, f"{result[-2][1]} {LATEX.term(part).text.strip()}")]
        else:
            result.append((False, LATEX.term(part).text.strip()))
    return result


def inline(parts: Prose, spell: Callable[[str], str] = escape) -> str:
    return "".join(spell(text) if is_words else f"${text}$" for is_words, text in runs(parts))


def aligned(equations: tuple[Equation, ...], width: int = LINE) -> str:
    rows = [row for equation in equations for row in _rows(equation, width)]
    return "\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}"


def _rows(equation: Equation, width: int) -> list[str]:
    first, *others = equation.sides
    rows, used = [LATEX.term(first).text.strip()], _width(first)
    for i, side in enumerate(others):
        relation = LATEX.notation(equation.relations[i]).strip()
        if i and used + _width(side) > width:
            rows, used = [*rows, ""], _width(first)
        rows[-1] += f" {'' if '&' in rows[-1] else '&'}{relation} "
        for k, (text, length) in enumerate(fragments(side, width + 16)):
            if k and used + length > width:
                rows, used = [*rows, r"&\quad {}"], _width(first)
            rows[-1] += " " * bool(k) + text
            used += length + 3
    if equation.remark:
        crowded = used + len(TEXT.words(equation.remark)) > width + 8
        rows += [r"&"] * crowded
        rows[-1] += rf" \qquad ({LATEX.words(equation.remark)})"
    return [row.strip() for row in rows]


def fragments(term: Term, widest: int) -> Iterator[tuple[str, int]]:
    """The parts between which a line may break, each with its sign and its rough width.

    They are the terms of a sum, and the terms inside the brackets of one that is too wide.
    """
    summands = zip(LATEX.summands(term), TEXT.summands(term), strict=True)
    for k, ((negative, piece), (_, plain)) in enumerate(summands):
        sign = f"{'+-'[negative]} " if k else "-" * negative
        is_wide = len(re.sub("⁽ⁱ⁾|_", "", plain.text)) > widest and r"\begin" not in piece.text
        parts = _opened(piece.text) if is_wide else [piece.text]
        for i, part in enumerate(parts):
            yield sign * (not i) + part, len(plain.text) * len(part) // len(piece.text)


def _opened(source: str) -> list[str]:
    """Split before each sign in an outermost bracket. Such a bracket can no longer stretch."""
    tokens = re.findall(r"\\left[(\[|]|\\right[)\]|]| [-+] |\\.|.", source)
    opened: list[int] = []
    is_split = False
    for i, token in enumerate(tokens):
        if token in ("(", "[", "{") or token.startswith(r"\left"):
            opened.append(i)
        elif token in (")", "]", "}") or token.startswith(r"\right"):
            start = opened.pop()
            if is_split and not opened:
                tokens[start] = tokens[start].replace(r"\left", r"\biggl")
                tokens[i], is_split = token.replace(r"\right", r"\biggr"), False
        elif token in (" + ", " - ") and len(opened) == 1 and tokens[opened[0]] != "{":
            tokens[i], is_split = "\n" + token[1:], True
    return "".join(tokens).split("\n")


def _width(term: Term) -> int:
    return len(TEXT.term(term).text)


def render(document: Document) -> str:
    lines = [
        r"\documentclass{article}",
        r"\usepackage{amsmath}",
        r"\setlength{\parindent}{0pt}",
        r"\addtolength{\textwidth}{3cm}\addtolength{\hoffset}{-1.5cm}",
        r"\begin{document}",
        rf"\section*{{{escape(document.title)}}}",
        escape(document.description),
    ]
    if document.table:
        lines += ["", *_table(document.table)]
    number = 0
    for section in document.sections:
        lines += ["", rf"\subsection*{{{escape(section.title)}}}"]
        for step in section.steps:
            number += 1
            heading = rf"\textbf{{{number}. {escape(step.title)}}} (\emph{{{step.status}}})."
            lines += ["", f"{heading} {inline(step.reason)}", r"\[", aligned(step.equations), r"\]"]
    if document.facts:
        lines += ["", r"\subsection*{Facts}", r"\begin{description}"]
        lines += [rf"\item[{escape(label)}] {inline(fact)}" for label, fact in document.facts]
        lines.append(r"\end{description}")
    return "\n".join([*lines, r"\end{document}", ""])


def _table(table: Table) -> list[str]:
    rows = [" & ".join(map(escape, table.headings)) + r" \\ \hline"]
    rows += [" & ".join(map(inline, row)) + r" \\[1.5ex]" for row in table.rows]
    columns = "l" + r"p{0.4\textwidth}" * (len(table.headings) - 1)  # so that a long formula breaks
    return [r"\medskip", rf"\begin{{tabular}}{{{columns}}}", *rows, r"\end{tabular}"]
