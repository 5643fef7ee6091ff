"""Digest data, settings and code, alike in every process.

Pickles name a function and leave out what it does, so a hash of one would survive an edit. Here
installed code counts by its version, and this library by its files. Any other code counts by its
instructions and by every default, closure value and global that they use.
"""

import copyreg
import hashlib
import site
import sys
import sysconfig
from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from narwhals.stable.v2.dependencies import is_polars_dataframe, is_polars_series
from scipy import sparse, stats

_SCALARS = (type(None), bool, int, float, complex, str, bytes, range, type(...))
_LIBRARY = Path(__file__).parents[1]
_METHOD_KINDS = (FunctionType, staticmethod, classmethod, property, cached_property)


def fingerprint(value: Any) -> str:
    """Return a digest that changes whenever ``value`` could behave differently."""
    digest = _Digest()
    digest.add(value)
    for definition in digest.definitions:  # grows as the code names more code
        digest.add_parts(definition)
    return digest.hash.hexdigest()[:32]


class _Digest:
    def __init__(self) -> None:
        self.hash = hashlib.sha256()
        #: Functions and classes go in by number and are read afterwards, each once.
        self.definitions: list[Any] = []
        self._numbers: dict[int, int] = {}
        self._depths: dict[int, int] = {}  # of the objects being read, which may hold themselves

    def add(self, value: Any) -> None:
        if type(value) in _SCALARS:
            self.hash.update(f"{value!r},".encode())
        elif type(value) is np.ndarray and not (value.dtype.hasobject or value.dtype.names):
            self.hash.update(f"array {value.dtype} {value.shape}".encode())
            self.hash.update(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
        elif isinstance(value, FunctionType | type):
            number = self._numbers.setdefault(id(value), len(self.definitions))
            if number == len(self.definitions):
                self.definitions.append(value)
            self.hash.update(f"definition {number},".encode())
        elif id(value) in self._depths:
            self.hash.update(f"cycle {self._depths[id(value)]},".encode())
        else:
            self.add_parts(value)

    def add_parts(self, value: Any) -> None:
        self._depths[id(value)] = len(self._depths)
        self.hash.update(f"{type(value).__name__}(".encode())
        for part in _parts(value):
            self.add(part)
        self.hash.update(b")")
        del self._depths[id(value)]


def _parts(value: Any) -> Any:
    """List what determines ``value``."""
    if type(value) in (list, tuple):
        return value
    if type(value) is dict:
        return value.items()
    if isinstance(value, set | frozenset):
        return sorted(map(fingerprint, value))
    if isinstance(value, ModuleType):
        return [_release(value.__name__)]
    if isinstance(value, FunctionType):
        return _function_parts(value)
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, type):
        return _class_parts(value)
    if isinstance(value, CodeType):
        arguments = value.co_argcount, value.co_kwonlyargcount, value.co_varnames
        return [arguments, value.co_code, value.co_consts, value.co_names, value.co_exceptiontable]
    return _data_parts(value) or _object_parts(value)


def _data_parts(value: Any) -> list[Any]:
    """Read containers by content; how they lie in memory depends on their history."""
    if type(value) is np.ndarray and value.dtype.names:  # the padding between fields is arbitrary
        return [(name, value[name]) for name in value.dtype.names]
    if isinstance(value, np.memmap):
        return [np.asarray(value)]
    if sparse.issparse(value):
        rows = value.tocsr()
        return [rows.shape, rows.data, rows.indices, rows.indptr]
    if isinstance(value, pd.DataFrame):
        return [*(column for _, column in value.items())]
    if isinstance(value, pd.Series):
        return [value.name, value.dtype, value.to_numpy(), value.index.to_numpy()]
    if is_polars_dataframe(value):
        return list(value.get_columns())
    if is_polars_series(value):
        return [value.name, str(value.dtype), value.to_list()]
    return []


