"""Generated kernels against mpmath, at random points that the generator never saw.

`python tests/kernel_sweep.py POINTS [NAME ...]` tries so many for each of those losses, or for all
of them, and prints each fault.
"""

import math
import sys
import warnings
import zlib

import numpy as np
import oracle
from unseen_losses import CROSS_ENTROPY, HARDER, LIKELIHOODS, SPELLINGS, UNSEEN

import symreg
from symreg import catalog
from symreg.model.spec import resolve

SCALAR = [name for name in catalog.MODELS if resolve(name).labels not in ("classes", "ordered")]
CATALOG = {name: {"model": name} for name in SCALAR if not resolve(name).penalty}
LOSSES = {f"{name} loss" if name in CATALOG else name: v for name, v in (UNSEEN | HARDER).items()}
LOSSES |= {h: {"loss": CROSS_ENTROPY, "hypothesis": h, "labels": "unit"} for h in SPELLINGS}
DENSITIES = {f"{name} density": choices for name, choices in LIKELIHOODS.items()}
FREE = {name: [p.name for p in resolve(name).parameters if p.is_free] for name in CATALOG}
VARIED = {f"varied {name}": {"model": name, "vary": free} for name, free in FREE.items() if free}
CHOICES = CATALOG | VARIED | LOSSES | DENSITIES

BLOCK = 500  # rows: enough for a kernel to look counts up in a table, as it does in a fit


def _power(rng, low, high):
    return 10 ** rng.uniform(low, high)


def _label(rng, labels):
    size = _power(rng, *rng.choice([(-2, 2), (-2, 2), (-6, 6)]))
    options = {
        "real": [0, size, -size],
        "binary": [0, 1],
        "unit": [0, 1, rng.random()],
        "proportion": [rng.random(), size / (1 + size)],
        "nonnegative": [0, 1, size, round(size)],
        "positive": [1, size, size],
        "count": [0, rng.integers(1, 12), math.ceil(size)],
    }
    return rng.choice(options[labels])


def _parameter(rng, p, y):
    low, high = p.range.low, p.range.high
    if p.mode == "column" and p.whole:  # such as the number of trials, which is y or more
        return _label(rng, p.limits) + y * (p.limits == "count")
    if not p.is_free:
        value = p.default * _power(rng, -0.5, 0.5)
        return value if value in p.range and low > -math.inf else p.default
    size = _power(rng, *rng.choice([(-1, 1), (-3, 3), (-6, 12)]))
    if math.isfinite(high):
        return low + (high - low) / (1 + size) if math.isfinite(low) else high - size
    return low + size if math.isfinite(low) else rng.choice([-1, 1]) * _power(rng, -4, 1)


def _centre(rng, spec, y):
    """Often the score that predicts y, since the loss's terms cancel most there."""
    if spec.labels == "real":
        return y
    if rng.random() < 0.5 or y <= 0:
        return 0
    odds = y / (1 - y) if y < 1 else 1
    return {"z": y, "exp(z)": math.log(y), "sigmoid(z)": math.log(odds)}.get(spec.hypothesis, 0)


def random_point(rng, spec):
    y = _label(rng, spec.labels)
    distance = rng.choice([_power(rng, -12, 0), _power(rng, -1, 2), rng.uniform(0, 750)])
    formulas = " ".join(spec.formulas.values())
    # These need more digits than the oracle has, unless they stay nearer.
    if "1-exp(-exp" in formulas.replace(" ", "") or "1 - exp(-h" in formulas:
        distance %= 6
    if not spec.density and spec.likelihood == "none" and ("erf" in formulas or "cdf" in formulas):
        distance %= 25
    point = {"z": _centre(rng, spec, y) + rng.choice([-1, 1]) * distance, "y": y}
    point |= {p.name: _parameter(rng, p, y) for p in spec.parameters}
    return {name: float(value) for name, value in point.items()}


def computed_values(module, spec, point, neighbour):
    """Each way that the module gives an output: the function, that output, and its value.

    Every other row of a block is the neighbour's, which may be in another case or regime.
    """
    block = {name: np.resize([point[name], neighbour[name]], BLOCK) for name in point}
    parameters = {p.name: point[p.name] for p in spec.parameters}
    columns = {p.name: block[p.name] for p in spec.parameters if p.mode == "column"}
    varied = {p.name: block[p.name] for p in spec.parameters if p.is_free}
    z, y = block["z"], block["y"]
    fused = module.row_terms(z, y, **parameters | columns)
    for order, name in enumerate(("row_loss", "row_gradient", "row_hessian")):
        yield name, (0,) * order, getattr(module, name)(z[:1], y[:1], **parameters)[0]
        yield "row_terms", (0,) * order, fused[order][0]
    # A fit calls this same kernel, with a number or with a value a row for each parameter.
    for given in (columns, columns | varied) if varied else ():
        terms = module.row_derivatives(z, y, **parameters | given)
        for output in oracle.outputs(len(varied) + 1):
            yield "row_derivatives", output, terms[len(output)][*output, 0]


def wrong_values(choices, count, seed):
    """The faults, and the share of the values that the oracle could judge."""
    spec, module, rng = resolve(**choices), symreg.solver(**choices), np.random.default_rng(seed)
    outputs = oracle.outputs(1 + sum(p.is_free for p in spec.parameters))
    wrong, judged = {}, 0
    for index in range(count):
        truth = oracle.Truth(spec, point := random_point(rng, spec))
        judged += sum(value is not None for value in truth.values)
        for name, output, value in computed_values(module, spec, point, random_point(rng, spec)):
            place = outputs.index(output)
            if truth.values[place] is not None and not truth.allows(place, value):
                exact = float(truth.values[place])
                wrong[index, output] = f"{name} {output} at {point}: {value}, not {exact}"
    return list(wrong.values()), judged / (count * len(outputs))


def seed_of(name):
    return zlib.crc32(name.encode())


if __name__ == "__main__":
    warnings.simplefilter("error", RuntimeWarning)
    points = int(sys.argv[1])
    for name in sys.argv[2:] or CHOICES:
        faults, share = wrong_values(CHOICES[name], points, [seed_of(name), points])
        print(f"{name}: {len(faults)} wrong, {share:.0%} judged", *faults, sep="\n  ", flush=True)
