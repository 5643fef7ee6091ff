"""Information gain beside Pyro, optimal designs beside pyoptex, and sequential estimation."""

import time

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import entr
from scipy.stats import qmc
from sklearn.preprocessing import PolynomialFeatures
from threadpoolctl import threadpool_limits

from benchmarks.common import parser
from skactive import (
    BayesianDesigner,
    BayesianLinearModel,
    ParametricModel,
    compare_designers,
    expected_information_gain,
    optimal_design,
)

SEEDS = range(5)
DESIGN_SIZES = {4: 20, 5: 30, 6: 40, 7: 48, 8: 60}
#: Hard and easy factors, whole plots, and the runs in each
SPLIT_PLOTS = (1, 2, 6, 3), (2, 2, 8, 4), (1, 3, 6, 4), (2, 3, 10, 4), (2, 4, 10, 5), (3, 3, 12, 4)


def decay(t, k, exp=np.exp):
    return exp(-k * t)


def decay_to_floor(t, k, a, c, exp=np.exp):
    return a * exp(-k * t) + c


def timed(call, seeds=SEEDS):
    """Results and the median CPU time over seeds, after one call that warms caches up."""
    call(0)
    results, seconds = [], []
    for seed in seeds:
        start = time.process_time()
        results.append(call(seed))
        seconds.append(time.process_time() - start)
    return np.array(results), float(np.median(seconds))


def gain_by_quadrature(k_weights, centres, spreads, noise):
    """The gain if the outcome is normal for each k of a grid; the arrays are (times, k)."""
    gains = []
    for centre, spread in zip(centres, np.hypot(spreads, noise), strict=True):
        y, step = np.linspace(-1.5, 3.0, 901, retstep=True)
        density = stats.norm.pdf(y[:, None], centre, spread) @ k_weights
        gains.append(entr(density).sum() * step - stats.norm(scale=noise).entropy())
    return np.array(gains)


def gain_problems():
    """Name, function, priors as (is log-normal, location, scale), noise, runs and truth."""
    t, scores = np.linspace(0.025, 5, 200), np.linspace(-7, 7, 281)
    weights = stats.norm.pdf(scores) / stats.norm.pdf(scores).sum()
    left = np.exp(-np.outer(t, np.exp(0.5 * scores)))
    times = pd.DataFrame({"t": t})
    rate = {"k": (True, 0.0, 0.5)}
    yield "decay, 1", decay, rate, 0.05, times, gain_by_quadrature(weights, left, 0 * left, 0.05)
    priors = {**rate, "a": (False, 1.0, 0.2), "c": (False, 0.0, 0.1)}
    truth = gain_by_quadrature(weights, left, np.hypot(0.2 * left, 0.1), 0.05)
    yield "decay to a floor, 3", decay_to_floor, priors, 0.05, times, truth

    def linear(exp=None, **values):
        return sum(values[f"x{j}"] * values[f"b{j}"] for j in range(10))

    X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 10))).add_prefix("x")
    truth = expected_information_gain(BayesianLinearModel(noise=0.25), X).value
    yield "linear, 10", linear, {f"b{j}": (False, 0.0, 1.0) for j in range(10)}, 0.25, X, truth


def pyro_gain(function, priors, noise, X, seed):
    import pyro
    import pyro.distributions as dist
    import torch
    from pyro.contrib.oed.eig import nmc_eig

    def model(design):
        with pyro.plate_stack("runs", design.shape[:-1]):
            draws = {
                name: pyro.sample(name, (dist.LogNormal if is_log else dist.Normal)(centre, spread))
                for name, (is_log, centre, spread) in priors.items()
            }
            factors = dict(zip(X, design.unbind(-1), strict=True))
            pyro.sample("y", dist.Normal(function(**factors, **draws, exp=torch.exp), noise))

    torch.set_num_threads(1)
    pyro.set_rng_seed(seed)
    design = torch.tensor(X.to_numpy(), dtype=torch.float32)
    # Pyro is fastest on a few candidates at a time, when its tensors stay small.
    pieces = [nmc_eig(model, part, ["y"], list(priors), N=1000, M=1000) for part in design.split(4)]
    return torch.cat(pieces).numpy()


