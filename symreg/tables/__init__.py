"""Fits on data files: reading, column coding, validation and saved fits."""
