"""Documents as Markdown with maths between dollars, as GitHub, Jupyter and MkDocs read it."""

import re
from collections.abc import Callable

from symreg.render import latex
from symreg.render.text import printable
from symreg.steps.document import Document, Step
from symreg.steps.terms import Prose

# GitHub reads maths as Markdown first, and refuses \operatorname. These spellings mean the same to
# MathJax and KaTeX, and hold no backslash before punctuation, no emphasis and no HTML tag.
_PORTABLE = (
    (r"\\\\", r"\\cr"),
    (r"\\,", r"\\thinspace "),
    (r"\\_", r"\\underline{\\ }"),
    (r"\\operatorname(\{\w+\})", r"\\mathop{\\mathrm\1}"),
    ("<", r"\\lt "),
    (">", r"\\gt "),
    (r"(?<![A-Za-z0-9])_", " _ "),
    (r"\]\(", "] ("),
    (r"\s+", " "),
)


def escape(text: str) -> str:
    """A user's text with no character that Markdown, HTML or a maths renderer would act on."""
    return re.sub(
        r"[\\`*_{}\[\]<>#|$&~!=^:@]|^[-+]|(?<=^\d)\.", lambda c: f"&#{ord(c[0])};", printable(text)
    )


def inline(parts: Prose) -> str:
    return latex.inline(parts, spell=str)


def plain_step(number: int, step: Step) -> str:
    heading = f"**{number}. {escape(step.title)}** (*{step.status}*). {inline(step.reason)}"
    return f"{heading}\n\n$$\n{latex.aligned(step.equations)}\n$$"


def render(document: Document) -> str:
    blocks = [f"# {escape(document.title)}", escape(document.description), body(document)]
    page = "\n\n".join(filter(None, blocks)) + "\n"
    return re.sub(r"(\$\$\n|\$)([^$]+?)(\n\$\$|\$)", lambda m: m[1] + _portable(m[2]) + m[3], page)


def _portable(maths: str) -> str:
    for pattern, replacement in _PORTABLE:
        maths = re.sub(pattern, replacement, maths)
    return maths.strip()


def body(document: Document, step: Callable[[int, Step], str] = plain_step, level: int = 2) -> str:
    """Everything below the title and the description."""
    blocks = []
    if document.table:
        rows = [[inline(cell) for cell in row] for row in document.table.rows]
        blocks.append(table([escape(heading) for heading in document.table.headings], rows))
    number = 0
    for section in document.sections:
        blocks.append(f"{'#' * level} {section.title}")
        for each in section.steps:
            number += 1
            blocks.append(step(number, each))
    if document.facts:
        facts = (f"- **{label}:** {inline(fact)}" for label, fact in document.facts)
        blocks += [f"{'#' * level} Facts", "\n".join(facts)]
    return "\n\n".join(blocks)


def table(headings: list[str], rows: list[list[str]]) -> str:
    cells = [[cell.replace("|", r"\vert ") for cell in row] for row in rows]
    return "\n".join(
        f"| {' | '.join(row)} |" for row in (headings, ["---"] * len(headings), *cells)
    )