def compare_gain(name, function, priors, noise, X, truth):
    prior = {
        key: stats.lognorm(spread, scale=np.exp(centre)) if is_log else stats.norm(centre, spread)
        for key, (is_log, centre, spread) in priors.items()
    }
    model = ParametricModel(function, prior, noise)
    ours, our_time = timed(lambda s: expected_information_gain(model, X, random_state=s).value)
    peer, peer_time = timed(lambda s: pyro_gain(function, priors, noise, X, s), range(3))
    return {
        "model, parameters": name,
        "RMSE": np.sqrt(np.mean((ours - truth) ** 2)),
        "Pyro RMSE": np.sqrt(np.mean((peer - truth) ** 2)),
        "seconds": our_time,
        "Pyro seconds": peer_time,
        "times faster": peer_time / our_time,
    }


def linear_accuracy(size, nats):
    """The worst relative error of the joint gain over seeds, for a random linear design."""
    X = np.random.default_rng(size).normal(size=(2 * size, size))
    noises = np.geomspace(1e-7, 1e2, 400)
    exact = 0.5 * np.log1p((np.linalg.svdvals(X) / noises[:, None]) ** 2).sum(axis=1)
    closest = np.abs(exact - nats).argmin()
    model = ParametricModel(
        lambda **v: sum(v[f"x{j}"] * v[f"b{j}"] for j in range(size)),
        {f"b{j}": stats.norm() for j in range(size)},
        noises[closest],
    )
    values = [expected_information_gain(model, X, True, random_state=s).value for s in SEEDS]
    return 100 * np.abs(np.array(values) / exact[closest] - 1).max()


def pyoptex_design(names, n_runs, seed):
    from pyoptex._seed import set_seed
    from pyoptex.doe.fixed_structure import Factor
    from pyoptex.doe.fixed_structure import splitk_plot as engine
    from pyoptex.doe.fixed_structure.splitk_plot.metric import Dopt
    from pyoptex.utils.model import model2Y2X, partial_rsm_names

    set_seed(seed)
    plot = engine.Plot(level=0, size=n_runs)
    factors = [Factor(name, plot, type="continuous") for name in names]
    terms = model2Y2X(partial_rsm_names(dict.fromkeys(names, "quad")), factors)
    settings = engine.create_parameters(factors, engine.default_fn(factors, Dopt(), terms))
    return engine.create_splitk_plot_design(settings, n_tries=10)[0]


def log_determinant(runs):
    X = PolynomialFeatures(2).fit_transform(runs.to_numpy(dtype=float))
    return np.linalg.slogdet(X.T @ X)[1]


def compare_design(n_factors, n_runs):
    names = [f"x{j}" for j in range(n_factors)]
    peer, peer_time = timed(lambda s: log_determinant(pyoptex_design(names, n_runs, s)))
    row = {"factors": n_factors, "runs": n_runs, "pyoptex best": peer.max(), "pyoptex s": peer_time}
    for kind, levels in {"3 levels": [-1, 0, 1], "range": (-1, 1)}.items():
        space = dict.fromkeys(names, levels)
        ours, our_time = timed(
            lambda s, space=space: log_determinant(
                optimal_design(space, "quadratic", n_runs, "D", s).runs
            )
        )
        row |= {f"{kind}: worst": ours.min(), f"{kind}: time share": our_time / peer_time}
    return row


def pyoptex_split_plot(hard, easy, n_plots, size, seed):
    from pyoptex._seed import set_seed
    from pyoptex.doe.fixed_structure import Factor
    from pyoptex.doe.fixed_structure import splitk_plot as engine
    from pyoptex.doe.fixed_structure.splitk_plot.metric import Dopt
    from pyoptex.utils.model import model2Y2X, partial_rsm_names

    set_seed(seed)
    run, plot = engine.Plot(level=0, size=size), engine.Plot(level=1, size=n_plots, ratio=1)
    factors = [
        Factor(name, plot if name in hard else run, type="continuous") for name in hard + easy
    ]
    terms = model2Y2X(partial_rsm_names(dict.fromkeys(hard + easy, "quad")), factors)
    settings = engine.create_parameters(factors, engine.default_fn(factors, Dopt(), terms))
    return engine.create_splitk_plot_design(settings, n_tries=10)[0]


