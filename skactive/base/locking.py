"""One update at a time for each estimator, so that threads lose no records."""

from collections.abc import Callable
from functools import wraps
from threading import RLock
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary

Method = TypeVar("Method", bound=Callable[..., Any])
# Kept beside the estimators, since a lock can be neither pickled nor cloned.
_LOCKS: WeakKeyDictionary[Any, RLock] = WeakKeyDictionary()


def exclusive(method: Method) -> Method:
    """Hold the estimator's own lock while the method runs."""

    @wraps(method)
    def locked(self: Any, *arguments: Any, **options: Any) -> Any:
        with _LOCKS.setdefault(self, RLock()):
            return method(self, *arguments, **options)

    return cast(Method, locked)
