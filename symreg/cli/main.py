"""Runs a command, and turns its errors into messages and exit statuses."""

import gc
import importlib
import io
import sys
import warnings
from typing import NoReturn

from symreg.cli.parser import attach_formulas, build_parser
from symreg.errors import MissingExtraError

BAD_INPUT = 2


def main(arguments: list[str]) -> int:
    options = build_parser().parse_args(attach_formulas(arguments))
    # Each command loads only what it needs.
    group = "data_commands" if options.command in ("fit", "predict") else "model_commands"
    try:
        commands = importlib.import_module(f"symreg.cli.{group}")
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: print(
                f"warning: {message}", file=sys.stderr
            )
            return int(getattr(commands, f"{options.command}_command")(options))
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except (ValueError, MissingExtraError) as error:
        message = str(error)
    print(f"symreg: error: {message}", file=sys.stderr)
    return BAD_INPUT


def run() -> NoReturn:
    """The console script."""
    # SymPy makes many objects that live to the end. Scanning them, and tearing them down at
    # exit, would take a third of a short run.
    gc.set_threshold(200_000)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        status = main(sys.argv[1:])
    except KeyboardInterrupt:
        status = 130
    gc.freeze()
    sys.exit(status)
