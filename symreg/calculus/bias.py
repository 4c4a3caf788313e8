"""Refuses a density whose total a fit could raise, and says what may be wrong with it."""

import math
from dataclasses import replace

from symreg.calculus.row import RowCalculus
from symreg.calculus.total import Point, Total, total_of
from symreg.errors import InputError
from symreg.model.ranges import LABELS, Range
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
                '--labels and each --range. If it is zero for some y, say so with "if … else 0".'
            )


def refuse_if_biased(total: Total, row: RowCalculus) -> None:
    if total.status is not Status.REFUTED:
        return
    labels = row.model.labels
    how = f"{'summed' if labels.whole else 'integrated'} over y ({labels.wanted})"
    shown = sorted(total.found, key=lambda each: each[0].get(total.moves_with, 0))
    lines = "".join(f"\n  {_figure(value)} at {_place(point)}" for point, value in shown)
    fault = "is infinite" if total.moves_with is None else f"moves with {total.moves_with}"
    raise InputError(
        f"the density must total 1, but its total {fault}, so a fit would be biased. "
        f"When {how}, it gives{lines}\n{_remedy(total, row)}"
    )


def _figure(value: float) -> str:
    return "infinity" if value == math.inf else f"{value:.6g}"


def _place(point: Point) -> str:
    return ", ".join(f"{name} = {value:.6g}" for name, value in point.items())


def _remedy(total: Total, row: RowCalculus) -> str:
    own, name = row.model.labels, total.moves_with
    for other in ("binary", "count", "positive", "proportion", "real"):
        if other != own.name and total_of(row, LABELS[other]).is_one:
            return f"It totals 1 if y is {LABELS[other].wanted}: try --labels {other}."
    if total_of(row, replace(LABELS["count"], range=Range(0))).is_one:
        return 'It totals 1 over y = 1, 2, …: use --labels count, and add "if y > 0 else 0".'
    factor = "" if name is None else _missing_factor(total, row)
    hints = [f"Is a factor of {factor} missing?"] * bool(factor)
    if flags := [p.name for p in row.model.loss_parameters if p.values.is_binary]:
        hints.append(
            f"If {flags[0]} marks censoring, one of its cases must be the density, and the other "
            "that density's mass above y, or below it."
        )
    return " ".join(hints) or (
        "Check its normalizing factor, --labels and each --range. If it is zero for some y, say so "
        'with "if … else 0". To minimize a formula that is no density, give it as --loss.'
    )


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
