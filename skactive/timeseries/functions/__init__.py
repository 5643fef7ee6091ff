"""The feature functions, one module for each kind. Importing a module declares its functions."""

from importlib import import_module

_NAMES = """distribution positions changes trend correlation entropy spectrum wavelets fractal
    intervals kernels shapelets words"""
#: In the order of the catalogue.
KINDS = [import_module(f"{__name__}.{name}") for name in _NAMES.split()]
