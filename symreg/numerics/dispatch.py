"""Joins programs that each serve some of the rows."""

import re
from collections.abc import Sequence

from symreg.numerics.program import Program
from symreg.numerics.statements import fitted


def with_fallback(
    everyday: Program, complete: Program, name: str, arguments: Sequence[str], wanted: list[int]
) -> Program:
    """`everyday` first returns a mark for each rare row. There the `wanted` outputs of `complete`
    replace its others.
    """
    *body, last = everyday.statements
    is_rare, *results = re.findall(r"[^\s(),]+", last)[1:]  # each is a name or a number
    mending = [is_rare, name, str(wanted), *arguments]
    if len(results) == 1:
        end = [fitted("return _mended", [f"[{results[0]}]", *mending], "[0]")]
    else:
        end = [fitted("_terms = ", results), fitted("return _mended", ["_terms", *mending])]
    summary = "In every regime. It is slower, and is called only for the rows that need it."
    source = complete.function(name, (f"{each}: Any" for each in arguments), summary)
    helpers = {**everyday.helpers, **complete.helpers, name: source, "_mended": _MENDED}
    return Program((*body, *end), helpers, everyday.notes)


def by_case(
    test: Program, sides: Sequence[Program], stem: str, arguments: Sequence[str]
) -> Program:
    """The first side serves the rows that pass the test, and the second the others."""
    *body, last = test.statements
    condition, helpers = last.removeprefix("return "), {**test.helpers, "_by_case": _BY_CASE}
    names, typed = (f"{stem}_if", f"{stem}_else"), [f"{each}: Any" for each in arguments]
    summaries = f"For the rows where {condition}.", "For the other rows."
    for name, side, summary in zip(names, sides, summaries, strict=True):
        helpers |= {**side.helpers, name: side.function(name, typed, summary)}
    return Program((*body, fitted("return _by_case", [condition, *names, *arguments])), helpers, {})


_BY_CASE = '''def _by_case(passes: Any, then: Any, otherwise: Any, *given: Any) -> Any:
    """Each kernel is run on its own rows, which lie along the last axis."""
    shape = np.broadcast(*given).shape
    if np.count_nonzero(passes) in (0, np.size(passes)):
        terms = (then if np.all(passes) else otherwise)(*given)
        return tuple(np.full(shape, term, np.float64) for term in terms)
    results: list[Array] = []
    is_by_row = [np.shape(v)[-1:] == shape[-1:] for v in given]
    for kernel, rows in ((then, np.flatnonzero(passes)), (otherwise, np.flatnonzero(~passes))):
        pairs = zip(given, is_by_row, strict=True)
        terms = kernel(*[v.take(rows, -1) if is_split else v for v, is_split in pairs])
        results = results or [np.empty(shape) for _ in terms]
        for result, term in zip(results, terms, strict=True):
            result[rows if len(shape) == 1 else (..., rows)] = term
    return tuple(results)
'''

_MENDED = '''def _mended(terms: Any, is_rare: Any, kernel: Any, outputs: Any, *given: Any) -> Any:
    """The terms, with those outputs of the kernel in their place in the rare rows."""
    if not np.count_nonzero(is_rare):
        return terms
    shape = np.broadcast_shapes(*map(np.shape, given))
    rows = np.broadcast_to(is_rare, shape)
    z, *others = (np.broadcast_to(v, shape)[rows] if np.ndim(v) else v for v in given)
    values = kernel(np.broadcast_to(z, rows.sum()), *others)
    results = np.empty((len(outputs), *shape))
    for i, output in enumerate(outputs):
        results[i] = terms[i]
        results[i, ...][rows] = values[output]
    return tuple(results)
'''
