"""Derivations and comparisons: what is printed, and what that obliges the prover to show."""
