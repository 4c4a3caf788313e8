"""Pictures drawn from generated modules, as inline SVG that follows the page's colours."""

import html
import io
import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np

from symreg.errors import require
from symreg.loading import load
from symreg.model.ranges import LABELS
from symreg.model.spec import Spec
from symreg.pipeline import calculus_of, exposition_of
from symreg.prover.intervals import value_at
from symreg.render.text import TEXT

COLORS = ("#3d85e0", "#e8710a", "#1fa463", "#c458d6", "#d9434e", "#17a2b8", "#a68a00", "#8d8d8d")
TITLES = ("Loss ℓ", "Slope ℓ′", "Curvature ℓ″")
CUTS = (-1.0, 1.0)  # between three ordered classes
_INK = "#010203"  # stands for the text's colour until the SVG is written
_solver = cache(load)  # so that any warning of accuracy comes once


def picture(
    description: str, draw: Callable[[Any], None], size: tuple[float, float] = (3.1, 2.4)
) -> str:
    """Call `draw` with one pair of axes."""
    matplotlib = require("matplotlib", "plot")
    inked = ("text.color", "axes.edgecolor", "axes.labelcolor", "xtick.color", "ytick.color")
    style = {
        **dict.fromkeys(inked, _INK),
        **{"axes.spines.top": False, "axes.spines.right": False, "legend.frameon": False},
        **{"svg.fonttype": "none", "svg.hashsalt": description, "font.size": 9.5},
        "axes.prop_cycle": matplotlib.cycler(color=COLORS),
    }
    output = io.StringIO()
    with matplotlib.rc_context(style):
        figure = require("matplotlib.figure", "plot").Figure(figsize=size)
        margins = (0.55 / size[0], 0.45 / size[1], 1 - 0.65 / size[0], 1 - 0.75 / size[1])
        axes = figure.add_axes(margins)
        axes.locator_params(nbins=5)
        draw(axes)
        figure.savefig(output, format="svg", transparent=True)
    drawing = re.sub(r"<(metadata|style).*?</\1>", "", output.getvalue(), flags=re.DOTALL)
    body = drawing[drawing.index("<svg") :].partition(">")[2].replace(_INK, "currentColor")
    box = f"0 0 {72 * size[0]:g} {72 * size[1]:g}"
    opening = f'<svg class="plot" role="img" aria-label="{html.escape(description)}" '
    opening += f'viewBox="{box}" style="width:{size[0] * 4.7:.1f}em">'
    return opening + " ".join(body.split())


def row(*pictures: str) -> str:
    return f'<div class="plots">{"".join(pictures)}</div>'


def _curve(axes: Any, x: Any, values: Any, label: str | None = None) -> None:
    """A line with a gap at each jump."""
    values = np.where(np.abs(values) < 1e100, values, np.nan)
    steps = np.abs(np.diff(values))
    around = np.fmax(np.append(0, steps[:-1]), np.append(steps[1:], 0))
    jumps = np.flatnonzero(steps > 20 * around + 1e-9) + 1
    axes.plot(np.insert(x, jumps, np.nan), np.insert(values, jumps, np.nan), label=label)


def _rows_shown(spec: Spec) -> list[dict[str, float]]:
    """Two labels, with typical values of the columns; and one row with its flags cleared."""
    domain = LABELS[spec.labels]
    pairs = ((2, 0), (2, 0.5), (1, 0), (0.8, 0.3))
    labels = next(pair for pair in pairs if not any(map(domain.outside, pair)))
    columns = [p for p in spec.parameters if p.mode == "column"]
    rows = [{"y": label} | {p.name: p.default for p in columns} for label in labels]
    flags = {p.name: 0 for p in columns if p.values.is_binary}
    return rows + [rows[0] | flags] * bool(flags)


def _terms_picture(
    spec: Spec, title: str, order: int, axis: tuple[str, Any], held: dict[str, Any]
) -> str:
    """One of ℓ, ℓ′ and ℓ″ for each row, along an axis that moves something in `held`."""
    (name, x), module, rows = axis, _solver(spec), _rows_shown(spec)

    def curves(axes: Any) -> None:
        for shown in rows:
            label = ", ".join(f"{key} = {value:g}" for key, value in shown.items())
            _curve(axes, x, module.row_terms(**shown, **held)[order], label)
        axes.set(title=title, xlabel=name)
        if not order and name == "z":
            axes.legend(**({"fontsize": 8} if len(rows[0]) > 1 else {}))

    return picture(f"{title} of {spec.name}, against {name}", curves)


