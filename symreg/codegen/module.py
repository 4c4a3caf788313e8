"""Fills the templates of each target."""

from functools import cache
from typing import Any

import jinja2

from symreg.codegen import boosting, classes, layout, ordered, solver, textbook
from symreg.codegen.context import ScalarWriter
from symreg.codegen.inline import standalone
from symreg.codegen.parameters import wrong_values
from symreg.errors import InputError
from symreg.steps.classes.derivation import ClassExposition
from symreg.steps.derivation import Exposition
from symreg.steps.ordered.derivation import OrderedExposition


@cache
def environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("symreg.templates", "."),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        optimized=False,  # each template is rendered about once, so optimizing it costs more
    )
    environment.globals.update(
        define=layout.define,
        signature=layout.signature,
        call=layout.call,
        method=layout.method,
        packed=layout.packed,
    )
    return environment


def module_source(
    exposition: Exposition | ClassExposition | OrderedExposition, kernels: Any, target: str
) -> str:
    if isinstance(exposition, ClassExposition):
        if target != "numpy":
            raise InputError(
                f"the {target} target takes one score a row, and this model has one for each "
                "class. Use the numpy target."
            )
        context = classes.context(exposition, kernels)
        return standalone(environment().get_template("numpy.py.jinja").render(context))
    if isinstance(exposition, OrderedExposition):
        context = ordered.context(exposition, kernels, target)
        return standalone(environment().get_template("numpy.py.jinja").render(context))
    writer, labels = ScalarWriter(exposition.calculus, kernels), exposition.calculus.model.labels
    checks = {"wrong": wrong_values(labels), "wanted": labels.wanted}
    if target == "textbook":
        return textbook.source(environment(), exposition, writer, checks)
    if target == "numpy":
        template, context = "numpy.py.jinja", solver.context(exposition, writer)
    else:
        template, context = "boosting.py.jinja", boosting.context(exposition, writer, target)
    filled = environment().get_template(template)
    return standalone(filled.render(context, labels=checks, helpers=writer.helpers))