def compare_split_plot(n_hard, n_easy, n_plots, size):
    hard, easy = list("uvw"[:n_hard]), list("abcde"[:n_easy])
    covariance = np.eye(n_plots * size) + np.kron(np.eye(n_plots), np.ones((size, size)))

    def criterion(runs):
        X = PolynomialFeatures(2).fit_transform(runs[hard + easy].to_numpy(dtype=float))
        return np.linalg.slogdet(X.T @ np.linalg.solve(covariance, X))[1]

    space, options = (
        dict.fromkeys(hard + easy, (-1, 1)),
        {"hard_to_change": hard, "n_whole_plots": n_plots},
    )
    peer, peer_time = timed(lambda s: criterion(pyoptex_split_plot(hard, easy, n_plots, size, s)))
    ours, our_time = timed(
        lambda s: criterion(
            optimal_design(space, "quadratic", n_plots * size, "D", s, **options).runs
        )
    )
    row = {"hard": n_hard, "easy": n_easy, "plots": n_plots, "size": size, "pyoptex s": peer_time}
    ranges = {
        "pyoptex median": np.median(peer),
        "pyoptex best": peer.max(),
        "worst": ours.min(),
        "median": np.median(ours),
    }
    return row | ranges | {"time share": our_time / peer_time}


def saturation(s, top, half):
    return top * s / (half + s)


def compare_sequential(name, model, space, budget=40, n_seeds=20, **options):
    """How many runs sequential design needs for the spread that others reach with the budget."""
    (factor, (low, high)), order = *space.items(), qmc.Halton(1, scramble=False).random(budget)
    designers = {
        "sequential": BayesianDesigner(model, goal="estimate", space=space),
        "even": pd.DataFrame({factor: high - (high - low) * order[:, 0]}),
        "fixed optimal": optimal_design(space, model, budget, random_state=0).runs,
    }
    result = compare_designers(
        designers, model, budget, n_seeds, n_initial=0, space_filling=False, **options
    )
    ours, row = result.scores("sequential"), {"model": name}
    for rival in ("random", "even", "fixed optimal"):
        reached = ours.le(result.scores(rival).iloc[:, -1], axis=0)
        runs = reached.idxmax(axis=1).astype(float).where(reached.any(axis=1), np.inf)
        row[rival] = np.quantile(runs, [0.25, 0.5, 0.75], method="higher").tolist()
    return row


def sequential_problems():
    yield "decay", ParametricModel(decay, {"k": stats.lognorm(0.5)}, 0.05), {"t": (0, 5)}
    prior = {"top": stats.lognorm(0.3), "half": stats.lognorm(1.0)}
    yield "Michaelis-Menten", ParametricModel(saturation, prior, 0.05), {"s": (0, 20)}


def main():
    options = parser(__doc__)
    options.add_argument(
        "--parts", nargs="+", default=["gain", "linear", "designs", "split-plots", "sequential"]
    )
    arguments = options.parse_args()
    parts = arguments.parts
    if "gain" in parts:
        print(pd.DataFrame([compare_gain(*p) for p in gain_problems()]).round(4).to_string())
    if "linear" in parts:
        errors = {n: {d: linear_accuracy(d, n) for d in (2, 3, 5, 10)} for n in (0.3, 2, 5, 12, 25)}
        print(
            "Worst error in percent, by parameters and nats",
            pd.DataFrame(errors).round(2),
            sep="\n",
        )
    if "designs" in parts:
        rows = [compare_design(*size) for size in DESIGN_SIZES.items()]
        print(pd.DataFrame(rows).round(3).to_string())
    if "split-plots" in parts:
        print(
            pd.DataFrame([compare_split_plot(*size) for size in SPLIT_PLOTS]).round(3).to_string()
        )
    if "sequential" in parts:
        settings = {"n_jobs": arguments.n_jobs, "cache": arguments.cache}
        rows = [compare_sequential(*problem, **settings) for problem in sequential_problems()]
        print("Quartiles of the runs that match each rival's 40", pd.DataFrame(rows), sep="\n")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
