"""Documents as JSON, for other programs."""

import json

from symreg.render import latex, text
from symreg.steps.document import Document


def render(document: Document) -> str:
    steps = [
        {
            "section": section.title,
            "title": step.title,
            "reason": text.TEXT.words(step.reason),
            "latex": latex.aligned(step.equations),
            "text": "\n".join(line for e in step.equations for line in text.equation_lines(e)),
            "status": str(step.status),
        }
        for section in document.sections
        for step in section.steps
    ]
    facts = {label: text.TEXT.words(fact) for label, fact in document.facts}
    content = {"title": document.title, "description": document.description}
    return (
        json.dumps({**content, "facts": facts, "steps": steps}, indent=2, ensure_ascii=False) + "\n"
    )
