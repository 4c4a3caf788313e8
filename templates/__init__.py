"""Jinja templates for solver modules and pages."""
