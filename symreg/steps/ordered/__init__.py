"""The derivation for ordered classes."""
