"""What the functions of a module with estimated or varied parameters call."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from symreg.runtime.arrays import Array, Kernel
from symreg.runtime.checks import checked_table, checked_theta, require_finite
from symreg.runtime.joint.fitting import fit_jointly
from symreg.runtime.joint.free import Free, JointLoss, pairs_of
from symreg.runtime.joint.minimizer import JointMethod, Minimizer
from symreg.runtime.joint.path import joint_path
from symreg.runtime.joint.problem import Problem, checked_features, own_table
from symreg.runtime.joint.start import first_joint_point
from symreg.runtime.loss import Loss, linear_scores
from symreg.runtime.model import Given, Model, checked_grid, checked_limits, rows_of
from symreg.runtime.objective import Point


def fitted_in(result: Any) -> dict[str, Any]:
    """A result's parameters, with finite values for those at an edge; none for a plain theta."""
    if isinstance(result, Mapping):
        return dict(result)
    return {**getattr(result, "parameters", {}), **getattr(result, "edges", {})}


class JointModel(NamedTuple):
    """A free parameter is None in `values` unless the caller gave it one."""

    model_for: Callable[..., Model]  # in z alone, given every parameter's value
    kernel: Kernel
    free: Sequence[Free]
    predictors: Sequence[str]  # the parameters that h depends on
    method: JointMethod
    features: Any
    values: dict[str, Any]

    def held(self, theta: Any, X: Any, needed: Sequence[str] = ()) -> Model:
        """With each free parameter as given, as `theta` has it if that is a result, or default."""
        known = {p.name: p.default for p in self.free if p.name not in needed} | fitted_in(theta)
        known |= {name: value for name, value in self.values.items() if value is not None}
        for name in (name for name in needed if name not in known):
            raise ValueError(
                f"h depends on {name}: give its value, or the result in place of theta"
            )
        return self.model_for(**known | self._by_row(known, X, theta))

    def predict_parameters(self, result: Any, X: Any) -> dict[str, Any]:
        return self._by_row(fitted_in(result), X, result)

    @np.errstate(all="ignore")
    def _by_row(self, known: dict[str, Any], X: Any, result: Any) -> dict[str, Any]:
        features = checked_features(self.features, self.free)
        values = {p.name: known[p.name] for p in self.free if p.name in known}
        for p in (p for p in self.free if p.varies and np.ndim(values.get(p.name, 0))):
            table = checked_table(X)
            if features.get(p.name) is not None:
                table = own_table(p.name, features[p.name], table.shape[0])
            elif p.name in getattr(result, "own_features", ()):
                raise ValueError(f"{p.name} was fitted on features of its own, so pass `features`")
            scores = p.value(linear_scores(p.name, values[p.name], table))
            low, high = sorted(p.ends)
            values[p.name] = np.clip(scores, np.nextafter(low, high), np.nextafter(high, low))
        return values

    def predict(self, theta: Any, X: Any, offset: Any) -> Array:
        unused = {p.name: p.default for p in self.free if p.name not in self.predictors}
        model = self._replace(values=self.values | unused).held(theta, X, self.predictors)
        return model.loss.predict(theta, X, offset)

    def row_derivatives(self, loss_for: Callable[..., Loss], z: Any, y: Any) -> Any:
        pairs = pairs_of(range(count := len(self.free) + 1))
        loss = loss_for(**self.values)
        value, *terms = loss.on_arguments(self.kernel, z, y, 1 + count + len(pairs))
        curvatures = np.empty((count, count, *value.shape))
        for (first, second), each in zip(pairs, terms[count:], strict=True):
            curvatures[first, second] = curvatures[second, first] = each
        return value, np.array(terms[:count]), curvatures

    @np.errstate(all="ignore")
    def objective(self, theta: Any, given: Given) -> float:
        model = self.held(theta, given[0])
        known = fitted_in(theta) | {k: v for k, v in self.values.items() if v is not None}
        varied = [known[p.name] for p in self.free if p.varies and np.ndim(known.get(p.name, 0))]
        penalty = (
            model.penalty.for_rows(rows_of(model.loss, given)[2].m) if varied else model.penalty
        )
        extra = sum(penalty.terms(np.ravel(each).astype(float)).values.sum() for each in varied)
        return model.objective(theta, given) + float(extra)

    def gradient(self, theta: Any, given: Given) -> Array:
        return self.held(theta, given[0]).gradient(theta, given)

    def hessian(self, theta: Any, given: Given) -> Array:
        return self.held(theta, given[0]).hessian(theta, given)

    def gradient_descent(self, X: Any, *arguments: Any) -> Any:
        return self.held(None, X).gradient_descent(X, *arguments)

    def fit(self, given: Given, intercept: bool, tol: float, max_iter: int, start: Any) -> Any:
        if not self._fitted():
            return self._in_z().fit(given, intercept, tol, max_iter, start)

        def task(minimizer: Minimizer) -> Any:
            point = None if start is None else starting_point(minimizer.problem, start)
            return fit_jointly(minimizer, point)

        return self._run(task, given, intercept, tol, max_iter)

    def path(self, given: Given, intercept: bool, tol: float, max_iter: int, *grid: Any) -> Any:
        if not self._fitted():
            return self._in_z().path(given, intercept, tol, max_iter, *grid)
        options = checked_grid(*grid)
        return self._run(lambda each: joint_path(each, *options), given, intercept, tol, max_iter)

    def _fitted(self) -> list[Free]:
        return [p for p in self.free if self.values[p.name] is None]

    def _in_z(self) -> Model:
        features = checked_features(self.features, self.free)
        for p in (p for p in self.free if self.values[p.name] is not None):
            if p.name in features or (p.varies and np.ndim(self.values[p.name])):
                raise ValueError(f"to fix {p.name}, give it one number and no features")
        return self.model_for(**self.values | {p.name: p.default for p in self._fitted()})

    @np.errstate(all="ignore")
    def _run(self, task: Callable[..., Any], given: Given, intercept: bool, *limits: Any) -> Any:
        loss, model = JointLoss(self.kernel, self.free, self._fitted()), self._in_z()
        try:
            problem = Problem(model, loss, given, self.features or {}, bool(intercept))
            return task(Minimizer(problem, self.method, *checked_limits(*limits)))
        except FloatingPointError as error:  # a NaN in X is the likeliest cause
            require_finite(checked_table(given[0]))
            raise ValueError(str(error)) from None


def starting_point(problem: Problem, start: Any) -> Point:
    """`start` is a theta for z, or a result."""
    objective, data, known = problem.objective, problem.objective.data, fitted_in(start)
    theta = np.zeros(data.size)
    theta[data.entries[0]] = checked_theta("start", start, len(data.entries[0]))
    if any(p.name not in known for p in objective.joint.fitted):
        return first_joint_point(objective, data.centred(theta * data.layout.live))
    for score, p in enumerate(objective.joint.fitted, 1):
        if np.ndim(value := known[p.name]):
            theta[data.entries[score]] = checked_theta(p.name, value, len(data.entries[score]))
        else:
            theta[score] = p.score(np.float64(value))
    return objective.at(data.centred(theta * data.layout.live))
