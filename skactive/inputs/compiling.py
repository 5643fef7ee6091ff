"""Compile loops with numba, which this module loads."""

from collections.abc import Callable
from typing import Any

from numba import njit


def compiler(**options: Any) -> Callable[[Any], Any]:
    """Give numba's decorator, caching on disk wherever numba finds a folder that it can write."""

    def decorate(function: Any) -> Any:
        try:
            return njit(cache=True, error_model="numpy", **options)(function)
        except RuntimeError:  # a read-only install without a home folder
            return njit(error_model="numpy", **options)(function)

    return decorate
