"""The steps for a loss with one score a class, in index notation."""
