"""Fits with one score a class. A block's arrays have the classes first, and the rows last."""
