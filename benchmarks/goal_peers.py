"""Optuna, BoTorch and BayBE on goals with several results, each with its default settings.

Each takes a problem and a seed, is told tables of runs, and is asked for a table of one.
"""

import warnings

import numpy as np
import pandas as pd

from benchmarks import optimisation_peers


class OptunaGP(optimisation_peers.OptunaGP):
    """``GPSampler``: log expected hypervolume improvement, times the chance to meet the limits."""

    def __init__(self, problem, seed):
        super().__init__(problem.space, seed, problem.n_objectives)
        self.k = problem.n_objectives

    def tell(self, runs, results):
        from optuna.trial import TrialState

        if self.asked is not None:  # a table may have run a neighbour instead
            self.study.tell(self.asked, state=TrialState.FAIL)
        for run, row in zip(runs.to_dict("records"), results.tolist(), strict=True):
            trial = self.create_trial(
                params=run, distributions=self.distributions, values=row[: self.k]
            )
            for name, value in enumerate(row[self.k :]):
                trial.set_constraint(str(name), value)
            self.study.add_trial(trial)

    def ask(self):
        return pd.DataFrame([super().ask()])


class BoTorchNEHVI:
    """``qLogNEHVI`` with an inferred reference point, 256 raw samples and 5 restarts."""

    def __init__(self, problem, seed):
        import torch

        torch.manual_seed(seed)
        self.space, self.X, self.Y = problem.space, [], []
        self.low, self.high = np.transpose(list(self.space.values()))

    def tell(self, runs, results):
        self.X.extend((runs.to_numpy() - self.low) / (self.high - self.low))
        self.Y.extend(-results)

    def ask(self):
        with warnings.catch_warnings(action="ignore"):
            unit = self._best_point()
        return pd.DataFrame(self.low + unit * (self.high - self.low), columns=list(self.space))

    def _best_point(self):
        import torch
        from botorch import fit_gpytorch_mll
        from botorch.acquisition.multi_objective.logei import (
            qLogNoisyExpectedHypervolumeImprovement,
        )
        from botorch.models import SingleTaskGP
        from botorch.optim import optimize_acqf
        from botorch.utils.multi_objective import infer_reference_point, is_non_dominated
        from gpytorch.mlls import ExactMarginalLogLikelihood

        X, Y = torch.tensor(np.array(self.X)), torch.tensor(np.array(self.Y))
        model = SingleTaskGP(X, Y)
        fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
        reference = infer_reference_point(Y[is_non_dominated(Y)])
        gain = qLogNoisyExpectedHypervolumeImprovement(model, reference, X, prune_baseline=True)
        bounds = torch.tensor([[0.0], [1.0]], dtype=torch.float64).expand(2, X.shape[1])
        return optimize_acqf(gain, bounds, q=1, num_restarts=5, raw_samples=256)[0].numpy()


class BayBE:
    """A campaign with a ``ParetoObjective`` over the rows of a table."""

    def __init__(self, problem, seed):
        from baybe import Campaign
        from baybe.objectives import ParetoObjective
        from baybe.searchspace import SearchSpace
        from baybe.targets import NumericalTarget
        from baybe.utils.random import set_random_seed

        with warnings.catch_warnings(action="ignore"):
            set_random_seed(seed)
        self.names, table = list(problem.goal), problem.candidates
        targets = [NumericalTarget(name, minimize=True) for name in self.names]
        parameters = [self._parameter(name, column) for name, column in table.items()]
        space = SearchSpace.from_dataframe(table, parameters)
        self.campaign = Campaign(
            space, ParetoObjective(targets), allow_recommending_already_measured=False
        )

    @staticmethod
    def _parameter(name, column):
        from baybe.parameters import CategoricalParameter, NumericalDiscreteParameter

        kind = NumericalDiscreteParameter if column.dtype.kind in "if" else CategoricalParameter
        return kind(name, sorted(set(column)))

    def tell(self, runs, results):
        self.campaign.add_measurements(runs.assign(**dict(zip(self.names, results.T, strict=True))))

    def ask(self):
        with warnings.catch_warnings(action="ignore"):
            return self.campaign.recommend(1)
