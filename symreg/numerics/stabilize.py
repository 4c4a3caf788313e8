"""Searches for an accurate float64 form of one derivative, guided by its measured errors."""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import NDArray
from sympy import Expr

from symreg.calculus.row import RowCalculus
from symreg.calculus.tidy import in_residual
from symreg.model import functions as fn
from symreg.model.enclosures import Undefined
from symreg.model.symbols import Variable
from symreg.model.trees import elementary, nodes, rewrite, size, substitute
from symreg.numerics import program, regimes
from symreg.numerics.graph import decays
from symreg.numerics.primitives import ErfcFraction, Erfcx, Tail, expm1, log1p
from symreg.numerics.probes import Probe
from symreg.numerics.reference import Array, Reference
from symreg.numerics.tailor import Tailor
from symreg.prover import algebra, branches, proof
from symreg.prover.fuel import OutOfReach, attempt
from symreg.prover.intervals import value_at

Indices = NDArray[np.intp]
Plan = tuple[Expr, Expr, Probe]  # an expression, its variable, and the point to tailor it to

SAFE = 0.2  # of the tolerance; the rest is room for the points between the probes
GROSS = 1e10  # tolerances
# The errors to allow: as a multiple of the least where no form is accurate, and elsewhere.
LENIENCIES = ((1.5, SAFE), (1e3, SAFE), (1e3, 1.0), (1e3, 1e3))
MAX_ATTEMPTS = 60  # points to tailor a form to, for one model
FUEL = 100_000  # for all the forms that are tailored for one kernel
margin = Variable("_margin")


def arrays_of(row: RowCalculus) -> dict[Expr, str]:
    """A kernel's arguments that have one value a row, with their names in code."""
    return {name: name.name for name in (*row.symbols.scores, *row.symbols.columns)}


def printed(
    form: Expr, row: RowCalculus, derived: Mapping[Expr, tuple[str, Expr]]
) -> Callable[[Mapping[Expr, Array]], Array]:
    """The form's code, as a function of a column for each symbol."""
    taken = [parameter.name for parameter in row.model.spec.parameters]
    code = program.build({"value": form}, arrays_of(row), derived, taken)
    return lambda columns: np.asarray(code.run({s.name: c for s, c in columns.items()}))


class Bench:
    """Runs forms at a reference's probes, and keeps what a search for them may still spend."""

    def __init__(self, row: RowCalculus, reference: Any, attempts: int = MAX_ATTEMPTS) -> None:
        self.row, self.reference, self.attempts = row, reference, attempts
        self.z, self.y, self.residual = row.symbols.z, row.symbols.y, row.symbols.residual
        self.fuel = FUEL
        self.computed: set[Expr] = set()  # by earlier kernels, and so free to share
        self.derived: dict[Expr, tuple[str, Expr]] = {
            self.residual: ("residual", self.z - self.y),
            margin: ("margin", (2 * self.y - 1) * self.z),
        }
        self.values: dict[Expr, Array] = {}
        self.work = 0  # the nodes of all the forms that were run

    @property
    def is_spent(self) -> bool:
        """Whether a search must stop, though it has fuel and attempts left."""
        return False

    def evaluate(self, expression: Expr, where: Indices) -> Array:
        if expression not in self.values:
            self.work += len(nodes(expression))
            self.values[expression] = self._run(expression, self.reference.probes.columns)
        return self.values[expression][where]

    def _run(self, expression: Expr, columns: dict[Expr, Array]) -> Array:
        return printed(expression, self.row, self.derived)(columns)

    def holds(self, gap: Expr, inclusive: Expr | int, where: Indices) -> NDArray[np.bool_]:
        return np.asarray(self.evaluate(fn.Branch(gap, inclusive, 1, 0), where) == 1)

    def is_lost(self, form: Expr, place: Expr) -> bool:
        """Whether the form gives NaN at that score, for the first probe's label and parameters."""
        point = self.reference.probes.points[0]
        at = {
            name: np.array([value])
            for name, value in {**point, self.z: value_at(place, point)}.items()
        }
        return bool(np.isfinite(at[self.z]).all() and np.isnan(self._run(form, at)).any())

    def errors(self, expression: Expr, target: Any, where: Indices) -> Array:
        """`target` tells the reference what the expression should equal."""
        return np.asarray(self.reference.errors(target, self.evaluate(expression, where), where))

    def cost(self, form: Expr) -> float:
        def price(node: Expr) -> float:
            if not node.args or node in self.computed or isinstance(node, fn.Magnitude):
                return 0.0
            if isinstance(node, ErfcFraction) or (isinstance(node, Tail) and node.args[2] > 0):
                return 30.0
            if isinstance(node, fn.Sigmoid | fn.NormalPdf):
                return self.cost(node.definition())
            if node.is_Add or node.is_Mul or (node.is_Pow and node.exp in (-2, -1, 2)):
                return len(node.args) - 1 - 0.9 * (node.args[0] == -1)
            return 4.0 if not isinstance(node, sp.exp) or decays(node) else 5.0

        return sum(map(price, nodes(form)))


