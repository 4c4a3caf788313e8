"""Fits with several scores a row: z, and one for each parameter that is estimated or varied."""
