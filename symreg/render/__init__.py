"""Documents as text, LaTeX, Markdown and JSON."""

from symreg.calculus.terms import Document
from symreg.render import data, latex, markdown, text


def render(document: Document, format: str, color: bool = False) -> str:
    if format == "text":
        return text.render(document, color)
    renderers = {"latex": latex.render, "markdown": markdown.render, "json": data.render}
    return renderers[format](document)
