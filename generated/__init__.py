"""Solvers for the documented models. `python -m symreg.codegen.refresh` rewrites them."""
