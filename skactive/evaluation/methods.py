"""Name the methods of a comparison, and seed them for each repeat."""

from collections.abc import Iterable, Mapping
from copy import deepcopy
from numbers import Integral
from typing import Any

from skactive.inputs import Seed, as_generator, derive_seed, seeded_clone

BASELINE = "random"


def name_methods(methods: Any, argument: str) -> dict[str, Any]:
    """Turn a dict of methods, a list of them or a single one into a dict by name."""
    if isinstance(methods, Mapping):
        pairs = [(str(name), method) for name, method in methods.items()]
    else:
        single = isinstance(methods, str) or not isinstance(methods, Iterable)
        pairs = [(_name(method), method) for method in ([methods] if single else methods)]
    named = dict(pairs)
    if len(named) < len(pairs):
        names = [name for name, _ in pairs]
        raise ValueError(f"{argument} repeats a name: {names}. Pass a dict with a name for each.")
    if not named:
        raise ValueError(f"{argument} is empty; there is nothing to compare with random.")
    return named


def root_seed(random_state: Seed, cached: bool) -> int:
    """Draw the seed from which all others follow. A cache could never resume a fresh one."""
    return int(as_generator(0 if random_state is None and cached else random_state).integers(2**63))


def seeded_method(method: Any, seed: int) -> Any:
    """Clone a method for one repeat. A seed of its own is mixed in, so that repeats differ."""
    own = getattr(method, "random_state", None)
    method = seeded_clone(method, seed) if hasattr(method, "get_params") else deepcopy(method)
    if hasattr(method, "random_state"):
        method.random_state = derive_seed(seed, int(own)) if isinstance(own, Integral) else seed
    return method


def _name(method: Any) -> str:
    if isinstance(method, str):
        return method
    if hasattr(method, "get_params"):
        return " ".join(repr(method).split())
    return str(getattr(method, "__name__", type(method).__name__))
