"""Every public call documents its parameters, by numpydoc's validation."""

import inspect

import pytest
from numpydoc.validate import validate

import skactive

#: Layout of the summary and the sections, and everything about parameters and returns except
#: prose style.
CHECKS = {"GL05", "GL06", "GL07", "GL08", "SS01", "SS02", "SS03", "SS06"}
CHECKS |= {"PR01", "PR02", "PR03", "PR04", "PR05", "PR06", "PR07", "PR10", "RT01", "RT03", "YD01"}


def _documents(kind, method):
    return kind is object or (method in vars(kind) and getattr(kind, method).__doc__)


def public_calls():
    """Name each public function, class and method once, where the package defines it."""
    found = {}
    for name in skactive.__all__:
        if not callable(value := getattr(skactive, name)):
            continue
        found[value] = f"skactive.{name}"
        members = inspect.getmembers(value, inspect.isroutine) if inspect.isclass(value) else ()
        for method, member in members:
            is_ours = str(getattr(member, "__module__", "")).startswith("skactive")
            if is_ours and not method.startswith("_") and not method.endswith("_request"):
                # An override without a docstring of its own shows that of the method it replaces.
                owner = next(kind for kind in value.__mro__ if _documents(kind, method))
                found[owner, method] = f"{owner.__module__}.{owner.__name__}.{method}"
    return sorted(name for name in found.values() if not name.startswith("sklearn"))


@pytest.mark.parametrize("name", public_calls())
def test_public_call_is_documented(name):
    assert [error for error in validate(name)["errors"] if error[0] in CHECKS] == []
