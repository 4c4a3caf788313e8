"""Pictures drawn from generated modules, as inline SVG that follows the page's colours."""

import html
import io
import re
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from symreg.errors import require
from symreg.loading import load
from symreg.model.ranges import LABELS
from symreg.model.spec import Spec

COLORS = ("#3d85e0", "#e8710a", "#1fa463", "#c458d6", "#d9434e", "#17a2b8", "#a68a00", "#8d8d8d")
_INK = "#010203"  # stands for the text's colour until the SVG is written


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


@cache
def loss_pictures(spec: Spec) -> tuple[str, ...]:
    """ℓ, ℓ′ and ℓ″ against the score, for two labels."""
    module, domain = load(spec), LABELS[spec.labels]
    labels = (1, 0) if domain.is_probability else (2, 0.5) if domain.outside(0) else (2, 0)
    z = (
        np.linspace(-4, 4, 240)
        if domain.range.low or domain.is_probability
        else np.linspace(-2, 2.5, 240)
    )

    def draw(order: int, title: str) -> str:
        def curves(axes: Any) -> None:
            for label in labels:
                _curve(axes, z, module.row_terms(z, label)[order], f"y = {label}")
            axes.set(title=title, xlabel="z")
            if not order:
                axes.legend()

        return picture(f"{title} of {spec.name}", curves)

    return tuple(draw(*item) for item in enumerate(("Loss ℓ", "Slope ℓ′", "Curvature ℓ″")))


@cache
def penalty_pictures(spec: Spec) -> tuple[str, str]:
    """The penalty and its proximal step, at λ = 1, one row and a rate of 1."""
    module, theta = load(spec), np.linspace(-5, 5, 201)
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
