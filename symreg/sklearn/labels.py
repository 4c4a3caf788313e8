"""A classifier's labels: their classes, their order and their weights."""

import warnings
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.utils import multiclass
from sklearn.utils.class_weight import compute_class_weight

from symreg.errors import InputError
from symreg.runtime.checks import checked_weights

_RECODED = (
    " Some of scikit-learn's wrappers number text labels alphabetically before a fit. Give them y "
    "as numbers in their own order, and leave out order."
)


def classes_of(y: Any) -> tuple[Any, Any]:
    """The sorted classes, and each row's position among them."""
    classes = np.unique(y)
    multiclass.check_classification_targets(classes if len(classes) <= 2 else y)
    if len(classes) < 2:
        raise InputError("A classifier needs two classes, but y has only one class.")
    return classes, np.searchsorted(classes, y)


def declared_order(y: Any) -> Any:
    """The categories of an ordered pandas Categorical, or else None."""
    dtype = getattr(y, "dtype", None)
    return dtype.categories if dtype is not None and getattr(dtype, "ordered", False) else None


def class_order(classes: Any, order: Any) -> list[int]:
    """The positions of the classes, from the lowest to the highest.

    `order` may have others too, since a fold of the data need not hold every class.
    """
    labels = classes.tolist()
    if order is None:
        if len(labels) > 2 and isinstance(labels[0], str):
            warnings.warn(
                f"The classes are taken in alphabetical order: {' < '.join(labels)}. Give their "
                "own as order=[...], or make y an ordered Categorical.",
                stacklevel=3,
            )
        return list(range(len(labels)))
    if isinstance(order, str | set) or not np.iterable(order):
        raise InputError(f"order must list the labels from lowest to highest, not be {order!r}.")
    counts = Counter(np.asarray(order, object).tolist())
    for label in (label for label, count in counts.items() if count > 1):
        raise InputError(f"order has {label!r} more than once.")
    for label in (label for label in labels if label not in counts):
        is_recoded = isinstance(label, int) and all(isinstance(each, str) for each in counts)
        raise InputError(f"y has the class {label!r}, which order lacks.{_RECODED * is_recoded}")
    return [labels.index(label) for label in counts if label in labels]


def row_weights(class_weight: Any, classes: Any, codes: Any, sample_weight: Any) -> Any:
    """Each row's own weight, times its class's. "balanced" gives the classes equal totals."""
    if class_weight is None:
        return sample_weight
    own = (
        np.ones(len(codes)) if sample_weight is None else checked_weights(sample_weight, len(codes))
    )
    if isinstance(class_weight, Mapping):
        factors = compute_class_weight(dict(class_weight), classes=classes, y=classes)
        for k in np.flatnonzero(~np.isfinite(factors) | (factors < 0)):
            label = classes.tolist()[k]
            raise InputError(f"class_weight gives {label!r} {factors[k]:g}, which is no weight.")
    elif isinstance(class_weight, str) and class_weight == "balanced":
        totals = np.bincount(codes, own)
        factors = totals.sum() / (len(classes) * np.where(totals > 0, totals, np.inf))
    else:
        raise InputError(f"class_weight is a dictionary, 'balanced' or None, not {class_weight!r}.")
    return own * factors[codes]
