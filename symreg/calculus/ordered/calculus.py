"""A model of ordered classes, with the calculus of its distribution function."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import sympy as sp
from sympy import Expr

from symreg.calculus.calculus import Calculus
from symreg.calculus.derivatives import derivative
from symreg.calculus.ordered.link import refuse_unless_distribution
from symreg.calculus.penalty import PenaltyCalculus
from symreg.calculus.shape import Shape
from symreg.model.model import Model
from symreg.model.spec import Spec
from symreg.model.symbols import Variable
from symreg.model.trees import substitute

CUTS = Variable("lower"), Variable("upper")  # of a row's class


def two_classes(spec: Spec) -> Spec:
    """The model with one cut, whose loss is −log g for y = 1 and −log(1 − g) for y = 0."""
    return replace(spec, labels="binary", loss="-(y*log(h) + (1 - y)*log(1 - h))", density="")


@dataclass(frozen=True, eq=False)
class OrderedCalculus:
    model: Model
    binary: Calculus  # of `two_classes`

    @classmethod
    def of(cls, model: Model) -> OrderedCalculus:
        refuse_unless_distribution(model)
        return cls(model, Calculus.of(Model.from_spec(two_classes(model.spec))))

    @property
    def penalty(self) -> PenaltyCalculus | None:
        return self.binary.penalty

    @cached_property
    def link(self) -> tuple[Expr, Expr, Expr]:
        """g, g′ and g″, in z and in h = g(z)."""
        row = self.binary.row
        return self.model.hypothesis, row.link_slope, row.tidy(row.along_z(row.link_slope))

    @cached_property
    def loss(self) -> Expr:
        """Of a class between two cuts."""
        g, z = self.model.hypothesis, self.model.symbols.z
        below, above = (substitute(g, {z: cut - z}) for cut in CUTS)
        return -sp.log(above - below)

    @cached_property
    def slopes(self) -> dict[str, Expr]:
        """In z and in each cut, by name."""
        return {v.name: derivative(self.loss, v) for v in (self.model.symbols.z, *CUTS)}

    @cached_property
    def curvatures(self) -> dict[tuple[str, str], Expr]:
        pairs = product(self.slopes, repeat=2)
        return {(a, b): derivative(self.slopes[min(a, b)], Variable(max(a, b))) for a, b in pairs}

    @cached_property
    def link_shape(self) -> Shape:
        row, (g, _, curvature) = self.binary.row, self.link
        return replace(row.shape, function=g, curvature=curvature, scope=row.anywhere)

    @property
    def is_continuous(self) -> bool:
        """Whether g is proved to be, at the parameters' defaults."""
        return self.link_shape.at_defaults.is_continuous

    @property
    def is_smooth(self) -> bool:
        """Whether g is proved to be, and so the loss: at the defaults, unless a column varies."""
        has_columns = len(self.model.symbols.columns) > 1
        return (self.link_shape if has_columns else self.link_shape.at_defaults).is_smooth

    @cached_property
    def density_shape(self) -> Shape:
        """Of −log g′. If that is convex, so is the loss in z and the cuts together (Pratt 1981)."""
        row, z = self.binary.row, self.model.symbols.z
        _, density, slope = self.link
        curvature = row.tidy(row.along_z(row.tidy(-slope / density)))
        function = -sp.log(derivative(self.model.hypothesis, z))
        return replace(row.shape, function=function, curvature=curvature, scope=row.anywhere)
