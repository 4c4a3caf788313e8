"""Standard errors, intervals and p-values for unpenalized smooth fits, from the derived Hessian."""

from symreg.inference.covariance import NoInference
from symreg.inference.fitting import infer, inference_for
from symreg.inference.result import Inference

__all__ = ["Inference", "NoInference", "infer", "inference_for"]
