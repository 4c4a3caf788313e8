"""Exact and numerical reasoning about expressions. It knows nothing of regression."""
