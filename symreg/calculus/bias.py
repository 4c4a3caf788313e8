"""Refuses a density whose total a fit could raise, and says what may be wrong with it."""

import math
from dataclasses import replace

from symreg.calculus.probes import Point
from symreg.calculus.row import RowCalculus
from symreg.calculus.total import Total, total_of
from symreg.errors import InputError
from symreg.model import functions as fn
from symreg.model.ranges import LABELS, Labels, Range
from symreg.model.symbols import symbol_of, symbols_in
from symreg.model.trees import nodes
from symreg.prover.intervals import value_at
from symreg.prover.proof import Status

_POWERS = {1: "1/{}", -1: "{}", 0.5: "1/sqrt({})", -0.5: "sqrt({})", 2: "1/{}^2", -2: "{}^2"}
_LABELS_TRIED = (0, 1, *(s * k * 10.0**p for p in range(-1, 4) for k in (2, 5, 9) for s in (1, -1)))


def refuse_if_negative(total: Total, row: RowCalculus) -> None:
    """Where it is negative it counts as zero, if the rest is a density: so 3(1 - y²)/4 will do."""
    model = row.model
    if total.is_one or not total.found:
        return
    density, base = row.scope.written_out(model.density), total.found[0][0]
    for label in (label for label in _LABELS_TRIED if not model.labels.outside(label)):
        if (value := value_at(density, point := {row.symbols.y: label, **base})) < 0:
            raise InputError(
                f"the density is negative: it is {value:.6g} at {_place(point)}. Check its signs, "
                '--labels and each --range. If it is zero for some y, say so with "if … else 0". '
                f"{_other_uses(row)}"
            )


def refuse_if_biased(total: Total, row: RowCalculus) -> None:
    if total.status is not Status.REFUTED:
        return
    labels = row.model.labels
    how = f"{'summed' if labels.whole else 'integrated'} over y ({labels.wanted})"
    shown = sorted(total.found, key=lambda each: each[0].get(total.moves_with, 0))
    lines = "".join(f"\n  {_figure(value)} at {_place(point)}" for point, value in shown)
    fault = f"moves with {total.moves_with}, so a fit would be biased"
    if total.moves_with is None:
        fault = "is infinite"
    raise InputError(
        f"the density must total 1, but its total {fault}. "
        f"When {how}, it gives{lines}\n{_remedy(total, row)}"
    )


def _figure(value: float) -> str:
    return "infinity" if value == math.inf else f"{value:.6g}"


def _place(point: Point) -> str:
    return ", ".join(f"{name} = {value:.6g}" for name, value in point.items())


def _remedy(total: Total, row: RowCalculus) -> str:
    own, name = row.model.labels, total.moves_with
    for other in ("binary", "count", "positive", "proportion", "real"):
        if other != own.name and _totals_one(row, LABELS[other]):
            return f"It totals 1 if y is {LABELS[other].wanted}: try --labels {other}."
    if _totals_one(row, replace(LABELS["count"], range=Range(0))):
        return 'It totals 1 over y = 1, 2, …: use --labels count, and add "if y > 0 else 0".'
    factor = "" if name is None else _missing_factor(total, row)
    hints = [f"Is a factor of {factor} missing?"] * bool(factor)
    if flags := _flags(row):
        hints.append(
            f"If {flags[0]} marks censoring, one of its cases must be the density, and each other "
            "that density's mass above y, or below it."
        )
    general = (
        "Check its normalizing factor, --labels and each --range. If it is zero for some y, say so "
        'with "if … else 0".'
    )
    return " ".join(hints if factor else [*(hints or [general]), _other_uses(row)])


def _totals_one(row: RowCalculus, labels: Labels) -> bool:
    total = total_of(row, labels)
    return total.is_one and not total.is_partial


def _flags(row: RowCalculus) -> list[str]:
    """The columns that are binary, or that choose a case without y."""
    gaps = [node.args[0] for node in nodes(row.model.row_loss) if isinstance(node, fn.Branch)]
    choosing = {name for gap in gaps if not gap.has(row.symbols.y) for name in symbols_in(gap)}
    columns = (p for p in row.model.loss_parameters if p.mode == "column")
    return [p.name for p in columns if p.values.is_binary or symbol_of(p) in choosing]


def _other_uses(row: RowCalculus) -> str:
    """A likelihood may be right without being a density of y."""
    model = row.model
    has_bounds = any(p.mode == "column" and not p.values.is_binary for p in model.loss_parameters)
    example = ", such as the probability that the label lies between y and a column," * has_bounds
    return f"To fit a formula that is no density of y{example or ','} give minus its log as --loss."


def _missing_factor(total: Total, row: RowCalculus) -> str:
    """If the total is a power of a parameter, or of h."""
    name, symbols = total.moves_with, row.symbols
    name, formula = (symbols.h, row.model.hypothesis) if name == symbols.z else (name, name)
    sizes = [(abs(value_at(formula, point)), value) for point, value in total.found]
    for power, written in _POWERS.items():
        ratios = [value / size**power if size > 0 else math.nan for size, value in sizes]
        if all(math.isclose(ratio, ratios[0], rel_tol=1e-4) for ratio in ratios):
            return written.format(name)
    return ""