class Stabilizer(Bench):
    """For a loss with one score. Its targets are the orders of derivatives."""

    reference: Reference

    def kernel(self, expression: Expr, order: int) -> Expr:
        where, self.fuel = self.reference.defined[order], FUEL
        result = self._stable(expression, order, where)
        self.computed.update(nodes(result))
        return result

    def measured(self, form: Expr, output: tuple[int, ...]) -> tuple[Array, list[Probe]]:
        """The form's errors as a derivative in those scores, and the probes that they are at."""
        where, points = self.reference.defined[len(output)], self.reference.probes.points
        return self.errors(form, len(output), where), [points[index] for index in where]

    def _stable(self, expression: Expr, order: int, where: Indices) -> Expr:
        shifted = in_residual(expression, self.row.symbols) if expression.has(self.y) else None
        direct = with_plain_logs(expression if shifted is None else shifted)
        if not len(where) or self.errors(direct, order, where).max() <= SAFE:
            return direct
        scope = self.row.anywhere
        if self.y in scope.binary and expression.has(self.y):
            return self._by_label(expression, order, where)
        tree = attempt(partial(branches.lift, expression, scope, True), None)
        if tree is None:
            return direct
        if not isinstance(tree, fn.Branch):
            variable = self.z if shifted is None else self.residual
            return _Search(self, tree if shifted is None else shifted, variable, order, where).run(
                direct
            )
        gap, inclusive, then, otherwise = tree.args
        if gap.has(self.z) and (shifted := in_residual(gap, self.row.symbols)) is not None:
            gap = shifted
        holds = self.holds(gap, inclusive, where)
        return fn.Branch(
            gap,
            inclusive,
            self._stable(then, order, where[holds]),
            self._stable(otherwise, order, where[~holds]),
        )

    def _by_label(self, expression: Expr, order: int, where: Indices) -> Expr:
        one, zero = self.row.scope.label_cases(expression)
        is_one = self.reference.probes.columns[self.y][where] == 1
        stable = self._stable(one, order, where[is_one])
        sign = (2 * self.y - 1) ** (order % 2)
        mirrored = sign * substitute(stable, {self.z: margin})
        reflection = (-1) ** order * substitute(one, {self.z: -self.z})
        smooth = not branches.is_branched(one, self.z)
        if (
            smooth
            and not stable.has(*self.derived)
            and proof.equal(zero, reflection, self.row.anywhere)
            and not self.row.shape.is_restricted
        ):
            return mirrored
        return fn.Branch(self.y, 0, stable, self._stable(zero, order, where[~is_one]))

    def variable_at(self, anchor: Expr) -> Expr:
        """A symbol for z - anchor."""
        for name, (_, definition) in self.derived.items():
            if definition == self.z - anchor:
                return name
        name = Variable(f"_shift{len(self.derived)}")
        self.derived[name] = ("distance", self.z - anchor)
        return name


