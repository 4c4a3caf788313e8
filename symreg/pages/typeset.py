"""Typesets LaTeX as inline SVG, so that a page needs no script, font or network."""

import html
import re
import warnings
from functools import cache
from xml.etree import ElementTree

from symreg.errors import require
from symreg.render import latex
from symreg.render.latex import LATEX
from symreg.render.printer import label, unfolded
from symreg.render.text import TEXT
from symreg.steps.document import Step
from symreg.steps.terms import Cases, Equation, Prose, Term

_POINTS = 20  # per em, in the SVG's own units
_WIDE_CASE = 40  # characters; a phone needs the condition of a longer case on its own line
_WIDE_TERM = 58  # characters; a longer term may break inside its brackets
_SPACING = (
    (":=", "≔"),
    (r"\\partial ?", "𝜕"),
    (r"\\nabla ?", r"\\mathrm{∇}"),
    (r"(^|\\; |[(\[{]|[=&<>] |\\[lg]e )-", r"\1\\text{−}"),
    (" & ", r" & \\quad "),
    (r"(?<=[\w})] )(\\log|\\exp|\\operatorname)", r"\\,\1"),
    (r"(\\(?:log|tanh|cosh|sinh))( +(?=\w)| *(?=\\mathrm))", r"\1\\,"),
)
_GLYPH = re.compile(r'<symbol id="([^"]+)"[^<>]*><path [^<>]*/></symbol>')
# What pymdownx.arithmatex makes of maths in Markdown.
MATHS = re.compile(r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>', re.DOTALL)


def typeset(page: str) -> str:
    """Replace the maths that arithmatex has marked."""
    return without_repeated_glyphs(MATHS.sub(lambda found: element(found[1], found[2]), page))


def without_repeated_glyphs(page: str) -> str:
    """Each formula brings its own outlines, but a browser reads only the first of each name."""
    seen: set[str] = set()

    def once(glyph: re.Match[str]) -> str:
        is_new = glyph[1] not in seen
        seen.add(glyph[1])
        return glyph[0] * is_new

    return _GLYPH.sub(once, page)


@cache
def element(tag: str, escaped_latex: str) -> str:
    source = html.unescape(escaped_latex).strip()
    display = tag == "div" or source.startswith(r"\displaystyle")
    source = source.removeprefix(r"\displaystyle")
    drawing = _drawing(_respaced(source), display)
    box = re.search(r'viewBox="([^"]+)"', drawing)
    assert box is not None
    _, top, width, height = map(float, box[1].split())
    style = f"width:{width / _POINTS:.3f}em;vertical-align:{-(top + height) / _POINTS:.3f}em"
    opening = (
        f'<svg role="img" aria-label="{html.escape(source)}" viewBox="{box[1]}" style="{style}">'
    )
    return f'<{tag} class="maths">{opening}{drawing.partition(">")[2]}</{tag}>'


def _drawing(source: str, display: bool) -> str:
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        ziamath = require("ziamath", "html")
    ziamath.config.svg2, ziamath.config.precision = True, 2
    mathml = ElementTree.fromstring(ziamath.zmath.tex2mml(source, inline=not display))
    mathml.set("mathcolor", "currentColor")
    # Each row that a formula is nested in doubles ziamath's time, and these elements are rows too.
    for row in [*mathml.findall(".//{*}mtd"), mathml]:
        if len(row) == 1 and row[0].tag.endswith("mrow") and not row[0].attrib:
            row[:] = list(row[0])
    return str(ziamath.Math(mathml, size=_POINTS).svg())


def _respaced(source: str) -> str:
    """Spell out the spacing that TeX knows and ziamath does not."""
    for pattern, replacement in _SPACING:
        source = re.sub(pattern, replacement, source)
    return source


def _marked(source: str) -> str:
    return f'<span class="arithmatex">\\({html.escape(source, quote=False)}\\)</span>'


def prose_html(parts: Prose) -> str:
    return "".join(
        html.escape(text) if plain else _marked(text) for plain, text in latex.runs(parts)
    )


def equation_html(equation: Equation) -> str:
    """In pieces, each a side or a term, so that a narrow screen breaks the line between them."""
    shown = [_side_html(equation.sides[0])]
    for relation, side in zip(equation.relations, equation.sides[1:], strict=True):
        shown.append(_side_html(side, LATEX.notation(relation) + r" \; "))
    note = f' <span class="note">({prose_html(equation.remark)})</span>' if equation.remark else ""
    return f'<div class="equation">{" ".join(shown)}{note}</div>'


def _side_html(side: Term, lead: str = "") -> str:
    side = unfolded(side)
    if isinstance(side, Cases) and any(len(TEXT.term(v).text) > _WIDE_CASE for v, _ in side.rows):
        rows = (
            f'<span>{_side_html(value)}</span> <span class="note">{prose_html(label(when))}</span>'
            for value, when in side.rows
        )
        return f'{_marked(lead)} <span class="cases">{"".join(rows)}</span>'
    first, *rest = (text for text, _ in latex.fragments(side, _WIDE_TERM))
    pieces = [lead + first, *(f"{text[0]} \\;{text[1:]}" for text in rest)]
    return " ".join(_marked(r"\displaystyle " + piece) for piece in pieces)


def step_html(number: int | None, step: Step) -> str:
    title = html.escape(step.title if number is None else f"{number}. {step.title}")
    source = html.escape(latex.aligned(step.equations))
    return (
        f'<div class="step"><p class="step-title"><strong>{title}</strong> '
        f'<span class="status {step.status}">{step.status}</span></p>'
        f"<p>{prose_html(step.reason)}</p>"
        + "".join(map(equation_html, step.equations))
        + '<details class="latex"><summary>LaTeX</summary>'
        + f"<pre><code>{source}</code></pre></details></div>"
    )
