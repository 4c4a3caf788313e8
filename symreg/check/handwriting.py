"""Turns a formula as people write it, and as `derive` prints it, into the formula language.

What is already in that language comes out unchanged.
"""

import re
from collections.abc import Collection
from typing import NamedTuple, NoReturn

from symreg.errors import InputError
from symreg.model.formula import MAX_DEPTH
from symreg.model.functions import TRAITS, Factorial
from symreg.model.letters import GREEK, SUPERSCRIPTS

_LOWERED = {raised: plain for plain, raised in SUPERSCRIPTS.items()}
_RAISED = f"[{''.join(_LOWERED)}]+"
_TOKEN = re.compile(
    rf"(\s*)((?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|[A-Za-z][A-Za-z0-9_]*[₁-₉]?|[α-ω][₁-₉]|Σ_rows|Σ_[a-z]|{_RAISED}|\*\*|[<>=!]=|\S)"
)
_CLEANING = (
    (r"\s\((j ≥ 1|away from kinks)[^()]*\)\s*$", ""),  # the remark after a printed line
    (r"⁽ⁱ⁾|\^\(i\)|ᵢ₌₁ᵐ|[ᵢⱼ]", ""),
    (r"\bh(_θ|_theta)\(x(_i)?\)", "h"),
    (r"g[′']", " link_slope"),
    (r"(log|ln) ?Γ", " lgamma"),
    (r"ψ[′']", "ψ₁"),
    (r"xₖ", " x_k "),
    (r"Xθ|θᵀx", " z "),
    (r"Xᵀ", " Σ x "),  # entry j of Xᵀv
    (r"(?<=Σ x )X", "x "),
    (r"\bsum\b(?!\()", "Σ"),
    (r"⎧(.*)", r"{\1}"),
    (r"[⎪⎩]", ";"),
    (r"\botherwise\b", ""),
)
_OPERATORS = {
    **dict.fromkeys("−–", "-"),
    **dict.fromkeys("·×⋅", "*"),
    **{"≤": "<=", "≥": ">=", "≠": "!=", "=": "==", ";": " else "},
}
_LETTERS = {letter: name for name, letter in GREEK.items()} | {"λ": "lam", "π": "pi"}
_SYNONYMS = {
    **{
        traits.notation: traits.name
        for kind, traits in TRAITS.items()
        if traits.name and kind is not Factorial
    },
    **{"Γ": "Gamma", "ψ₂": "tetragamma"},  # a parameter may be called gamma
    **{"lambda": "lam", "ln": "log", "√": "sqrt", "psi": "digamma"},
}
_DIGITS = str.maketrans("₁₂₃₄₅₆₇₈₉", "123456789")
_KEYWORDS = ("if", "else", "and", "or", "not")
_CLOSERS = {"(": ")", "[": "]", "{": "}", "|": "|"}


class _Token(NamedTuple):
    space: str  # before it
    text: str


def sides_of(text: str) -> list[str]:
    """The sides of a chain of equations. An = in a condition does not count."""
    head, *tail = re.split(r"(\bif\b|[{⎧])", text, maxsplit=1)
    *earlier, last = re.split(r"(?<![<>=!])=(?!=)", head)
    return [*earlier, "".join([last, *tail])]


def to_formula(text: str, names: Collection[str], calls: Collection[str], role: str) -> str:
    """The formula may use `names` and `calls`, with products implied and powers raised."""
    text = _with_a_line_for_each_case(text)
    for pattern, replacement in _CLEANING:
        text = re.sub(pattern, replacement, text, flags=re.DOTALL)
    if "phi" in names and "Φ" not in text:
        text = re.sub(r"φ(?!\()", "ϕ", text)  # φ(…) is the normal density
    if name := re.search(r"\w[′″]|ℓ|W[₀-₉]+", text):
        raise InputError(f"the {role} must be written out: it cannot refer to {name[0]} by name.")
    return _Reader(names, calls, role).read(text, 0)


def _with_a_line_for_each_case(text: str) -> str:
    """A long case is printed on several lines, and its condition is indented below them."""
    if not re.search(r"[⎪⎩] {5}(if|otherwise)", text):
        return text
    whole, is_finished = "", False
    for line in re.split(r"\s*[⎪⎩] ", text):
        is_condition = line.startswith("    ") and bool(whole)
        whole += ("; " if is_finished and not is_condition else " ") + line
        is_finished = is_condition
    return whole


