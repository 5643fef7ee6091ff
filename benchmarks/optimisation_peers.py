"""Optuna and BoTorch with their default settings, as functions from past runs to the next one."""

import warnings


class OptunaGP:
    """Optuna's ``GPSampler``."""

    def __init__(self, space, seed, n_objectives=1):
        import optuna

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
        kinds = {
            tuple: lambda d: optuna.distributions.FloatDistribution(*d),
            range: lambda d: optuna.distributions.IntDistribution(d[0], d[-1]),
            list: optuna.distributions.CategoricalDistribution,
        }
        self.distributions = {name: kinds[type(d)](d) for name, d in space.items()}
        sampler = optuna.samplers.GPSampler(seed=seed)
        self.study = optuna.create_study(sampler=sampler, directions=["minimize"] * n_objectives)
        self.create_trial = optuna.trial.create_trial
        self.asked = None

    def tell(self, runs, results):
        if self.asked is not None:
            self.study.tell(self.asked, results[0])
            return
        for run, result in zip(runs, results, strict=True):
            trial = self.create_trial(params=run, distributions=self.distributions, value=result)
            self.study.add_trial(trial)

    def ask(self):
        self.asked = self.study.ask(self.distributions)
        return self.asked.params


class BoTorchGP:
    """BoTorch's default GP with log expected improvement, 512 raw samples and 10 restarts."""

    def __init__(self, space, seed):
        import torch

        torch.manual_seed(seed)
        self.space, self.rows, self.results = space, [], []

    def tell(self, runs, results):
        for run in runs:
            self.rows.append(
                [
                    (run[name] - d[0]) / (d[1] - d[0])
                    if isinstance(d, tuple)
                    else d.index(run[name])
                    for name, d in self.space.items()
                ]
            )
        self.results.extend(results)

    def ask(self):
        with warnings.catch_warnings(action="ignore"):
            point = self._best_point()
        return {
            name: d[0] + x * (d[1] - d[0]) if isinstance(d, tuple) else d[round(x)]
            for (name, d), x in zip(self.space.items(), point, strict=True)
        }

    def _best_point(self):
        import torch
        from botorch import fit_gpytorch_mll
        from botorch.acquisition import LogExpectedImprovement
        from botorch.models import MixedSingleTaskGP, SingleTaskGP
        from botorch.models.transforms import Normalize
        from botorch.optim import optimize_acqf, optimize_acqf_mixed_alternating
        from gpytorch.mlls import ExactMarginalLogLikelihood

        domains = list(self.space.values())
        highs = [1 if isinstance(d, tuple) else len(d) - 1 for d in domains]
        bounds = torch.tensor([[0] * len(highs), highs], dtype=torch.float64)
        X = torch.tensor(self.rows, dtype=torch.float64)
        y = -torch.tensor(self.results, dtype=torch.float64)[:, None]
        levels, integers = (
            {i: list(range(len(d))) for i, d in enumerate(domains) if isinstance(d, kind)}
            for kind in (list, range)
        )
        if levels:
            ordered = [i for i in range(len(domains)) if i not in levels]
            scale = Normalize(len(domains), indices=ordered, bounds=bounds[:, ordered])
            model = MixedSingleTaskGP(X, y, cat_dims=list(levels), input_transform=scale)
        else:
            model = SingleTaskGP(X, y)
        fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
        improvement = LogExpectedImprovement(model, best_f=y.max())
        effort = {"q": 1, "num_restarts": 10, "raw_samples": 512}
        if levels:
            point, _ = optimize_acqf_mixed_alternating(
                improvement, bounds, discrete_dims=integers, cat_dims=levels, **effort
            )
        else:
            point, _ = optimize_acqf(improvement, bounds, **effort)
        return point[0].tolist()


class AsDesigner:
    """Gives a peer the methods through which ``compare_designers`` plays a campaign."""

    def __init__(self, method, space):
        self.method, self.space, self.random_state = method, space, None

    def fit(self, runs, results):
        self.optimiser = self.method(self.space, self.random_state)
        self.teach(runs, results)

    def teach(self, runs, results):
        self.optimiser.tell(runs.to_dict("records"), results.tolist())

    def suggest(self, n):
        return [self.optimiser.ask()]
