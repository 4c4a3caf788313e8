"""Documents as text, LaTeX, Markdown and JSON."""

from symreg.render import data, latex, markdown, text
from symreg.steps.document import Document


def render(document: Document, format: str, color: bool = False) -> str:
    if format == "text":
        return text.render(document, color)
    renderers = {"latex": latex.render, "markdown": markdown.render, "json": data.render}
    return renderers[format](document)
