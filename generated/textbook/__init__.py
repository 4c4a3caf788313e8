"""Textbook code for the documented models: `python -m symreg.codegen.refresh` writes it."""
