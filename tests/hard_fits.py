"""Random problems that hide their optimum, each judged by a linear program or by SciPy.

The tests run a few seeds of each. `python tests/hard_fits.py 0 1000` runs many, and lists failures.
"""

import sys
import warnings

import numpy as np
from scipy import optimize, sparse, special

import symreg

CROSS_ENTROPY = "-(y*log(h) + (1 - y)*log(1 - h))"


def pick(rng, *options):
    return options[rng.integers(len(options))]


def quietly(module, X, y, **options):
    with warnings.catch_warnings(action="ignore", category=module.FitWarning):
        return module.fit(X, y, **options)


def columns(rng, shape, kind):
    X = rng.normal(size=shape) + pick(rng, 0, 1) * rng.normal(size=(shape[0], 1))
    if kind == "near duplicate":
        X[:, 1] = X[:, 0] * (1 + 10.0 ** rng.uniform(-7, -3) * rng.normal(size=shape[0]))
    if kind == "ties":
        X = np.round(X)
    return X * 10.0 ** rng.uniform(-6, 6, shape[1]) if kind == "scales" else X


def linear_program(X, lines, weights, lam):
    """The theta for rows that each cost the largest of some lines, (slopes, shifts), in z."""
    (m, n), unit = X.shape, np.abs(X).max(axis=0) + (np.abs(X).max(axis=0) == 0)
    A = np.hstack([np.ones((m, 1)), X / unit, -X / unit])
    rows = [np.hstack([slopes[:, None] * A, -np.eye(m)]) for slopes, _ in lines]
    costs = np.concatenate([[0], lam / unit, lam / unit, weights / weights.sum()])
    solution = optimize.linprog(
        costs / np.median(costs[costs > 0]),
        np.vstack(rows),
        -np.concatenate([shifts for _, shifts in lines]),
        bounds=[(None, None), *[(0, None)] * (2 * n), *[(None, None)] * m],
    ).x
    return np.append(solution[0], (solution[1 : n + 1] - solution[n + 1 : 2 * n + 1]) / unit)


def kinked_loss(seed):
    rng = np.random.default_rng(seed)
    model, penalty = pick(rng, "quantile", "hinge"), pick(rng, "l1", "l1", None)
    shape = pick(rng, (12, 3), (60, 6), (200, 10), *[(15, 40), (30, 70)] * (2 if penalty else 0))
    X = columns(
        rng, shape, kind := pick(rng, "plain", "near duplicate", "ties", "scales", "scales")
    )
    signal = X[:, 0] / (X[:, 0].std() or 1) + pick(rng, 0, 1, 1) * rng.standard_t(3, len(X))
    weights = pick(rng, np.ones(len(X)), rng.integers(1, 4, len(X)).astype(float))
    options = {"sample_weight": weights} | ({"lam": 10 ** rng.uniform(-3, -0.5)} if penalty else {})
    if model == "quantile":
        y = np.round(signal) if kind == "ties" else signal * 10.0 ** rng.integers(-3, 4)
        tau = options["tau"] = pick(rng, 0.5, 0.1, 0.8)
        lines = [(np.full(len(y), slope), -slope * y) for slope in (-tau, 1 - tau)]
    else:
        y = 1.0 * (signal > 0)
        lines = [(0 * y, 0 * y), (1 - 2 * y, np.ones(len(y)))]
    module = symreg.solver(model, penalty=penalty)
    result = quietly(module, pick(rng, X, X, sparse.csr_array(X)), y, **options)
    assert result.converged, result.message
    best = linear_program(X, lines, weights, options.get("lam", 0))
    rounding = 1e-14 * (np.abs(y).mean() + np.abs(X * best[1:]).sum(axis=1).mean())
    found, least = (module.objective(theta, X, y, **options) for theta in (result.theta, best))
    assert found <= least * (1 + 1e-8) + rounding, (found, least)


def huge_label(seed):
    """A robust loss has one slope for all far labels, so a modest outlier is the oracle."""
    rng = np.random.default_rng(seed)
    model = pick(rng, "quantile", "quantile", "huber", "logcosh", "pseudo_huber")
    penalty, m = pick(rng, None, "l1", "l2"), pick(rng, 15, 40, 300)
    X = rng.uniform(-1, 1, (m, 2)) * pick(rng, 1, 1e3)
    y = 1 + X @ [2, -1] / X.std() + pick(rng, 0, 1) * rng.normal(size=m)
    rows, signs = rng.choice(m, pick(rng, 1, 2), replace=False), rng.choice([-1, 1], 2)
    X[rows], options = X[rows] / 10, {"lam": 0.03} if penalty else {}
    module, thetas = symreg.solver(model, penalty=penalty), []
    for size in (1e5, 10.0 ** rng.integers(9, 40)):
        y[rows] = size * signs[: len(rows)]
        result = module.fit(X, y, **options)
        assert result.converged
        thetas.append(result.theta)
    y[rows] = 1e5 * signs[: len(rows)]
    modest, huge = (module.objective(theta, X, y, **options) for theta in thetas)
    assert huge <= modest + 1e-7, (huge - modest, thetas)


