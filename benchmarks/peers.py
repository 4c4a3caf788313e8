"""Each way to solve a case, as a function from a tolerance to one theta for each strength."""

import celer
import glum
import numpy as np
import skglm
import statsmodels.api as sm
from scipy import sparse
from sklearn import linear_model as lm

import symreg
from benchmarks.cases import L1_RATIO, QUANTILE


def ours(case):
    X, y = case.arrays
    module = symreg.solver(case.loss, penalty=case.penalty)
    options = {"tau": QUANTILE} if case.loss == "quantile" else {}
    lams = case.strengths * (len(y) if case.penalty == "l2" else 1)
    if case.is_path:
        return lambda tol: [fit.theta for fit in module.path(X, y, lams, tol=tol)]
    options |= {"lam": lams[0]} if case.penalty else {}
    return lambda tol: module.fit(X, y, tol=tol, **options).theta


def peers(case):
    """The likely fastest come first, so that the rest can be given up on sooner."""
    X, y = case.arrays
    (m, n), ratio = X.shape, L1_RATIO[case.penalty]
    is_dense, is_small = not sparse.issparse(X), X.size < 500_000

    def estimator(make, convert=lambda alpha: alpha):
        def solve(tol):
            model, thetas = make(tol), []
            if case.is_path and "warm_start" in model.get_params():
                model.set_params(warm_start=True)
            for alpha in case.strengths:
                model.alpha = convert(alpha)
                model.fit(X, y)
                thetas.append(np.append(model.intercept_, model.coef_))
            return thetas

        return solve

    def centred(path, **options):
        def solve(tol):
            mean = X.mean(axis=0)
            coefficients = path(
                np.subtract(X, mean, order="F"),
                y - y.mean(),
                alphas=case.strengths,
                tol=tol,
                **options,
            )[1].T
            return np.column_stack([y.mean() - coefficients @ mean, coefficients])

        return solve

    found = {}
    if case.loss == "quantile":
        if not ratio:
            found["statsmodels"] = lambda tol: (
                sm.QuantReg(y, sm.add_constant(X)).fit(QUANTILE, p_tol=tol, max_iter=5_000).params
            )
        for solver in ("highs-ipm", "highs")[: 2 if is_small else 1]:
            found[f"scikit-learn {solver}"] = estimator(
                lambda tol, solver=solver: lm.QuantileRegressor(quantile=QUANTILE, solver=solver)
            )
        return found
    newton = ["newton-cholesky"] * (n <= 2_000)
    if case.loss == "logistic":
        solvers = (
            ["liblinear"] + ["saga"] * is_small
            if ratio
            else [*newton, "lbfgs", "newton-cg"]
            + ["liblinear"] * (bool(case.penalty) and (is_small or not is_dense))
        )
        if ratio:
            found["skglm"] = estimator(
                lambda tol: skglm.SparseLogisticRegression(tol=tol, max_iter=100)
            )
        for solver in solvers:
            # liblinear penalizes the intercept; a large intercept_scaling all but undoes that.
            found[f"scikit-learn {solver}"] = estimator(
                lambda tol, solver=solver: lm.LogisticRegression(
                    solver=solver,
                    l1_ratio=ratio,
                    tol=tol,
                    intercept_scaling=1e3,
                    max_iter=200 if solver in ("liblinear", "saga") else 10_000,
                ),
                convert=lambda alpha: m * alpha,
            )
    elif case.loss != "linear":
        regressor = {"poisson": lm.PoissonRegressor, "gamma": lm.GammaRegressor}[case.loss]
        for solver in [] if ratio else [*newton, "lbfgs"]:
            found[f"scikit-learn {solver}"] = estimator(
                lambda tol, solver=solver: regressor(solver=solver, tol=tol, max_iter=10_000)
            )
    elif not ratio:
        for solver in ["cholesky"] * is_dense + ["lsqr", "sparse_cg"]:
            found[f"scikit-learn {solver}"] = estimator(
                lambda tol, solver=solver: lm.Ridge(solver=solver, tol=tol),
                convert=lambda alpha: m * alpha,
            )
        if case.is_path:

            def by_svd(tol):
                model = lm.Ridge(m * case.strengths, solver="svd").fit(X, np.tile(y[:, None], 100))
                return np.column_stack([model.intercept_, model.coef_])

            found["scikit-learn svd"] = by_svd
        if not case.penalty:
            found["scikit-learn lstsq"] = estimator(lambda tol: lm.LinearRegression())
    elif case.is_path:
        found["scikit-learn"] = centred(lm.enet_path, l1_ratio=ratio, max_iter=5_000)
        found["celer"] = centred(celer.celer_path, pb="lasso", l1_ratio=ratio, max_iter=100)
        found["skglm"] = estimator(lambda tol: skglm.ElasticNet(l1_ratio=ratio, tol=tol))
    else:
        for gram in [True, False] if is_dense and m > n else [False]:
            found["scikit-learn" + " Gram" * gram] = estimator(
                lambda tol, gram=gram: lm.ElasticNet(
                    l1_ratio=ratio,
                    tol=tol,
                    precompute=gram,
                    max_iter=5_000 if gram or is_small else 300,
                )
            )
        found["skglm"] = estimator(
            lambda tol: (
                skglm.Lasso(tol=tol) if ratio == 1 else skglm.ElasticNet(l1_ratio=ratio, tol=tol)
            )
        )
        found["celer"] = estimator(lambda tol: celer.ElasticNet(l1_ratio=ratio, tol=tol))
    family = {"linear": "normal", "logistic": "binomial"}.get(case.loss, case.loss)
    if n <= 2_000:  # glum forms the whole Hessian, and its L-BFGS fails on SciPy 1.18
        found["glum"] = estimator(
            lambda tol: glum.GeneralizedLinearRegressor(
                family=family, l1_ratio=ratio, gradient_tol=tol
            )
        )
    return found