class Search:
    """Tailors a form to a point where the best expression so far fails, until none does."""

    def __init__(
        self, owner: Bench, expression: Expr, variable: Expr, target: Any, where: Indices
    ) -> None:
        self.owner, self.expression, self.variable = owner, expression, variable
        self.target, self.where = target, where
        self.forms: dict[Expr, Array] = {}
        self.tests: dict[Expr, list[regimes.Test]] = {}

    def point(self, index: int) -> Probe:
        return dict(self.owner.reference.probes.points[self.where[index]])

    def plans(self, index: int) -> list[Plan]:
        """What to tailor for a probe, the most general first."""
        raise NotImplementedError

    def run(self, direct: Expr, may_tailor: bool = True) -> Expr:
        best, best_errors = direct, self.measure(direct)
        urgency = self._urgency()
        if may_tailor:
            self._seed()
        fruitless = 0
        while True:
            # First give every probe an accurate form; only then is it worth joining them.
            failing = np.min(list(self.forms.values()), axis=0) > SAFE
            spent = (
                not (may_tailor and self.owner.attempts)
                or self.owner.fuel <= 0
                or fruitless > 4
                or self.owner.is_spent
            )
            if spent or not (urgency * failing).any():
                tree, errors = self._best_tree()
                if badness(errors) < badness(best_errors):
                    best, best_errors = tree, errors
                failing = errors > SAFE
            if spent or not (urgency * failing).any():
                return best
            index = int(np.argmax(urgency * failing))
            urgency[index] = 0
            self.owner.attempts -= 1
            if not self._tailor_to(index):
                fruitless += 1
                # Try other scores and labels next.
                labels = self.owner.reference.probes.columns[self.owner.y][self.where]
                urgency[np.abs(self.sizes - self.sizes[index]) < 1] *= 0.1
                urgency[labels == labels[index]] *= 0.1

    def _seed(self) -> None:
        """Forms for both tails, which share their parts even where only one tail needs them."""
        point = self.point(0)
        if elementary(self.expression).has(sp.exp) and self.owner.attempts > 4:
            for far in (29.0, -29.0):
                for form in self._forms(
                    self.expression, self.variable, {**point, self.variable: far}, True, False
                ):
                    self.measure(form)

    def _urgency(self) -> Array:
        """Points deep within a regime show its structure best; the extremes can wait."""
        values = np.abs(self.owner.evaluate(self.variable, self.where))
        self.sizes = np.log10(np.maximum(values, 1e-20))
        distance = np.minimum(np.abs(self.sizes - 1.5), np.abs(self.sizes + 5) / 5)
        return 1 / (1 + distance + np.arange(len(values)) / len(values))

    def measure(self, form: Expr) -> Array:
        if form not in self.forms:
            self.forms[form] = self.owner.errors(form, self.target, self.where)
        return self.forms[form]

    def _tailor_to(self, index: int) -> bool:
        """Try ever more special forms, until a new one is accurate at the probe."""
        for plan, extreme in product(self.plans(index), (False, True)):
            forms = (form for eager in (True, False) for form in self._forms(*plan, eager, extreme))
            errors = [self.measure(form)[index] for form in forms if form not in self.forms]
            if min(errors, default=np.inf) <= SAFE:
                return True
        return False

    def _forms(self, expression: Expr, variable: Expr, point: Probe, *options: bool) -> list[Expr]:
        # Exactly on the anchor nothing is small or large, so look from just beside it.
        tailor = Tailor({**point, variable: point[variable] or 1e-14}, variable, *options)
        if self.owner.fuel <= 0:
            return []
        granted = tailor.fuel.left
        try:
            form = tailor(expression)
        except Undefined, OutOfReach:
            return []
        finally:
            self.owner.fuel -= granted - tailor.fuel.left
        if form.has(sp.nan, sp.zoo, sp.I) or size(form) > 1_500:
            return []
        # In |variable|, the same form may serve both sides, and the sides share exp(-|variable|).
        side = -1 if point[variable] < 0 else 1
        if form.has(fn.Magnitude(variable), fn.Sign(variable)):
            return [form]
        even = substitute(form, {variable: side * fn.Magnitude(variable)})
        return [even, form, side * fn.Sign(variable) * even]

    def _best_tree(self) -> tuple[Expr, Array]:
        """With its errors. If the best forms cannot all be joined, nearly as good ones may be."""
        least = np.min(list(self.forms.values()), axis=0)
        ranked = sorted(self.forms, key=self.owner.cost)
        tests, trees = self._tests(ranked), []
        for slack, floor in LENIENCIES:
            bar = np.where(least <= SAFE, np.maximum(floor, 1.5 * least), slack * least)
            masks = {form: regimes.mask_of(self.forms[form] <= bar) for form in ranked}
            tree = regimes.choose(masks, tests, regimes.mask_of(np.isfinite(bar)))
            trees.append((tree, errors := self.owner.errors(tree, self.target, self.where)))
            if (errors <= np.maximum(bar, 1)).all():
                break
        return min(trees, key=lambda each: badness(each[1]))

    def features(self, forms: list[Expr]) -> list[Expr]:
        """The variable, and what the forms' functions take."""
        kinds = (sp.exp, Tail, Erfcx, sp.atan)
        found = [node.args[0] for node in nodes(*forms) if isinstance(node, kinds)]
        found += [name for form in forms for name in self.owner.derived if form.has(name)]
        plain = (x.replace(fn.Magnitude, lambda inner: inner).as_coeff_Mul()[1] for x in found)
        varying = {
            x
            for x in plain
            if x.has(self.owner.z, *self.owner.derived) and not isinstance(x, sp.exp)
        }
        return [
            self.variable,
            *sorted(varying - {self.variable}, key=lambda x: (size(x), x.sort_key()))[:6],
        ]

    def _tests(self, forms: list[Expr]) -> list[regimes.Test]:
        """Tests on the features, and on y and the parameters."""
        features = self.features(forms)
        fixed = sorted(self.expression.free_symbols - {self.variable}, key=str)
        for feature in (*features, *fixed):
            if feature not in self.tests:
                values = self.owner.evaluate(feature, self.where)
                merit = 0.3 if feature in fixed else 1 / (1 + size(feature) / 50)
                self.tests[feature] = list(regimes.tests_on(feature, values, merit))
                for label in (0, 1) if feature == self.owner.y else ():
                    exact = regimes.mask_of(values == label)
                    self.tests[feature].append(
                        regimes.Test(-fn.Magnitude(self.owner.y - label), 1, exact, exact, 0.5)
                    )
        return [test for feature in (*features, *fixed) for test in self.tests[feature]]


