"""What a run would add to others whose results are not in yet.

Each of a few dozen imagined truths gives the planned runs a result, and keeps a group of draws
from the posterior after those results. The gain of a further run, given the planned ones, is its
mean gain within the groups. With nuisance parameters a second set of groups also knows the
targets, and what a run teaches those is subtracted.
"""

import numpy as np

from skactive.inputs import Bools, Floats, Rng, draw_seed
from skactive.models.inference.normals import match_moments, sobol_normals
from skactive.models.inference.particles import ParticlePosterior, Results, appended
from skactive.models.inference.simulator import FactorValues
from skactive.models.information.nested import weigh
from skactive.models.information.scalar import group_gains, in_pieces, sharp_gains

_GROUPS = 32
_GROUP_DRAWS = 256
_ROUGH_DRAWS = 32
_RESULTS_PER_GROUP = 32
#: Within a group, nested integration over several outputs is trusted up to this many nats.
_NESTED_REACH = 3.0


class Lookahead:
    """Possible posteriors after the runs that are planned."""

    def __init__(self, posterior: ParticlePosterior, targets: Bools, rng: Rng) -> None:
        self.posterior, self.rng = posterior, rng
        size = posterior.n_parameters
        # Each stretch of a Sobol sequence is itself evenly spread.
        sequence = sobol_normals(rng, 1, (_GROUPS + 1) * _GROUP_DRAWS, size)
        normals = match_moments(sequence.reshape(-1, _GROUP_DRAWS, size))
        draws = posterior.draw(normals, rng)
        self.truths, self.imagined = draws[0, :_GROUPS], tuple[Results, ...]()
        self.free, self.groups = [np.ones(size, dtype=bool)], [draws[1:]]
        if not targets.all():
            self.free.append(~targets)
            nuisance = normals[1:, :, ~targets]
            self.groups.append(posterior.draw_given(targets, self.truths, nuisance, rng))

    def plan(self, runs: FactorValues) -> None:
        """Imagine the results of more runs."""
        outcomes = self.posterior.outcomes(self.truths, runs)
        normals = self.rng.permutation(sobol_normals(self.rng, 1, _GROUPS, len(outcomes.mean))[0])
        y = outcomes.quantile(normals.T)
        new = Results(runs, y.reshape(len(runs), -1, _GROUPS, 1))
        self.groups = [
            self.posterior.condition(groups, free, self.imagined, [new], self.rng)
            for groups, free in zip(self.groups, self.free, strict=True)
        ]
        self.imagined = appended(self.imagined, new)

    def gains(self, runs: FactorValues) -> Floats:
        """The expected information that each run would add."""
        is_scalar = self.posterior.simulator.count_outputs(runs) == 1
        gains_within = self._scalar_gains if is_scalar else self._vector_gains
        seed = draw_seed(self.rng)
        whole, *nuisance = (gains_within(groups, runs, seed) for groups in self.groups)
        return np.maximum((whole - sum(nuisance)).mean(axis=1), 0.0)

    def rough_gains(self, runs: FactorValues) -> Floats:
        """The same from the variance of a few draws, at a small share of the cost."""
        few = (groups[:, :_ROUGH_DRAWS] for groups in self.groups)
        whole, *nuisance = (self._variance_gains(groups, runs) for groups in few)
        return np.maximum((whole - sum(nuisance)).mean(axis=1), 0.0)

    def profiles(self, runs: FactorValues) -> Floats:
        """Coordinates in which runs that teach the same lie close together."""
        outcomes = self.posterior.outcomes(self.truths, runs)
        noise = np.sqrt(outcomes.variance.mean(axis=1, keepdims=True) + 1e-300)
        signal = (outcomes.mean - outcomes.mean.mean(axis=1, keepdims=True)) / noise
        return signal.reshape(len(runs), -1)

    def _scalar_gains(self, groups: Floats, runs: FactorValues, seed: int) -> Floats:
        gains = group_gains(self.posterior, groups, runs)
        if (sharp := np.flatnonzero(np.isnan(gains).any(axis=1))).size:
            rng = np.random.default_rng(seed)
            rough = sharp_gains(self.posterior, groups, runs.take(sharp), rng)
            gains[sharp] = np.where(np.isnan(gains[sharp]), rough, gains[sharp])
        return gains

    def _vector_gains(self, groups: Floats, runs: FactorValues, seed: int) -> Floats:
        gains = np.empty((len(runs), len(groups)))
        for row in range(len(runs)):
            rng = np.random.default_rng(seed)
            outcomes = self.posterior.outcomes(groups, runs.take([row]))
            y = outcomes.simulate(rng.standard_normal(outcomes.mean.shape), rng)
            for index in range(len(groups)):
                fit = outcomes.of_set(index).cross_log_prob(y[:, index, :_RESULTS_PER_GROUP])
                log_sums, mean_fits = weigh(fit)
                gains[row, index] = np.mean(mean_fits - log_sums) + np.log(groups.shape[1])
        beyond = np.maximum(gains, self._variance_gains(groups, runs))
        return np.where(gains < _NESTED_REACH, gains, beyond)

    def _variance_gains(self, groups: Floats, runs: FactorValues) -> Floats:
        """The gain, (runs, groups), if the model were linear within each group."""

        def gains_of(part: FactorValues) -> Floats:
            outcomes = self.posterior.outcomes(groups, part)
            noise = (outcomes.variance.mean(axis=-1, keepdims=True) + 1e-300) * groups.shape[1]
            signal = (outcomes.mean - outcomes.mean.mean(axis=-1, keepdims=True)) / np.sqrt(noise)
            signal = signal.reshape(len(part), -1, *groups.shape[:2]).swapaxes(1, 2)
            # Outputs beyond the number of parameters vary only through curvature.
            ratios = np.linalg.eigvalsh(signal @ signal.mT)[..., -groups.shape[2] :]
            return 0.5 * np.log1p(np.maximum(ratios, 0.0)).sum(axis=-1)

        return in_pieces(runs, groups, gains_of)
