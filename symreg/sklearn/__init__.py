"""scikit-learn estimators over the generated solvers."""

from symreg.errors import require

require("sklearn", "sklearn")

from symreg.sklearn.base import _Features  # noqa: E402, F401  (older pickles look for it here)
from symreg.sklearn.classifier import Classifier  # noqa: E402
from symreg.sklearn.regressor import Regressor  # noqa: E402

__all__ = ["Classifier", "Regressor"]
