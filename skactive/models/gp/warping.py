"""Output warping, which takes skew and outliers out of the results (Snelson et al., 2004).

Results are mapped to ``t`` in [0, 1], then to ``log(1 + (exp(w) - 1) t) / w``, and standardised.
``w`` is the ``warping`` parameter. The slope at 0 is ``exp(w)`` times that at 1: a positive value
squeezes a long upper tail, a negative one a long lower tail, and zero changes nothing.
"""

from dataclasses import dataclass

import numpy as np

from skactive.inputs import Bools, Floats

_LEAST_WARPING = 1e-4  # keeps the formulas off 0 / 0
_LEAST_RESULTS_FOR_OUTLIERS = 8
_OUTLIER_GAP = 3.0
_OUTLIER_GAP_AT_EMPHASIS = 30.0  # a lone good result is more often a discovery than an error


class ScaledResults:
    """Results mapped to [0, 1], with outliers marked and clipped to the range of the rest.

    ``relative_noise`` is each result's noise variance over that of a typical one.
    """

    def __init__(
        self, y: Floats, emphasis: str | None, *, robust: bool, relative_noise: Floats | float = 1.0
    ) -> None:
        ordered, self.relative_noise = np.sort(y), np.broadcast_to(relative_noise, len(y))
        low, high = ordered[0], ordered[-1]
        self.emphasis = emphasis
        self.robust = robust and len(y) >= _LEAST_RESULTS_FOR_OUTLIERS
        if self.robust:
            low, high = _inlier_range(ordered, emphasis)
        self.outliers: Bools = (y < low) | (y > high)
        self.constant = bool(high - low <= 4 * np.spacing(abs(high)))
        self.low = float(low)
        self.span = float(abs(high) or 1.0) if self.constant else float(high - low)
        self.clipped = np.clip(y, low, high)
        self.unit = (self.clipped - low) / self.span
        # The Jacobian is taken inside the ends, where the likelihood is bounded in the warping.
        inner = self.unit[(self.unit > 0) & (self.unit < 1)]
        ends = (inner.min() / 2, (1 + inner.max()) / 2) if len(inner) else (0.5, 0.5)
        self.slope_points = np.clip(self.unit, *ends)

    def noise_share(self, noise: float) -> float:
        """The variance, on the standardised scale, of noise with this standard deviation."""
        return (noise / (self.span * self.warp(0.0).spread)) ** 2

    def is_emphasised(self, position: int) -> bool:
        """Whether a result is the most extreme one at the end that matters."""
        return bool(self.unit[position] == {"low": 0, "high": 1, None: np.nan}[self.emphasis])

    def warp(self, warping: float) -> "Warp":
        """The map that warps these results and standardises them."""
        warping = _off_zero(warping)
        warped = np.log1p(np.expm1(warping) * self.unit) / warping
        spread = 1.0 if self.constant else float(warped.std())
        return Warp(self.low, self.span, warping, float(warped.mean()), spread)

    def warped(self, warping: float, rows: slice | Bools) -> tuple[Floats, Floats, float, float]:
        """Standardised values, the map's log Jacobian, and their derivatives in ``warping``."""
        warping = _off_zero(warping)
        growth, unit, at = np.expm1(warping), self.unit[rows], self.slope_points[rows]
        n = len(unit)
        logs = np.log1p(growth * unit)
        d_logs = (growth + 1) * unit / (1 + growth * unit)
        logs -= logs.sum() / n
        d_logs -= d_logs.sum() / n
        spread = np.copysign(np.sqrt(logs @ logs / n), warping)
        values = logs / spread
        d_log_spread = values @ d_logs / (n * spread)
        stretch = 1 + growth * at
        log_jacobian = n * np.log(growth / spread) - np.log(stretch).sum()
        d_log_jacobian = (growth + 1) * (n / growth - (at / stretch).sum()) - n * d_log_spread
        return values, d_logs / spread - values * d_log_spread, log_jacobian, d_log_jacobian


@dataclass(frozen=True)
class Warp:
    """An increasing map from results to the model's scale, straight beyond the results seen."""

    low: float
    span: float
    warping: float
    centre: float
    spread: float

    def forward(self, y: Floats) -> Floats:
        """Results on the model's scale."""
        unit = (y - self.low) / self.span
        inside = np.clip(unit, 0, 1)
        growth = np.expm1(self.warping)
        warped = np.log1p(growth * inside) + (unit - inside) * growth / (1 + growth * inside)
        return (warped / self.warping - self.centre) / self.spread

    def inverse(self, latent: Floats) -> tuple[Floats, Floats]:
        """Values in the units of the results, and the slope of that map."""
        warped = self.centre + self.spread * latent
        inside = np.clip(warped, 0, 1)
        growth = np.expm1(self.warping)
        slope = self.warping * np.exp(self.warping * inside) / growth
        unit = np.expm1(self.warping * inside) / growth + (warped - inside) * slope
        return self.low + self.span * unit, self.span * self.spread * slope


def _off_zero(warping: float) -> float:
    return float(warping) if abs(warping) > _LEAST_WARPING else _LEAST_WARPING


def _inlier_range(ordered: Floats, emphasis: str | None) -> tuple[float, float]:
    """Leave out up to 5% at either end, if a gap far wider than the rest's range cuts them off."""
    most = max(1, len(ordered) // 20)
    bulk = ordered[-most - 1] - ordered[most]
    if bulk == 0:
        return ordered[0], ordered[-1]
    ends = []
    for side, outwards in ("low", ordered[most::-1]), ("high", ordered[-most - 1 :]):
        limit = _OUTLIER_GAP_AT_EMPHASIS if side == emphasis else _OUTLIER_GAP
        reach = bulk + np.abs(outwards[:-1] - outwards[0])
        cuts = np.flatnonzero(np.abs(np.diff(outwards)) > limit * reach)
        ends.append(outwards[cuts[0] if len(cuts) else -1])
    return ends[0], ends[1]
