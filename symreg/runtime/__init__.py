"""The part of a solver that is the same for every model. The generator inlines what one needs.

These modules import only NumPy, the standard library and each other. They share one namespace
once inlined, so no two may define the same name.
"""