class _Search(Search):
    owner: Stabilizer

    def plans(self, index: int) -> list[Plan]:
        point = self.point(index)
        expression, variable = self.expression, self.variable
        point[self.owner.residual] = point[self.owner.z] - point[self.owner.y]
        plans = [(expression, variable, point)]
        if expression.has(self.owner.y) and point[self.owner.y] in (0, 1):
            plans.insert(
                0,
                (
                    expression,
                    variable,
                    {**point, self.owner.y: self.owner.row.model.labels.samples[0]},
                ),
            )
            plans.append(
                (substitute(expression, {self.owner.y: int(point[self.owner.y])}), variable, point)
            )
        distances = {
            a: point[self.owner.z] - value_at(a, point) for a in self.owner.reference.probes.anchors
        }
        for anchor in sorted(
            (a for a in distances if np.isfinite(distances[a])), key=lambda a: abs(distances[a])
        )[:1]:
            shift = self.owner.variable_at(anchor)
            moved = substitute(
                self.owner.row.without_residual(expression), {self.owner.z: shift + anchor}
            )
            plans.append((moved, shift, {**point, shift: distances[anchor]}))
        return plans


def badness(errors: Array) -> tuple[int, int, int]:
    """A value with hardly a digit right is worse than any number that lack their last few."""
    return int((errors > GROSS).sum()), int((errors > 1).sum()), int((errors > SAFE).sum())


def with_plain_logs(expression: Expr) -> Expr:
    """log(1 + x) as log1p(x), and exp(x) - 1 as expm1(x): never worse, and often enough."""

    def rule(node: Expr) -> Expr:
        if isinstance(node, sp.log) and sp.S.One in sp.Add.make_args(node.args[0]):
            return log1p(node.args[0] - 1)
        for sign in (1, -1) if node.is_Add else ():
            if isinstance(growth := sign * node + 1, sp.exp):
                return sign * expm1(growth.args[0])
        return algebra.merge_powers(node)

    return rewrite(expression, rule)
