"""A model's page as one HTML file that needs nothing else."""

import base64
import html
from importlib import resources

from symreg.codegen.module import environment
from symreg.errors import require
from symreg.loading import source
from symreg.model.spec import Spec
from symreg.pages.model_page import model_markdown
from symreg.pages.typeset import typeset
from symreg.pipeline import calculus_of


def stylesheet() -> str:
    """The rules that the site and a standalone page share."""
    return resources.files("symreg.templates").joinpath("page/derivation.css").read_text("utf-8")


def standalone_page(spec: Spec) -> str:
    markdown, _ = require("markdown", "html"), require("pymdownx", "html")
    solver = base64.b64encode(source(spec, "numpy").encode()).decode()
    body = markdown.markdown(
        model_markdown(spec, f"data:text/x-python;charset=utf-8;base64,{solver}"),
        extensions=["tables", "pymdownx.arithmatex"],
        extension_configs={"pymdownx.arithmatex": {"generic": True}},
    )
    formatter = require("pygments.formatters", "html").HtmlFormatter
    return (
        environment()
        .get_template("page/standalone.html.jinja")
        .render(
            title=html.escape(calculus_of(spec).model.title),
            body=typeset(body),
            stylesheet=stylesheet(),
            light_code=formatter(style="default").get_style_defs(".highlight"),
            dark_code=formatter(style="github-dark").get_style_defs(".highlight"),
        )
    )
