"""Matplotlib's axes, which are imported only once something is drawn."""

from textwrap import fill
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes
else:
    Axes = Any


def as_axes(ax: Axes | None, figsize: tuple[float, float] | None = None) -> Axes:
    """Give the user's axes, or those of a new figure."""
    import matplotlib.pyplot as plt

    return plt.subplots(figsize=figsize, layout="constrained")[1] if ax is None else ax


def as_typed(name: object, width: int = 28) -> str:
    """A user's name as a label: wrapped, and with its dollar signs kept from starting a formula."""
    return fill(str(name), width).replace("$", r"\$")
