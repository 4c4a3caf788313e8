"""Checks a derivative of a loss over classes."""