def huge_cell(seed):
    """A row that a huge cell puts far on its own side adds nothing, so SciPy may leave it out."""
    rng = np.random.default_rng(seed)
    penalty, m = pick(rng, None, "l2", "l1"), pick(rng, 40, 300, 300, 110_000)
    X, lam = rng.normal(size=(m, 3)), 1e-3 * bool(penalty)
    y = 1.0 * (rng.random(m) < special.expit(X @ [1.5, -0.5, 0]))
    A, signs = np.insert(X[1:], 0, 1, axis=1), 2 * y[1:] - 1
    module, options = symreg.solver("logistic", penalty=penalty), {"lam": lam} if penalty else {}

    def objective(theta):
        size = np.abs(theta[1:]).sum() if penalty == "l1" else theta[1:] @ theta[1:] / (2 * m)
        return np.logaddexp(0, -signs * (A @ theta)).sum() / m + lam * size

    best = optimize.minimize(objective, np.zeros(4), method="SLSQP", tol=1e-14)
    if best.x[1] > 0.1 and np.abs(best.x).max() < 15:
        X[0, 0] = (2 * y[0] - 1) * 10.0 ** rng.integers(6, 25)
        result = module.fit(pick(rng, X, sparse.csr_array(X)), y, **options)
        assert result.converged
        assert objective(result.theta) <= best.fun + 1e-10, (result.theta, best.x)


def codes_for_gaps(seed):
    """With one code in two columns of some rows, SciPy can fit their sum and their difference."""
    rng = np.random.default_rng(seed)
    model, penalty = pick(rng, "linear", "huber", "logcosh"), pick(rng, None, "l2", "l1", "l1")
    X, code = rng.normal(size=(pick(rng, 40, 200), 4)), pick(rng, 999_999, 999_999_999)
    y, module = X @ [1, -1, 0.5, 0] + rng.normal(size=len(X)), symreg.solver(model, penalty=penalty)
    X[:3, :2], options = code, {"lam": 0.02} if penalty else {}

    def objective(u):
        return module.objective([u[0], u[1] + u[2] / code, -u[1], *u[3:]], X, y, **options)

    best = optimize.minimize(objective, [0, 1, 0, 0.5, 0.1], method="Powell", tol=1e-10)
    result = module.fit(X, y, **options)
    assert result.converged
    assert module.objective(result.theta, X, y, **options) <= best.fun + 1e-6


def near_duplicates(seed):
    """The columns' difference, scaled up, spans the same scores and is easy to fit."""
    rng = np.random.default_rng(seed)
    model, m = pick(rng, "linear", "logistic", "poisson", "huber"), pick(rng, 100, 2_000, 50_000)
    plain, gap = rng.normal(size=(m, 7)), 10.0 ** rng.uniform(-8, -3)
    z = plain[:, :3] @ [0.5, 0.4, -0.3]
    labels = {
        "logistic": 1.0 * (rng.random(m) < special.expit(z)),
        "poisson": rng.poisson(np.exp(z)),
    }
    y, X, module = labels.get(model, z + rng.normal(size=m)), plain.copy(), symreg.solver(model)
    X[:, 1] = X[:, 0] + gap * plain[:, 1]
    plain[:, 1] = (X[:, 1] - X[:, 0]) / gap
    best = optimize.minimize(
        module.objective, np.zeros(8), (plain, y), jac=module.gradient, tol=1e-10
    )
    result = module.fit(X, y)
    assert result.converged
    assert module.objective(result.theta, X, y) <= best.fun + 1e-9 + 1e-16 / gap


BOUNDED = {  # each with its ends, and labels from scores
    "log-binomial": (
        {"loss": CROSS_ENTROPY, "hypothesis": "exp(z)", "labels": "binary"},
        -np.inf,
        0,
    ),
    "linear probability": ({"loss": CROSS_ENTROPY, "labels": "binary"}, 0, 1),
    "identity Poisson": ({"loss": "h - y*log(h)", "labels": "nonnegative"}, 0, np.inf),
    "power": ({"loss": "z^1.5 - (y - 1)*z", "labels": "nonnegative"}, 0, np.inf),
}


