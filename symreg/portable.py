"""Runs a generated module that has no file, so that its functions and results still pickle.

Pickle finds a function or a class by importing its module, which another process cannot do here.
So a function travels with the module's source, and results take the runtime's own classes.
"""

import hashlib
import importlib
import inspect
import linecache
import sys
from functools import cache, partial, update_wrapper
from types import ModuleType
from typing import Any, Self

_SHARED_CLASSES = {
    **dict.fromkeys(("FitWarning", "Result", "DescentResult"), "symreg.runtime.result"),
    **dict.fromkeys(("OrderedResult", "OrderedDescentResult"), "symreg.runtime.ordered.result"),
}


class _Function(partial[Any]):
    """A partial adds no frame of its own, so warnings still point at the caller."""

    def __reduce__(self) -> tuple[Any, ...]:
        namespace = inspect.unwrap(self).__globals__
        parameters = tuple(namespace.get("PARAMETERS", {}).items())
        return revive, (namespace["__source__"], parameters, self.func.__name__)

    def __deepcopy__(self, memo: Any) -> Self:
        return self


def module_from(source: str) -> ModuleType:
    name = f"symreg_generated_{hashlib.sha256(source.encode()).hexdigest()[:12]}"
    filename = f"<generated>/{name}.py"
    # An entry with no time stamp is never evicted, so tracebacks and `inspect` find the source.
    linecache.cache[filename] = (len(source), None, source.splitlines(keepends=True), filename)
    module = ModuleType(name)
    sys.modules.setdefault(name, module)
    namespace = vars(module)
    namespace.update(__file__=filename, __source__=source)
    exec(compile(source, filename, "exec"), namespace)
    for public in namespace.get("__all__") or [key for key in namespace if key[0] != "_"]:
        if public in _SHARED_CLASSES:
            namespace[public] = getattr(importlib.import_module(_SHARED_CLASSES[public]), public)
        elif inspect.isfunction(function := namespace[public]):
            namespace[public] = update_wrapper(_Function(function), function)
    return module


def revive(source: str, parameters: tuple[tuple[str, float], ...], name: str) -> Any:
    return getattr(_copy(source, parameters), name)


@cache
def _copy(source: str, parameters: tuple[tuple[str, float], ...]) -> ModuleType:
    """A boosting module's parameters can be changed, so each setting has its own copy."""
    module = module_from(source)
    vars(module).get("PARAMETERS", {}).update(parameters)
    return module
