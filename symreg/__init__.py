"""Write a regression loss once: get a checked derivation and a fast, standalone NumPy solver."""

import importlib
from typing import TYPE_CHECKING, Any

from symreg.errors import InputError

if TYPE_CHECKING:
    from symreg.api import AccuracyWarning, Derivation, Verdict, derive, generate, solver
    from symreg.inference import Inference, infer

__version__ = "0.1.0"
__all__ = [
    "AccuracyWarning",
    "Derivation",
    "Inference",
    "InputError",
    "Verdict",
    "derive",
    "generate",
    "infer",
    "solver",
]


def __getattr__(name: str) -> Any:
    """Load on first use, so that the committed solvers and `symreg list` never load SymPy."""
    if name == "sklearn":
        return importlib.import_module("symreg.sklearn")
    if name in __all__:
        home = "inference" if name in ("Inference", "infer") else "api"
        return getattr(importlib.import_module(f"symreg.{home}"), name)
    raise AttributeError(f"module 'symreg' has no attribute {name!r}")