def boundary(seed):
    rng = np.random.default_rng(seed)
    (choices, low, high), penalty = (
        pick(rng, *BOUNDED.values()),
        pick(rng, None, None, "ridge", "l1"),
    )
    m, n = pick(rng, (12, 1), (40, 2), (150, 4))
    X = pick(rng, rng.random((m, n)), rng.integers(3, size=(m, n)) / 2)
    mean = np.clip(pick(rng, 0.6, 1.6) * (X.mean(axis=1) - 0.5) + 0.5, 0, 1)
    y = rng.random(m) < mean if choices["labels"] == "binary" else rng.poisson(4 * mean**2)
    X, y = X * pick(rng, 1, 1, 1e3) + pick(rng, 0, 0, 50), 1.0 * y
    options = {"lam": 0.01} if penalty else {}
    options |= pick(
        rng,
        {},
        {},
        {"offset": 0.05 * rng.random(m)},
        {"sample_weight": 10 ** rng.uniform(-2, 2, m)},
    )
    if y.min() == y.max():
        return
    module = symreg.solver(**choices, penalty=penalty)
    result = quietly(module, X, y, **options)
    if "separation" in result.message and low == -np.inf and not penalty:
        return
    assert result.converged, result.message
    A = np.insert((X - X.mean(axis=0)) / (unit := X.std(axis=0) + 1e-9), 0, 1, axis=1)
    z = X @ result.coef + result.intercept + (offset := options.get("offset", 0))
    assert low <= z.min() and z.max() <= high
    assert (
        result.on_boundary == (min(z.min() - low, high - z.max()) < 1e-7)
        or 1e-11 < min(z.min() - low, high - z.max()) < 1e-5
    )

    def objective(centred):
        theta = np.append(centred[0] - centred[1:] @ (X.mean(axis=0) / unit), centred[1:] / unit)
        return min(module.objective(theta, X, y, **options), 1e6)

    inside = optimize.LinearConstraint(A, low + 1e-10 - offset, high - 1e-10 - offset)
    start = np.append(np.clip(0.5, low + 0.5, high - 0.5), np.zeros(n))
    best = optimize.minimize(objective, start, method="SLSQP", constraints=inside, tol=1e-13)
    assert module.objective(result.theta, X, y, **options) <= objective(best.x) + 1e-9


def separation(seed):
    """A linear program says whether some direction moves rows only toward their labels."""
    rng = np.random.default_rng(seed)
    model = pick(rng, "logistic", "logistic", "probit", "cloglog", "poisson", "tweedie")
    is_count = model in ("poisson", "tweedie")
    m, n = pick(rng, (8, 2), (12, 4), (15, 3), (40, 5), (300, 6))
    X = np.where(
        rng.random(n) < 0.5, rng.normal(size=(m, n)), rng.random((m, n)) < pick(rng, 0.05, 0.3)
    )
    z = X @ rng.normal(size=n) * pick(rng, 1, 5) / n**0.5
    y = (
        rng.poisson(np.exp(np.minimum(z, 3) - 1))
        if is_count
        else 1 * (rng.random(m) < special.expit(z))
    )
    A = np.insert(X, 0, 1, axis=1)
    toward, is_free = A * np.where(y > 0, 1, -1)[:, None], (y == 0) | (not is_count)
    bounds = optimize.LinearConstraint(toward, 0, is_free.astype(float))
    is_separated = (
        optimize.milp(-toward.sum(axis=0), constraints=bounds, bounds=(-np.inf, np.inf)).fun < -0.5
    )
    X = X * 10.0 ** rng.integers(-3, 4, n)
    result = quietly(
        symreg.solver(model), pick(rng, X, X, sparse.csr_array(X)), y, tol=pick(rng, 1e-9, 1e-4)
    )
    assert ("separation" in result.message) == is_separated, result.message
    assert result.converged != is_separated, result.message


KINDS = [kinked_loss, huge_label, huge_cell, codes_for_gaps, near_duplicates, boundary, separation]

if __name__ == "__main__":
    warnings.simplefilter("error")
    for kind in [kind for kind in KINDS if kind.__name__ in sys.argv[3:]] or KINDS:
        seeds, failures = range(int(sys.argv[1]), int(sys.argv[2])), 0
        for seed in seeds:
            try:
                kind(seed)
            except Exception as error:
                failures += 1
                print(kind.__name__, seed, repr(error)[:200].replace("\n", " "))
        print(f"{kind.__name__}: {failures} failures in {len(seeds)}")
