"""Put results on a scale where skew and wild values do a Gaussian model no harm.

Results are mapped to ``t`` in [0, 1], bent to ``log(1 + (exp(bend) - 1) t) / bend`` and then
standardised. The slope at 0 is ``exp(bend)`` times that at 1: a positive bend squeezes a long
upper tail, a negative one a long lower tail, and zero changes nothing.
"""

from dataclasses import dataclass

import numpy as np

from skactive.inputs import Bools, Floats

_LEAST_BEND = 1e-4  # keeps the formulas off 0 / 0
_LEAST_RESULTS_FOR_OUTLIERS = 8
_WILD_GAP = 3.0
_WILD_GAP_AT_EMPHASIS = 30.0  # a lone good result is more often a discovery than a slip


class Outcomes:
    """Results mapped to [0, 1], with the wild ones marked and pulled in to the rest."""

    def __init__(self, y: Floats, emphasis: str | None, *, robust: bool) -> None:
        ordered = np.sort(y)
        low, high = ordered[0], ordered[-1]
        self.emphasis = emphasis
        self.robust = robust and len(y) >= _LEAST_RESULTS_FOR_OUTLIERS
        if self.robust:
            low, high = _tame_range(ordered, emphasis)
        self.wild: Bools = (y < low) | (y > high)
        self.constant = bool(high - low <= 4 * np.spacing(abs(high)))
        self.low = float(low)
        self.span = float(abs(high) or 1.0) if self.constant else float(high - low)
        self.tamed = np.clip(y, low, high)
        self.unit = (self.tamed - low) / self.span
        # Taken at the very ends, the slope would reward an infinite bend without limit.
        inner = self.unit[(self.unit > 0) & (self.unit < 1)]
        ends = (inner.min() / 2, (1 + inner.max()) / 2) if len(inner) else (0.5, 0.5)
        self.slope_points = np.clip(self.unit, *ends)

    def is_emphasised(self, position: int) -> bool:
        """Whether a result is the most extreme one at the end that matters."""
        return bool(self.unit[position] == {"low": 0, "high": 1, None: np.nan}[self.emphasis])

    def warp(self, bend: float) -> "Warp":
        """The map that bends these results and standardises them."""
        bend = _off_zero(bend)
        bent = np.log1p(np.expm1(bend) * self.unit) / bend
        spread = 1.0 if self.constant else float(bent.std())
        return Warp(self.low, self.span, bend, float(bent.mean()), spread)

    def bent(self, bend: float, rows: slice | Bools) -> tuple[Floats, Floats, float, float]:
        """Standardised values, the log Jacobian of the map, and their derivatives in ``bend``."""
        bend = _off_zero(bend)
        growth, unit, at = np.expm1(bend), self.unit[rows], self.slope_points[rows]
        n = len(unit)
        logs = np.log1p(growth * unit)
        d_logs = (growth + 1) * unit / (1 + growth * unit)
        logs -= logs.sum() / n
        d_logs -= d_logs.sum() / n
        spread = np.copysign(np.sqrt(logs @ logs / n), bend)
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
    bend: float
    centre: float
    spread: float

    def forward(self, y: Floats) -> Floats:
        """Results on the model's scale."""
        unit = (y - self.low) / self.span
        inside = np.clip(unit, 0, 1)
        growth = np.expm1(self.bend)
        bent = np.log1p(growth * inside) + (unit - inside) * growth / (1 + growth * inside)
        return np.asarray((bent / self.bend - self.centre) / self.spread)

    def inverse(self, latent: Floats) -> tuple[Floats, Floats]:
        """Values in the units of the results, and the slope of that map."""
        bent = self.centre + self.spread * latent
        inside = np.clip(bent, 0, 1)
        growth = np.expm1(self.bend)
        slope = self.bend * np.exp(self.bend * inside) / growth
        unit = np.expm1(self.bend * inside) / growth + (bent - inside) * slope
        return self.low + self.span * unit, self.span * self.spread * slope


def _off_zero(bend: float) -> float:
    return float(bend) if abs(bend) > _LEAST_BEND else _LEAST_BEND


def _tame_range(ordered: Floats, emphasis: str | None) -> tuple[float, float]:
    """Leave out up to 5% at either end, if a gap far wider than the rest's range cuts them off."""
    most = max(1, len(ordered) // 20)
    bulk = ordered[-most - 1] - ordered[most]
    if bulk == 0:
        return ordered[0], ordered[-1]
    ends = []
    for side, outwards in ("low", ordered[most::-1]), ("high", ordered[-most - 1 :]):
        limit = _WILD_GAP_AT_EMPHASIS if side == emphasis else _WILD_GAP
        reach = bulk + np.abs(outwards[:-1] - outwards[0])
        cuts = np.flatnonzero(np.abs(np.diff(outwards)) > limit * reach)
        ends.append(outwards[cuts[0] if len(cuts) else -1])
    return ends[0], ends[1]
