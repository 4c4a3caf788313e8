"""The picture of a cross-validated path."""

from pathlib import Path

import numpy as np

from symreg import files
from symreg.errors import one_of, require
from symreg.tables.fitting import Validation

LABELLED = 10  # coefficients, the largest first


def plot_format(path: str) -> str:
    require("matplotlib", "plot")
    return one_of("kind of picture", Path(path).suffix.lower().lstrip("."), ("png", "svg", "pdf"))


def save_plot(path: str, validation: Validation, standardized: bool) -> None:
    figure = require("matplotlib.figure", "plot").Figure(figsize=(11, 4.2), layout="constrained")
    left, right = figure.subplots(1, 2, sharex=True)
    lams, coefficients = validation.lams, validation.coefficients
    order = np.argsort(-np.abs(coefficients).max(axis=0, initial=0))
    left.plot(lams, coefficients[:, order[LABELLED:]], color="0.8", linewidth=0.7)
    lines = left.plot(lams, coefficients[:, order[:LABELLED]])
    for text in left.legend(
        lines, [validation.terms[j] for j in order[:LABELLED]], fontsize="small"
    ).get_texts():
        text.set_parse_math(False)  # a column's name is text, dollars and all
    mean = validation.mean_losses
    error = validation.losses.std(axis=0, ddof=1) / len(validation.losses) ** 0.5
    right.fill_between(lams, mean - error, mean + error, alpha=0.2)
    right.plot(lams, mean)
    left.set(title="Coefficient path", ylabel="standardized " * standardized + "coefficient")
    right.set(title="Validation curve", ylabel="held-out loss, ± one standard error")
    for axes in (left, right):
        axes.axvline(lams[validation.best], color="0.3", linestyle="--", linewidth=1)
        axes.set(xscale="log", xlabel="λ (dashed: chosen)")
    with files.replacing(path) as scratch:
        figure.savefig(scratch, format=plot_format(path), dpi=130)
