"""Derivations, comparisons and checks: what is printed, and what that obliges the prover to show."""
