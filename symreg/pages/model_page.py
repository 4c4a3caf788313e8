"""The Markdown of a model's page, with HTML where Markdown has no words for it."""

import html
from collections.abc import Callable
from functools import cache

from symreg.codegen.module import environment
from symreg.errors import require
from symreg.loading import source
from symreg.model.spec import Spec
from symreg.numerics.kernels import Accuracy
from symreg.pages import plots
from symreg.pages.typeset import equation_html, step_html
from symreg.pipeline import exposition_of, kernels_of
from symreg.render import markdown
from symreg.steps.document import Document


@cache
def highlighted(code: str) -> str:
    pygments, lexers, formatters = (
        require(f"pygments{part}", "html") for part in ("", ".lexers", ".formatters")
    )
    return str(
        pygments.highlight(code, lexers.PythonLexer(), formatters.HtmlFormatter(wrapcode=True))
    )


def error_cells(accuracy: Accuracy) -> list[str]:
    worst = (
        "no digit right"
        if accuracy.worst >= 0.1
        else f"{accuracy.worst:.0e}"
        if accuracy.worst
        else "0"
    )
    return [f"{accuracy.failures} of {accuracy.points}", worst]


def model_markdown(
    spec: Spec, download: str, embed: Callable[[str], str] = str, document: Document | None = None
) -> str:
    """`download` is the solver's address. Bulky HTML goes through `embed`.

    A `document` about the penalty makes this the penalty's page, with the loss as an example.
    """
    exposition, kernels = exposition_of(spec), kernels_of(spec)
    shown = document or exposition.document
    pictures = [] if document else [*plots.loss_pictures(spec)]
    pictures += plots.penalty_pictures(spec) if spec.penalty else []
    errors = [
        [symbol, *error_cells(textbook), *error_cells(stable)]
        for symbol, textbook, stable in zip(
            ("ℓ", "ℓ′", "ℓ″"), kernels.textbook_accuracy, kernels.accuracy, strict=False
        )
    ]
    headings = ["", "Textbook: wrong values", "Worst error", "Stable: wrong values", "Worst error"]
    formulas = (
        {"penalty": spec.penalty}
        if document
        else {"hypothesis": spec.hypothesis, "loss": spec.loss, "penalty": spec.penalty}
    )
    return (
        environment()
        .get_template("page/model.md.jinja")
        .render(
            title=markdown.escape(shown.title),
            description=markdown.escape(shown.description),
            usage="" if document else markdown.escape(spec.usage),
            objective=equation_html(exposition.lifted.objective_equation),
            formulas=html.escape(
                "\n".join(
                    f"{key} = {' '.join(text.split())}" for key, text in formulas.items() if text
                )
            ),
            pictures=embed(plots.row(*pictures)),
            steps=markdown.body(shown, step_html),
            show_kernels=document is None,
            errors=markdown.table(headings, errors),
            complaints=kernels.complaints,
            textbook=embed(highlighted("\n".join(kernels.textbook_program().statements))),
            stable=embed(highlighted("\n".join(kernels.program().statements))),
            download=html.escape(download),
            solver=embed(highlighted(source(spec, "numpy"))),
        )
    )
