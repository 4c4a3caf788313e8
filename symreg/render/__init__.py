"""Derivations as text, LaTeX, Markdown, HTML and JSON."""
