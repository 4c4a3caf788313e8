"""Writes products of vectors entry by entry, and refuses those that have no sure meaning."""

import ast
import warnings
from enum import Enum, auto
from typing import NamedTuple, NoReturn

from symreg.errors import InputError
from symreg.model.formula import MAX_DEPTH

_SPELLING = (
    "Write one entry, as in h_j*(delta_jk - h_k), with sum_k(...) for a product over the classes."
)
DATA_SPELLING = "Write Xᵀ(H − Y)/m + lam/m*DΘ, or one entry, as in mean((h_j - y_j)*x_r)."


class Shape(Enum):
    NUMBER = auto()  # or one entry
    COLUMN = auto()
    ROW = auto()
    MATRIX = auto()  # K by K


class _Part(NamedTuple):
    node: ast.expr  # a row is written as its column, until it is part of a matrix
    shape: Shape


def entrywise(formula: str, parameters: set[str], role: str) -> tuple[str, Shape]:
    """With `dot` for each inner product, and `transposed` only in outer products."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(formula.strip().replace("^", "**"), mode="eval").body
    except SyntaxError, RecursionError, MemoryError:
        return formula, Shape.NUMBER  # the parser will say what is wrong
    try:
        before, (node, shape) = ast.dump(tree), _Writer(parameters, role).part(tree)
        return formula if ast.dump(node) == before else ast.unparse(node), shape
    except RecursionError:
        raise InputError(f"the {role} nests deeper than {MAX_DEPTH} levels.") from None


def _call(name: str, argument: ast.expr) -> ast.expr:
    return ast.Call(ast.Name(name), [argument])


def _times(left: ast.expr, right: ast.expr) -> ast.expr:
    return ast.BinOp(left, ast.Mult(), right)


class _Writer:
    def __init__(self, parameters: set[str], role: str) -> None:
        self.parameters, self.role = parameters, role

    def refuse(self, problem: str, spelling: str = _SPELLING) -> NoReturn:
        raise InputError(f"in the {self.role}, {problem}. {spelling}")

    def names_in(self, *nodes: ast.expr) -> set[str]:
        parts = (part for node in nodes for part in ast.walk(node))
        return {part.id for part in parts if isinstance(part, ast.Name)} - self.parameters

    def part(self, node: ast.expr) -> _Part:
        match node:
            case ast.Name(id=name) if name not in self.parameters:
                shapes = dict.fromkeys("hyzpHYZP", Shape.COLUMN) | {"I": Shape.MATRIX}
                return _Part(node, shapes.get(name, Shape.NUMBER))
            case ast.BinOp(left, ast.Mult() | ast.MatMult() as operator, right):
                return self.product(self.part(left), self.part(right), operator)
            case ast.Call(ast.Name(id=name), [*arguments], []) if arguments:
                return self.call(node, name, [self.part(each) for each in arguments])
        return self.entry_by_entry(node)

    def entry_by_entry(self, node: ast.expr) -> _Part:
        shapes: list[Shape] = []

        def written(value: object) -> object:
            if not isinstance(value, ast.expr):
                return [written(each) for each in value] if isinstance(value, list) else value
            part = self.part(value)
            shapes.append(part.shape)
            return part.node

        node = type(node)(**{name: written(value) for name, value in ast.iter_fields(node)})  # type: ignore[arg-type]
        match node:
            case ast.UnaryOp() | ast.BinOp(op=ast.Add() | ast.Sub()):
                return _Part(node, self.common(shapes, is_linear=True))
            case ast.BinOp(op=ast.Div()):
                return _Part(node, self.common(shapes, is_linear=shapes[1] is Shape.NUMBER))
        return _Part(node, self.common(shapes, is_linear=False))

    def common(self, shapes: list[Shape], is_linear: bool) -> Shape:
        kinds = [shape for shape in Shape if shape in shapes and shape is not Shape.NUMBER]
        if len(kinds) > 1:
            first, second, *_ = (kind.name.lower() for kind in kinds)
            self.refuse(f"a {first} and a {second} do not fit together")
        if Shape.MATRIX in kinds and not is_linear:
            self.refuse("a matrix over the classes can only be scaled, and added to")
        return kinds[0] if kinds else Shape.NUMBER

    def product(self, left: _Part, right: _Part, operator: ast.operator) -> _Part:
        node, is_matmul = _times(left.node, right.node), isinstance(operator, ast.MatMult)
        if "D" in self.names_in(right.node) and self.names_in(left.node) & {"theta", "x", *"HYZP"}:
            self.refuse("D must stand to the left of what it multiplies", DATA_SPELLING)
        if is_matmul:
            self.refuse_data(left, right)
        match left, right.shape:
            case (_, Shape.COLUMN), Shape.ROW:
                return _Part(_times(left.node, _call("transposed", right.node)), Shape.MATRIX)
            case (_, Shape.ROW), Shape.COLUMN:
                return _Part(_call("dot", node), Shape.NUMBER)
            case (_, Shape.COLUMN), Shape.COLUMN:
                return (
                    _Part(_call("dot", node), Shape.NUMBER)
                    if is_matmul
                    else _Part(node, Shape.COLUMN)
                )
            case (
                (ast.BinOp(column, ast.Mult(), ast.Call(ast.Name("transposed"), [row])), _),
                Shape.COLUMN,
            ):
                return _Part(_times(column, _call("dot", _times(row, right.node))), Shape.COLUMN)
        if is_matmul or Shape.NUMBER not in (left.shape, right.shape):
            self.refuse("this product of matrices or vectors cannot be checked")
        return _Part(node, self.common([left.shape, right.shape], is_linear=True))

    def call(self, node: ast.Call, name: str, parts: list[_Part]) -> _Part:
        match name, parts:
            case "outer", [(left, Shape.COLUMN), (right, Shape.COLUMN)]:
                self.refuse_data(*parts)
                return _Part(_times(left, _call("transposed", right)), Shape.MATRIX)
            case "dot", [left, right]:
                return self.product(left, right, ast.MatMult())
            case "transposed", [(vector, Shape.COLUMN | Shape.ROW as kind)]:
                self.refuse_data(*parts)
                return _Part(vector, Shape.ROW if kind is Shape.COLUMN else Shape.COLUMN)
            case "diag", [(vector, Shape.COLUMN | Shape.ROW)]:
                self.refuse_data(*parts)
                return _Part(_call(name, vector), Shape.MATRIX)
            case "outer" | "dot" | "transposed" | "diag", _:
                self.refuse_data(*parts)
                self.refuse(f"{name.replace('transposed', 'ᵀ')} applies only to whole vectors")
        shape = self.common([part.shape for part in parts], is_linear=False)
        is_total = name.partition("_")[0] in ("sum", "mean", "logsumexp")
        call = ast.Call(node.func, [part.node for part in parts])
        return _Part(call, Shape.NUMBER if is_total else shape)

    def refuse_data(self, *parts: _Part) -> None:
        """These have more than the classes' axis, and stand here for one entry."""
        if self.names_in(*(part.node for part in parts)) & {"theta", "x", "D", *"HYZP"}:
            self.refuse("of the data's products only Xᵀ(…), XΘ and DΘ are read", DATA_SPELLING)
