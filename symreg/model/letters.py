"""The letters that derivations are printed with, and that `check` reads back."""

import unicodedata

# Each letter's Unicode name ends in the name that a parameter would have.
GREEK = {unicodedata.name(c).split()[-1].lower(): c for c in "αβγδεζηθκμνξρστχψω"} | {"phi": "ϕ"}
SUPERSCRIPTS = dict(zip("0123456789−+yzrakmnpγδ", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺ʸᶻʳᵃᵏᵐⁿᵖᵞᵟ", strict=True))
SUBSCRIPTS = dict(zip("0123456789aeijkloprstux", "₀₁₂₃₄₅₆₇₈₉ₐₑᵢⱼₖₗₒₚᵣₛₜᵤₓ", strict=True))
