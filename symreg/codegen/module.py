"""Fills the templates of each target."""

from functools import cache
from typing import Any

import jinja2

from symreg.codegen import boosting, classes, layout, ordered, solver
from symreg.codegen.context import ScalarWriter
from symreg.codegen.inline import standalone
from symreg.codegen.ordered_textbook import OrderedTextbook
from symreg.codegen.parameters import label_checks
from symreg.codegen.textbook import ScalarTextbook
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
    template = "numpy.py.jinja"
    if isinstance(exposition, OrderedExposition):
        if target == "textbook":
            return OrderedTextbook(exposition, kernels).source(environment())
        context = ordered.context(exposition, kernels, target)
    elif isinstance(exposition, ClassExposition):
        if target == "textbook":
            return classes.ClassTextbook(exposition, kernels).source(environment())
        context = classes.context(exposition, kernels, target)
    elif target == "textbook":
        return ScalarTextbook(exposition, kernels).source(environment())
    else:
        writer = ScalarWriter(exposition.calculus, kernels)
        if target == "numpy":
            context = solver.context(exposition, writer)
        else:
            template, context = "boosting.py.jinja", boosting.context(exposition, writer, target)
        context |= {"labels": label_checks(writer.model.labels), "helpers": writer.helpers}
    return standalone(environment().get_template(template).render(context))
