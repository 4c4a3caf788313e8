"""The covariance of θ and of any fitted parameters, each of which has a score of its own."""

from types import ModuleType
from typing import Any

import numpy as np

from symreg.inference.covariance import (
    INVERSE_HESSIAN,
    SANDWICH,
    Array,
    Design,
    gram,
    inverse_of,
    spans,
    uncentred,
)
from symreg.inference.result import Inference
from symreg.inference.sample import Sample
from symreg.loading import load
from symreg.model.spec import Spec
from symreg.predictor import Predictor


def score_inference(spec: Spec, fit: Any, sample: Sample) -> Inference:
    module, inputs, y, weights = load(spec), sample.inputs, sample.y, sample.weights
    # A parameter at its edge is held there, which leaves the limiting model.
    free = [name for name in module.FACTS["links"] if name not in fit.edges]
    designs = [Design(inputs.X, sample.has_intercept)]
    for name in free:
        is_varied, no_columns = np.ndim(fit.parameters[name]), np.empty((len(y), 0))
        designs.append(Design(inputs.features.get(name, inputs.X) if is_varied else no_columns))
    predictor = Predictor.of(module, fit)
    z, values = predictor.scores(inputs), predictor.row_values(inputs)
    slopes, curvatures = _derivatives(module, z, y, values, free)
    inverse = inverse_of(gram(designs, weights * curvatures))
    kind, degrees = module.FACTS["likelihood"], np.inf
    method = INVERSE_HESSIAN
    if kind == "scaled" and not fit.parameters:  # it is a likelihood only in z
        expected = module.row_hessian(z, predictor.predictions(inputs), **values)
        inverse = inverse * (weights @ (slopes[0] ** 2 / expected) / sample.spare)
        method += ", times the Pearson estimate of dispersion"
        degrees = sample.spare if module.FACTS["quadratic"] else np.inf
    elif kind != "exact":
        inverse = inverse @ gram(designs, weights * slopes * slopes[:, None]) @ inverse
        method = SANDWICH
    positions = dict(zip(free, spans(designs)[1:], strict=True))
    ranges = {parameter.name: parameter.range for parameter in spec.parameters}
    covariance = uncentred(designs, inverse)
    return Inference(fit, method, covariance, float(degrees), None, positions, ranges)


def _derivatives(
    module: ModuleType, z: Array, y: Array, values: dict[str, Any], free: list[str]
) -> tuple[Array, Array]:
    """Each row's slopes and curvatures, in z and in the scores of `free`."""
    if not free:
        _, slopes, curvatures = module.row_terms(z, y, **values)
        return slopes[None], curvatures[None, None]
    _, slopes, curvatures = module.row_derivatives(z, y, **values)
    scores = [0, *(1 + list(module.FACTS["links"]).index(name) for name in free)]
    return slopes[scores], curvatures[np.ix_(scores, scores)]
