"""Checks a derivative that was worked out by hand, and names the likely slip."""
