"""What the commands share: the model that the options choose, and where results go."""

import os
import sys
from argparse import Namespace
from typing import Any

from symreg import files
from symreg.errors import InputError
from symreg.model.spec import Spec, resolve


def chosen_spec(options: Namespace) -> Spec:
    return resolve(
        options.model,
        loss=options.loss,
        density=options.density,
        hypothesis=options.hypothesis,
        labels=options.labels,
        penalty=options.penalty,
        **adjustments(options),
    )


def adjustments(options: Namespace) -> dict[str, Any]:
    """What the options say of the parameters, as `resolve` takes it."""
    for name, value in options.estimate:
        if value is not None:
            raise InputError(f"write --estimate {name}, and any start as --param {name}=VALUE.")
    for flag in () if "data" in options else ("vary", "column"):
        for name, columns in getattr(options, flag):
            if columns is not None:
                raise InputError(
                    f"{options.command} reads no table, so it has no use for {columns!r}: write "
                    f"--{flag} {name}."
                )
    modes = {"estimate": options.estimate, "vary": options.vary, "columns": options.column}
    names = {mode: dict(sources) for mode, sources in modes.items()}
    return {"params": dict(options.param), "ranges": dict(options.range), **names}


def protect_inputs(output: str | None, *inputs: str | None) -> None:
    for path in inputs:
        if (
            output
            and path
            and os.path.isfile(output)
            and os.path.isfile(path)
            and os.path.samefile(output, path)
        ):
            raise InputError(f"{output} is an input of this command; write to another file.")


def wants_color(options: Namespace) -> bool:
    return not options.output and sys.stdout.isatty() and not os.environ.get("NO_COLOR")


def emit(text: str, path: str | None = None) -> None:
    """A reader that has stopped listening changes neither the exit status nor what is saved."""
    if path is not None:
        files.write_text(path, text)
        return
    try:
        sys.stdout.write(text)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
