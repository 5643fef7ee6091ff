"""Show the two levels of trees as an outline, in text or in a picture."""

from typing import NamedTuple

from skactive.inputs import as_axes
from skactive.inputs.plotting import Axes


class Line(NamedTuple):
    """One node of the outline. ``score`` is None on the level of the meta tree."""

    depth: int
    text: str
    score: float | None = None

    @property
    def label(self) -> str:
        return self.text if self.score is None else f"{self.text}: {self.score:+.2f}"


def as_text(outline: list[Line]) -> str:
    """Indent each node under its parent."""
    return "\n".join("|   " * line.depth + line.label for line in outline)


def draw(outline: list[Line], ax: Axes | None) -> Axes:
    """Draw the outline with its branches, and colour sampling nodes by their score."""
    from matplotlib import colormaps

    ax, colours = as_axes(ax, (8, 0.6 + 0.24 * len(outline))), colormaps["RdBu"]
    latest_at_depth: dict[int, int] = {}
    for row, line in enumerate(outline):
        depth, _, score = line
        latest_at_depth[depth] = row
        if depth:
            elbow = [depth - 0.8, depth - 0.8, depth], [latest_at_depth[depth - 1], row, row]
            ax.plot(*elbow, color="0.6", linewidth=0.8)
        fill = "khaki" if score is None else colours(0.5 + 0.3 * max(-1, min(1, score)))
        box = {"boxstyle": "round,pad=0.2", "facecolor": fill, "linewidth": 0}
        ax.text(depth, row, line.label, va="center", fontsize=8, bbox=box, parse_math=False)
    ax.set(xlim=(-0.2, max(line.depth for line in outline) + 12), ylim=(len(outline), -1))
    ax.set_title("Meta tree (yellow) and sampling trees (mean standardised score)", fontsize=10)
    ax.set_axis_off()
    return ax
