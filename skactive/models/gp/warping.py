"""Output warping, which takes skew and outliers out of the results (Snelson et al., 2004).

Results are mapped to ``t`` in [0, 1], then to ``log(1 + (exp(w) - 1) t) / w``, and standardised.
``w`` is the ``warping`` parameter. The slope at 0 is ``exp(w)`` times that at 1: a positive value
squeezes a long upper tail, a negative one a long lower tail, and zero changes nothing.
"""

from dataclasses import dataclass

import numpy as np

from skactive.inputs import Bools, Floats
from skactive.models.gp.outliers import gross_outliers

_LEAST_WARPING = 1e-4  # keeps the formulas off 0 / 0
_EXCESS_SDS = 4.0  # an excess of this many standard deviations is halved


class ScaledResults:
    """Results mapped to [0, 1], with outliers marked and clipped to the range of the rest.

    ``unit`` holds the runs. ``relative_noise`` is each result's noise variance over that of a
    typical one.
    """

    def __init__(
        self,
        unit: Floats,
        y: Floats,
        emphasis: str | None,
        robust: bool,
        relative_noise: Floats | float = 1.0,
    ) -> None:
        self.y, self.relative_noise = y, np.broadcast_to(relative_noise, len(y))
        self.emphasis, self.robust = emphasis, robust
        self.outliers = (
            gross_outliers(unit, y, emphasis) if robust else np.zeros(len(y), dtype=bool)
        )
        low, high = y[~self.outliers].min(), y[~self.outliers].max()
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

    def warp(self, warping: float) -> "Warp":
        """The map that warps these results and standardises them."""
        warping = _off_zero(warping)
        warped = np.log1p(np.expm1(warping) * self.unit) / warping
        spread = 1.0 if self.constant else float(warped.std())
        return Warp(
            self.low,
            self.span,
            warping,
            float(warped.mean()),
            spread,
            self.robust and not self.constant,
        )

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
    saturates: bool

    def forward(self, y: Floats) -> Floats:
        """Results on the model's scale."""
        unit = (y - self.low) / self.span
        inside = np.clip(unit, 0, 1)
        growth = np.expm1(self.warping)
        warped = np.log1p(growth * inside) + (unit - inside) * growth / (1 + growth * inside)
        return (warped / self.warping - self.centre) / self.spread

    def inverse(self, latent: Floats, std: Floats | float = 0.0) -> tuple[Floats, Floats]:
        """Values in the units of the results, and the slope of that map.

        With the ``std`` of a predicted value, its part beyond the results seen is shrunk by a
        Wiener filter: responses saturate, so only a certain excess is claimed in full.
        """
        warped = self.centre + self.spread * latent
        inside = np.clip(warped, 0, 1)
        growth, excess = np.expm1(self.warping), warped - inside
        slope = onward = self.warping * np.exp(self.warping * inside) / growth
        if self.saturates and np.any(std):
            doubt = (_EXCESS_SDS * self.spread * std) ** 2 + 1e-300
            doubt /= doubt + excess**2
            # A steep end of the warp is a guess too, so a doubtful excess follows the chord.
            onward = (1 - doubt) * np.minimum(slope, 1 / doubt.clip(1e-12))
        unit = np.expm1(self.warping * inside) / growth + excess * onward
        return self.low + self.span * unit, self.span * self.spread * slope


def _off_zero(warping: float) -> float:
    return float(warping) if abs(warping) > _LEAST_WARPING else _LEAST_WARPING
