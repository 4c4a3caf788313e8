"""The letters for the cuts and for a class's two ends, which give way to a user's parameters."""

from typing import NamedTuple

from symreg.steps.notation import Notation


class Letters(NamedTuple):
    a: str
    b: str
    c: str

    @classmethod
    def of(cls, n: Notation) -> Letters:
        pairs = (("a", "b"), ("u", "w"), ("A", "B"))
        a, b = next((pair for pair in pairs if not n.taken & set(pair)), ("a₁", "a₂"))
        return cls(a, b, n.free_letter("cκζ"))

    @property
    def cut(self) -> str:
        return f"{self.c}ₖ"

    @property
    def variables(self) -> dict[str, str]:
        return {"a": self.a, "b": self.b, "z": "z"}
