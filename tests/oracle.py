"""A second opinion that shares no code with symreg: Python runs the formula on mpmath numbers."""

import re

import mpmath as mp

FUNCTIONS = {
    **{name: getattr(mp, name) for name in ("exp", "log", "sqrt", "sign", "erf", "erfc", "pi")},
    **{name: getattr(mp, name) for name in ("sinh", "cosh", "tanh", "atan")},
    "log1p": lambda x: mp.log(1 + x),
    "expm1": lambda x: mp.exp(x) - 1,
    "sigmoid": lambda x: 1 / (1 + mp.exp(-x)),
    "softplus": lambda x: mp.log(1 + mp.exp(x)),
    "normal_cdf": mp.ncdf,
    "mpf": mp.mpf,
}


def evaluate(formula, **values):
    exact = re.sub(r"(?<![\w.])(\d+\.?\d*)", r"mpf('\1')", formula.replace("^", "**"))
    return eval(exact, FUNCTIONS | {name: mp.mpf(value) for name, value in values.items()})


def row_loss(spec, z, y, parameters):
    return evaluate(
        spec.loss, z=z, y=y, h=evaluate(spec.hypothesis, z=z, **parameters), **parameters
    )


def derivatives(spec, z, y, parameters, digits=60):
    """ℓ and three derivatives in z, by central differences."""
    with mp.workdps(digits + 100):
        step = mp.mpf(10) ** -30
        a, b, c, d, e = (row_loss(spec, z + k * step, y, parameters) for k in (-2, -1, 0, 1, 2))
        return [
            c,
            (d - b) / (2 * step),
            (d - 2 * c + b) / step**2,
            (e - 2 * d + 2 * b - a) / (2 * step**3),
        ]


def truth_and_tolerance(spec, z, y, parameters):
    """Each of ℓ, ℓ′, ℓ″ with its tolerance; None where digits run out or it has no value."""
    digits = 400 + int(min(abs(z) + abs(z - y), 800))
    with mp.workdps(digits + 100):
        try:
            rough = row_loss(spec, z, y, parameters)
            values = derivatives(spec, z, y, parameters, digits + 150)
        except ZeroDivisionError, OverflowError:
            return None
        real = all(isinstance(v, mp.mpf) and mp.isfinite(v) for v in (rough, *values))
        if not real or abs(rough - values[0]) > mp.mpf(10) ** -380 * (1 + abs(rough)):
            return None
        moved = values
        if y and not (spec.labels in ("binary", "unit") and y == 1):
            moved = derivatives(spec, z, y * (1 - mp.mpf(10) ** -25), parameters, digits + 150)
        return [
            (
                f,
                1e-13 * (abs(f) + abs(z * slope) + abs(other - f) * 1e25)
                + mp.mpf(1e-300)
                + step_error,
            )
            for f, slope, other, step_error in zip(
                values, values[1:], moved, _truncation(values), strict=False
            )
        ]


def _truncation(values):
    """Central differences are not exact where a derivative is zero."""
    return [0, *[1e-55 * sum(map(abs, values))] * 2]
