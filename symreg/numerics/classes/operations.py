"""Operations across the classes of a K x m array."""

from symreg.numerics.gammas import Opaque


class Operation(Opaque):
    template = ""
    stem = ""  # of a name for the result
    is_by_class = False  # the result has an entry for each class


def _operation(name: str, template: str, stem: str, is_by_class: bool = False) -> type[Operation]:
    traits = {"template": template, "stem": stem, "is_by_class": is_by_class}
    return type(name, (Operation,), traits)


Count = _operation("Count", "{0}.dtype.type({0}.shape[0])", "K")  # an int fails in 1/(K - 2)
Places = _operation("Places", "_places({})", "places")  # of one class a row, in the flat array
Pick = _operation("Pick", "{}.take({})", "{0}_{1}")
Set = _operation("Set", "_set({}, {}, {})", "{0}", True)
Spread = _operation("Spread", "np.full_like({1}, {0})", "{0}", True)
Total = _operation("Total", "{}.sum(axis=0)", "sum_{0}")
Largest = _operation("Largest", "{}.max(axis=0)", "largest_{0}")
Leader = _operation("Leader", "{}.argmax(axis=0)", "leader")
Across = _operation("Across", "{}[:, None]", "{0}_k", True)  # for the second class of a pair
Item = _operation("Item", "{}.{}", "{1}")
Pairs = _operation("Pairs", "_pairs({}, {})", "pairs", True)
WithDiagonal = _operation("WithDiagonal", "_with_diagonal({}, {})", "pairs", True)
WithClass = _operation("WithClass", "_with_class({}, {}, {})", "pairs", True)
Balanced = _operation("Balanced", "_balanced({})", "hessian", True)
Own = _operation("Own", "{}", "{0}")  # an array that nothing else refers to
Split = _operation("Split", "_Split({}, {})", "split")
Nearest = _operation("Nearest", "np.rint({})", "whole_{0}")
Joined = _operation("Joined", "{}.joined()", "polynomial")
SharesOf = _operation("SharesOf", "_shares({}, {})", "shares")
