"""The course's pictures. Each comes from a real run of a generated solver, on simulated data."""

import warnings
from functools import cache

import numpy as np
from site_bulk import hold
from symreg.generated import lasso, logistic, logistic_l2, ridge

from symreg.pages import plots


def _two_classes(rows=120):
    rng = np.random.default_rng(3)
    X = rng.normal(size=(rows, 2))
    return X, (X @ [1.5, -1.0] + rng.logistic(size=rows) > 0).astype(float)


@cache
def descent():
    X, y = _two_classes()

    def draw(axes):
        for alpha in (0.1, 0.5, 3, 30):
            with warnings.catch_warnings(action="ignore"):  # the largest rate is meant to fail
                history = logistic.gradient_descent(X, y, alpha=alpha, iterations=40).history
            axes.plot([logistic.objective(np.zeros(3), X, y), *history], label=f"α = {alpha}")
        axes.axhline(logistic.fit(X, y).objective, color=plots.COLORS[-1], linestyle=":")
        axes.set(
            xlabel="step", ylabel="J", title="Gradient descent on the logistic loss", ylim=(0.4, 1)
        )
        axes.legend(ncols=2, loc="upper right")

    return hold(plots.row(plots.picture("J at each step, for four rates", draw, (5, 3.2))))


def _powers(points, degree=6):
    a, b = points.T
    return np.column_stack(
        [a ** (i - j) * b**j for i in range(1, degree + 1) for j in range(i + 1)]
    )


@cache
def boundaries():
    rng = np.random.default_rng(1)
    points = rng.uniform(-1, 1, size=(110, 2))
    y = (np.hypot(*points.T) + 0.15 * rng.normal(size=110) < 0.75).astype(float)
    axis = np.linspace(-1.05, 1.05, 90)
    grid = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)

    def picture(lam):
        def draw(axes):
            theta = logistic_l2.fit(_powers(points), y, lam=lam).theta
            for label, marker in ((1, "o"), (0, "x")):
                axes.plot(*points[y == label].T, marker, markersize=3)
            h = logistic_l2.predict(theta, _powers(grid)).reshape(90, 90)
            axes.contour(axis, axis, h, [0.5], colors=plots.COLORS[2])
            axes.set(title=f"λ = {lam:g}", xlabel="x₁")

        return plots.picture(f"The decision boundary at λ = {lam:g}", draw, (3.1, 3.1))

    return hold(plots.row(*map(picture, (1e-5, 0.3, 30))))


@cache
def paths():
    rng = np.random.default_rng(5)
    X = rng.normal(size=(60, 7)) + 0.5 * rng.normal(size=(60, 1))
    y = X @ [2, -1.4, 0.8, 0, 0, 0, 0] + rng.normal(size=60)

    def picture(name, module):
        def draw(axes):
            fits = module.path(X, y, np.geomspace(30, 0.003, 100))
            axes.plot([fit.lam for fit in fits], [fit.coef for fit in fits])
            axes.set(xscale="log", xlabel="λ", title=name)
            axes.set_xticks([0.01, 0.1, 1, 10], ["0.01", "0.1", "1", "10"])

        return plots.picture(f"{name} coefficients against λ", draw, (4, 3))

    return hold(plots.row(picture("Ridge", ridge), picture("Lasso", lasso)))