def _object_parts(value: Any) -> list[Any]:
    if isinstance(value, property):
        return [value.fget]
    if isinstance(value, cached_property):
        return [value.func]
    if isinstance(value, WeakKeyDictionary):  # a memo, such as that of ``singledispatch``
        return []
    if isinstance(value, MappingProxyType):
        return list(value.items())
    if hasattr(value, "__wrapped__") and _is_installed(type(value).__module__):
        return [value.__wrapped__]  # a static or class method, or a memoised or compiled one
    if value is stats.norm.random_state:
        return []  # NumPy's global generator, which SciPy's distributions hold
    try:
        reducer = copyreg.dispatch_table.get(type(value))
        recipe = reducer(value) if reducer else value.__reduce_ex__(4)
    except TypeError as error:
        if callable(value) and hasattr(value, "__name__"):  # a compiled routine, such as LAPACK's
            return [value.__name__]
        raise TypeError(
            f"The cache cannot tell whether a {type(value).__name__} has changed. Keep it out of "
            "the methods, the objective and the variables that they use, or pass cache=None."
        ) from error
    if isinstance(recipe, str):
        return [_release(getattr(value, "__module__", None) or "builtins"), recipe]
    parts = [list(part) if isinstance(part, Iterator) else part for part in recipe]
    if len(parts) > 2 and isinstance(parts[2], dict | None):
        # The object's state, less the lazy attributes that mere use adds to it.
        parts[2] = {
            name: held
            for name, held in (parts[2] or {}).items()
            if not isinstance(getattr(type(value), str(name), None), cached_property)
        }
    return parts


def _function_parts(function: FunctionType) -> Iterator[Any]:
    # Not __module__, which a decorator copies from the function that it wraps.
    module = function.__globals__.get("__name__", "")
    if _is_installed(module):
        yield _release(module), function.__code__.co_qualname, function.__qualname__
        if function.__name__ == "<lambda>":
            yield function.__code__
        if "<locals>" not in function.__code__.co_qualname:
            return
        names = []
    else:
        yield function.__code__
        names = _names_used(function.__code__)
    yield function.__defaults__, function.__kwdefaults__, vars(function)
    used = [cell.cell_contents for cell in function.__closure__ or ()]
    used += [function.__globals__[name] for name in names if name in function.__globals__]
    modules = set()
    for value in used:  # grows with whatever the function takes from the user's own modules
        yield value
        if isinstance(value, ModuleType) and not (
            value in modules or _is_installed(value.__name__)
        ):
            modules.add(value)
            used += [vars(value)[name] for name in names if name in vars(value)]


def _class_parts(kind: type) -> Iterator[Any]:
    yield kind.__qualname__
    if _is_installed(kind.__module__):
        yield _release(kind.__module__)
        return
    yield kind.__bases__
    for name, member in vars(kind).items():
        if name.startswith("__") or name == "_abc_impl":
            if isinstance(member, _METHOD_KINDS):
                yield name, member
        elif isinstance(member, _METHOD_KINDS) or not hasattr(member, "__get__"):
            yield name, member
        else:  # any other descriptor may wrap a function, as ``available_if`` does
            held = getattr(member, "__dict__", {}).values()
            yield name, [part for part in held if isinstance(part, FunctionType)]


def _names_used(code: CodeType) -> list[str]:
    nested = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return sorted({*code.co_names, *(name for inner in nested for name in _names_used(inner))})


def _release(module: str) -> str:
    package = module.partition(".")[0]
    if package == _LIBRARY.name:
        return f"{module} {_digest_files(_LIBRARY)}"
    return f"{module} {getattr(sys.modules.get(package), '__version__', '')}"


@cache
def _digest_files(folder: Path) -> str:
    """Stand in for a version, which stays the same between the commits of a checkout."""
    files = sorted([*folder.rglob("*.py"), *folder.rglob("*.json.gz")])
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()


@cache
def _is_installed(name: str) -> bool:
    """Tell whether a module belongs to Python, to an installed package or to this library."""
    file = getattr(sys.modules.get(name), "__file__", None)
    if file is None:
        package = name.partition(".")[0]
        return package in sys.stdlib_module_names or (package != name and _is_installed(package))
    folders = [*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib")]
    folders.append(str(_LIBRARY))
    return name != "__main__" and any(map(Path(file).is_relative_to, folders))