def _class_curves(spec: Spec, z: Any) -> dict[str, list[Any]]:
    """ℓ, ℓ′ and ℓ″ with three classes. If they have no order, only the first score moves."""
    module, curves = _solver(spec), {}
    columns = {p.name: p.default for p in spec.parameters if p.mode == "column"}
    kernels = module.row_loss, module.row_gradient, module.row_hessian
    if spec.labels == "ordered":
        for y in range(3):
            curves[f"y = {y}"] = [f(z, np.full(len(z), y), cuts=CUTS, **columns) for f in kernels]
        return curves
    for y, label in enumerate(("true class", "other class")):
        terms = (f(np.outer(z, [1, 0, 0]), np.full(len(z), y), **columns) for f in kernels)
        curves[label] = [each.reshape(len(z), -1)[:, 0] for each in terms]
    return curves


def _class_pictures(spec: Spec) -> Iterator[str]:
    z = np.linspace(-4, 4, 240)
    curves = _class_curves(spec, z)
    name = "z, with cuts at ±1" if spec.labels == "ordered" else "a class's score; two others are 0"

    def draw(order: int, axes: Any) -> None:
        for label, values in curves.items():
            _curve(axes, z, values[order], label)
        axes.set(title=TITLES[order], xlabel=name)
        if not order:
            axes.legend()

    for order, title in enumerate(TITLES):
        yield picture(f"{title} of {spec.name}, against {name}", partial(draw, order))


@cache
def loss_pictures(spec: Spec) -> tuple[str, ...]:
    """ℓ, ℓ′ and ℓ″ against z, with each parameter at its default."""
    if LABELS[spec.labels].has_classes:
        return tuple(_class_pictures(spec))
    limits = LABELS[spec.labels].range
    z = np.linspace(-4, 4, 240) if limits.low or limits.high == 1 else np.linspace(-2, 2.5, 240)
    return tuple(_terms_picture(spec, t, k, ("z", z), {"z": z}) for k, t in enumerate(TITLES))


def parameter_pictures(spec: Spec) -> Iterator[str]:
    """ℓ against each other score."""
    exposition = exposition_of(spec)
    for link in exposition.calculus.model.links:
        middle = value_at(link.inverse, {link.symbol: link.parameter.default})
        scores = middle + np.linspace(-1.5, 2.5, 80)
        values = np.array([value_at(link.value, {link.score: score}) for score in scores])
        name = TEXT.term(exposition.notation.plain(link.inverse)).text
        held = {"z": np.full_like(scores, 0.5), link.parameter.name: values}
        yield _terms_picture(spec, "Loss ℓ, at z = 0.5", 0, (name, scores), held)


@cache
def penalty_pictures(spec: Spec) -> tuple[str, str]:
    """The penalty and its proximal step, at λ = 1, one row and a rate of 1."""
    needs_more = LABELS[spec.labels].has_classes or any(p.mode != "fixed" for p in spec.parameters)
    if needs_more:  # any loss will do that has one score, and no more to give
        own = calculus_of(spec).model.penalty_parameters
        spec = Spec("z^2", penalty=spec.penalty, penalty_name=spec.penalty_name, parameters=own)
    module, theta = _solver(spec), np.linspace(-5, 5, 201)
    label = LABELS[spec.labels].samples[0]
    values = np.array([module.objective([1, t], [0.0], [label], lam=1) for t in theta])

    def penalty(axes: Any) -> None:
        _curve(axes, theta, values - values[100])
        axes.set(title="Penalty, at λ = m = 1", xlabel="θ")

    def prox(axes: Any) -> None:
        axes.plot(theta, theta, color=COLORS[-1], linestyle=":", linewidth=1)
        _curve(axes, theta, module.prox(theta, 1, lam=1))
        axes.set(title="Proximal step, at rate 1", xlabel="v")

    name = spec.penalty_name or spec.name
    return picture(f"The {name} penalty", penalty), picture(f"The proximal step of {name}", prox)