class _Reader:
    def __init__(self, names: Collection[str], calls: Collection[str], role: str) -> None:
        self.names, self.calls, self.role = names, calls, role
        self.tokens: list[_Token] = []  # the next one is last

    def read(self, text: str, depth: int) -> str:
        outer, self.tokens = self.tokens, []
        for space, word in _TOKEN.findall(text):
            first, *rest = self.words_in(word)
            self.tokens += [_Token(space, first), *(_Token("", part) for part in rest)]
        self.tokens.reverse()
        result = self.sequence("", depth)
        self.tokens = outer
        return result

    def words_in(self, word: str) -> list[str]:
        """A name in the language's spelling, or the names that are run together in it."""
        known = {*self.names, *self.calls, *_KEYWORDS}
        if (letter := "".join(_LETTERS.get(c, c) for c in word.translate(_DIGITS))) in self.names:
            return [letter]
        unindexed = re.sub(r"(_(i|j|ij))+$", "", word)
        for spelling in (word, _SYNONYMS.get(word), unindexed, re.sub(r"_(?=\d)", "", unindexed)):
            if spelling in known:
                return [spelling]
        is_product = word.isalpha() and len(word) < 5 and all(c in self.names for c in word)
        return list(word) if is_product else [_OPERATORS.get(word, word)]

    @property
    def upcoming(self) -> str:
        return self.tokens[-1].text if self.tokens else ""

    def refuse(self, problem: str) -> NoReturn:
        rest = "".join(space + text for space, text in reversed(self.tokens[-8:])).strip()
        raise InputError(f"in the {self.role}, at {rest!r}: {problem}")

    def starts_operand(self, closer: str = "") -> bool:
        text = self.upcoming
        if text in _KEYWORDS or text == closer or not text:
            return False
        is_word = text[0].isalnum() and not re.match(_RAISED, text)
        return is_word or text in _CLOSERS or text[0] in ".∑"

    def sequence(self, closer: str, depth: int, one_term: bool = False) -> str:
        """Operands and operators, up to the closer or, for `one_term`, to the end of a product."""
        text, after_operand, pending = "", False, ""
        while self.upcoming and (self.upcoming != closer or (closer == "|" and not after_operand)):
            space, word = self.tokens[-1]
            if not self.starts_operand(closer if after_operand else ""):
                if one_term and after_operand and word not in ("*", "@", "/", "^", "**"):
                    break
                # A power does not end a denominator, and a sign does not end an exponent.
                continues = not after_operand or (word in ("^", "**") and pending == "/")
                text += space + self.tokens.pop().text
                pending = pending if continues else word
                after_operand = False
                continue
            if after_operand:
                is_in_doubt = pending == "/" or (
                    pending in ("^", "**") and not space and text[-1] != ")"
                )
                if is_in_doubt and word[0] not in "Σ∑" and word != "sum":
                    self.refuse("this product can be read in two ways; add brackets or a *")
                text, space, pending = text + "*", "", "*"
            operand = self.operand(closer, depth + 1)
            while self.upcoming == "ᵀ" and "transposed" in self.calls:
                self.tokens.pop()
                operand = f"transposed({operand})"
            text, after_operand = text + space + operand, True
        return text

    def operand(self, closer: str, depth: int) -> str:
        if depth > 2 * MAX_DEPTH:
            self.refuse(f"it nests deeper than {MAX_DEPTH} levels")
        word = self.tokens.pop().text
        if word in _CLOSERS:
            return self.factorial(self.group(word, depth)) + self.exponent(depth)
        if word[0] in "Σ∑":  # it may name its index, as Σ_k does
            return f"sum{word[1:]}({self.sequence(closer, depth, one_term=True).strip()})"
        if word not in self.calls or word in self.names:
            return self.factorial(word) + self.exponent(depth)
        exponent = self.exponent(depth)  # as in cosh²(r), or cosh^2(r)
        if self.upcoming == "^" and len(self.tokens) > 1 and self.tokens[-2].text.isdigit():
            exponent = self.tokens.pop().text + self.tokens.pop().text
        if self.upcoming in ("(", "["):
            return (
                word + self.group(self.tokens.pop().text, depth) + exponent + self.exponent(depth)
            )
        if not self.starts_operand():
            return word
        argument = self.operand(closer, depth + 1)
        is_followed = self.starts_operand(closer) and self.upcoming not in self.calls
        if is_followed or self.upcoming in ("^", "**"):
            self.refuse(f"it is unclear how much of this {word} takes; add brackets")
        return f"{word}({argument}){exponent}"

    def group(self, opener: str, depth: int) -> str:
        closer = _CLOSERS[opener]
        inner = self.sequence(closer, depth)
        if opener == "{" and len(re.findall(r"\bif\b", inner)) > len(
            re.findall(r"\belse\b", inner)
        ):
            inner += " else undefined"
        end = self.tokens.pop().space + ")" if self.upcoming == closer else ""
        return "abs" * (opener == "|") + f"({inner}{end}"

    def factorial(self, operand: str) -> str:
        if self.upcoming != "!":
            return operand
        self.tokens.pop()
        return f"factorial({operand})"

    def exponent(self, depth: int) -> str:
        if not re.match(_RAISED, self.upcoming):
            return ""
        lowered = "".join(_LOWERED[character] for character in self.tokens.pop().text)
        return f"^({self.read(lowered, depth + 1)})"
