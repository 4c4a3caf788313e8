"""Stable kernels for losses with one score a class, for any number of classes."""
