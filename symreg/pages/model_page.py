"""The Markdown of a model's page, with HTML where Markdown has no words for it."""

import html
import re
from collections.abc import Callable, Iterator
from functools import cache
from itertools import zip_longest
from typing import Any

import sympy as sp

from symreg.codegen.module import environment
from symreg.errors import require
from symreg.loading import source
from symreg.model.spec import Spec
from symreg.numerics.classes.kernels import ClassKernels
from symreg.numerics.kernels import Accuracy, Kernels, outputs_of
from symreg.numerics.program import Program
from symreg.pages import plots
from symreg.pages.typeset import equation_html, step_html
from symreg.pipeline import exposition_of, kernels_of
from symreg.render import markdown
from symreg.steps.derivation import Exposition
from symreg.steps.document import Document
from symreg.steps.ordered.derivation import OrderedExposition
from symreg.steps.terms import Partial


def highlighted(code: str) -> str:
    """One definition at a time, since solvers share most of theirs."""
    body = "".join(map(_tokens, re.split(r"(?<=\n\n)(?=def \w+\(|class \w+[(:])", code)))
    return f'<div class="highlight"><pre><span></span><code>{body}</code></pre></div>'


@cache
def _tokens(code: str) -> str:
    pygments, lexers, formatters = (
        require(f"pygments{part}", "html") for part in ("", ".lexers", ".formatters")
    )
    lexer, formatter = lexers.PythonLexer(stripnl=False), formatters.HtmlFormatter(nowrap=True)
    # Plain names and spaces have no colour, and would be a third of a page's elements.
    marked = pygments.highlight(code, lexer, formatter)
    return re.sub(r'<span class="[nw]">([^<]*)</span>', r"\1", marked)


def error_cells(accuracy: Accuracy) -> list[str]:
    worst = (
        "no digit right"
        if accuracy.worst >= 0.1
        else f"{accuracy.worst:.0e}"
        if accuracy.worst
        else "0"
    )
    return [f"{accuracy.failures} of {accuracy.points}", worst]


def _error_rows(exposition: Exposition, kernels: Kernels) -> Iterator[list[str]]:
    """The textbook forms are measured only in z."""
    outputs, n = outputs_of(exposition.calculus.row), exposition.notation
    for stable, textbook in zip_longest(kernels.accuracy, kernels.textbook_accuracy):
        first, *second = [n.score_name(score) for score in outputs[stable.name]] or [""]
        if textbook is None:
            name = markdown.inline((Partial("ℓ", first, sp.nan, *second),))
            yield [name, "", "", *error_cells(stable)]
        else:
            name = ("ℓ", "ℓ′", "ℓ″")[len(outputs[stable.name])]
            yield [name, *error_cells(textbook), *error_cells(stable)]


def _kernel_context(spec: Spec, embed: Callable[[str], str]) -> dict[str, Any]:
    """With classes there is no textbook form to set beside the stable one."""
    exposition, kernels = exposition_of(spec), kernels_of(spec)

    def code(program: Program) -> str:
        return embed(highlighted("\n".join(program.statements)))

    if isinstance(kernels, ClassKernels):
        rows = [
            [name, *error_cells(a)]
            for name, a in zip(("ℓ", "∇ℓ", "∇²ℓ"), kernels.accuracy, strict=True)
        ]
        errors = markdown.table(["", "Wrong values", "Worst error"], rows)
        return {"errors": errors, "textbook": "", "stable": code(kernels.terms), "joint": ""}
    if isinstance(exposition, OrderedExposition):
        exposition = Exposition(exposition.calculus.binary)
    assert isinstance(exposition, Exposition)  # since its kernels have one score
    headings = ["", "Textbook: wrong values", "Worst error", "Stable: wrong values", "Worst error"]
    return {
        "errors": markdown.table(headings, list(_error_rows(exposition, kernels))),
        "textbook": code(kernels.textbook_program()),
        "stable": code(kernels.program()),
        "joint": exposition.calculus.model.links and code(kernels.joint_program()),
    }


def model_markdown(
    spec: Spec, download: str, embed: Callable[[str], str] = str, document: Document | None = None
) -> str:
    """`download` is the solver's address. Bulky HTML goes through `embed`.

    A `document` about the penalty makes this the penalty's page, with the loss as an example.
    """
    exposition, kernels = exposition_of(spec), kernels_of(spec)
    shown = document or exposition.document
    pictures = [] if document else [*plots.loss_pictures(spec), *plots.parameter_pictures(spec)]
    pictures += plots.penalty_pictures(spec) if spec.penalty else []
    lifted = exposition if isinstance(exposition, OrderedExposition) else exposition.lifted
    formulas = {"penalty": spec.penalty} if document else spec.formulas
    return (
        environment()
        .get_template("page/model.md.jinja")
        .render(
            title=markdown.escape(shown.title),
            description=markdown.escape(shown.description),
            usage="" if document else markdown.escape(spec.usage),
            objective=equation_html(lifted.objective_equation),
            formulas=html.escape(
                "\n".join(
                    f"{key} = {' '.join(text.split())}" for key, text in formulas.items() if text
                )
            ),
            pictures=embed(plots.row(*pictures)),
            steps=markdown.body(shown, step_html),
            show_kernels=document is None,
            is_ordered=spec.labels == "ordered",
            complaints=kernels.complaints,
            **_kernel_context(spec, embed),
            download=html.escape(download),
            solver=embed(highlighted(source(spec, "numpy"))),
        )
    )
