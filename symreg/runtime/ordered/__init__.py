"""Fits of ordered classes: one score a row, and cuts that divide it."""
