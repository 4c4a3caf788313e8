"""Last stage: kernels and derived facts become a standalone module."""
