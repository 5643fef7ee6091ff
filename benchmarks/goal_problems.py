"""Problems with several objectives or with limits, split into those for tuning and the rest.

A problem's results are its objectives, which are minimised, then its limits, which are met at or
below zero.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import moocore
import numpy as np
import pandas as pd
from numpy import cos, exp, pi, sin, sqrt

from benchmarks.optimisation_problems import hartmann
from skactive import Space


class Problem:
    """What formulas and tables share: the best that can be had, and how far runs fall short."""

    @property
    def goal(self):
        names = [f"f{k}" for k in range(self.results.shape[1])]
        return {
            name: "minimize" if k < self.n_objectives else "<= 0" for k, name in enumerate(names)
        }

    def front_of(self, results):
        met = results[(results[:, self.n_objectives :] <= 0).all(axis=1), : self.n_objectives]
        if self.n_objectives == 1 or not len(met):
            return np.sort(met, axis=0)[:1]
        return moocore.filter_dominated(met)

    def shortfall(self, results, far=False):
        """Regret as a share of the range, or the share of the hypervolume that is missing.

        The reference point lies a tenth beyond the true front or, if ``far``, the worst results.
        """
        best, found = self.front_of(self.results), self.front_of(results)
        worst = self.results[:, : self.n_objectives].max(axis=0)
        if self.n_objectives == 1:
            return max(((found.min(initial=worst[0]) - best[0]) / (worst - best[0])).item(), 0.0)
        nadir = worst if far else best.max(axis=0)
        volume = moocore.Hypervolume(ref=nadir + 0.1 * (nadir - best.min(axis=0)))
        return max(1 - volume(found) / volume(best), 0.0) if len(found) else 1.0


@dataclass(frozen=True)
class Formula(Problem):
    function: Callable  # of one array for each factor
    bounds: list
    n_objectives: int

    @property
    def space(self):
        return {f"x{j}": (float(low), float(high)) for j, (low, high) in enumerate(self.bounds)}

    def values(self, X):
        return np.column_stack(self.function(*np.transpose(X)))

    @cached_property
    def results(self):
        """A sample of the space, and the front that an evolution strategy reaches from it."""
        rng, (low, high), k = np.random.default_rng(0), np.transpose(self.bounds), self.n_objectives
        sample = X = rng.uniform(low, high, (20_000, len(low)))
        for scale in np.geomspace(0.3, 1e-5 if k == 1 else 3e-3, 150):
            X = X[(self.values(X)[:, k:] <= 0).all(axis=1)]
            Y = self.values(X)[:, :k]
            X = X[np.argsort(Y[:, 0])[:50]] if k == 1 else X[moocore.is_nondominated(Y)]
            parents = X[rng.integers(len(X), size=(3, 3000))]
            steps = scale * (high - low) * rng.standard_normal(parents[0].shape)
            steps *= rng.random(steps.shape) < 0.5
            steps += (parents[1] - parents[2]) * (rng.random((3000, 1)) < 0.3) / 2
            X = np.vstack([X[:20_000], (parents[0] + steps).clip(low, high)])
        return self.values(np.vstack([sample, X]))

    def starts(self, n, seed):
        X = np.random.default_rng(seed).uniform(*np.transpose(self.bounds), (n, len(self.bounds)))
        return pd.DataFrame(X, columns=list(self.space))

    def measure(self, runs, done):
        return runs, self.values(runs[list(self.space)].to_numpy())


@dataclass(frozen=True, eq=False)
class Table(Problem):
    candidates: pd.DataFrame
    results: np.ndarray
    n_objectives: int

    @classmethod
    def read(cls, data, name, signs, limit=None):
        """Signs make the last columns ones to minimise; a ``limit`` is a quantile of the last."""
        table = pd.read_csv(Path(data, "multiobjective", f"{name}.csv.gz"), keep_default_na=False)
        factors = list(table)[: -len(signs)]
        table = table.groupby(factors, as_index=False).mean()
        results = (table.drop(columns=factors).to_numpy() * signs)[:, np.flatnonzero(signs)]
        if limit is not None:
            results[:, -1] -= np.quantile(results[:, -1], limit)
        return cls(table[factors], results, results.shape[1] - (limit is not None))

    @property
    def space(self):
        return {
            name: (column.min(), column.max()) if column.dtype.kind in "if" else sorted(set(column))
            for name, column in self.candidates.items()
        }

    def starts(self, n, seed):
        return self.candidates.sample(n, random_state=seed)

    def measure(self, runs, done):
        """Run the nearest untried rows, since a peer may ask for one that the table lacks."""
        space, rows = Space(self.space), []
        unit, tried = space.encode(self.candidates), [] if done is None else list(done.index)
        for run in space.encode(runs):
            distances = np.where(space.categorical, 3.0 * (unit != run), (unit - run) ** 2).sum(1)
            distances[tried + rows] = np.inf
            rows.append(distances.argmin())
        return self.candidates.iloc[rows], self.results[rows]


def branin_currin(a, b):
    x, y = 15 * a - 5, 15 * b
    branin = (y - 5.1 / (4 * pi**2) * x**2 + 5 / pi * x - 6) ** 2 + 10 * (1 - 1 / (8 * pi)) * cos(x)
    ratio = (2300 * a**3 + 1900 * a**2 + 2092 * a + 60) / (100 * a**3 + 500 * a**2 + 4 * a + 20)
    return branin + 10, (1 - exp(-1 / (2 * b + 1e-12))) * ratio


def zdt1(first, *rest):
    g = 1 + 9 * np.mean(rest, axis=0)
    return first, g - sqrt(first * g)


def dtlz2(a, b, *rest):
    radius, a, b = 1 + np.sum((np.array(rest) - 0.5) ** 2, axis=0), a * pi / 2, b * pi / 2
    return radius * cos(a) * cos(b), radius * cos(a) * sin(b), radius * sin(a)


def vehicle_safety(a, b, c, d, e):
    """Liao et al. (2008): mass, deceleration and intrusion of a car in a crash."""
    mass = 1640.2823 + 2.3573285 * a + 2.3220035 * b + 4.5688768 * c + 7.7213633 * d + 4.4559504 * e
    shock = 6.5856 + 1.15 * a - 1.0427 * b + 0.9738 * c + 0.8364 * d - 0.3695 * a * d
    shock += 0.0861 * a * e + 0.3628 * b * d - 0.1106 * a**2 - 0.3437 * c**2 + 0.1764 * d**2
    dent = -0.0551 + 0.0181 * a + 0.1024 * b + 0.0421 * c - 0.0073 * a * b + 0.024 * b * c
    dent += -0.0118 * b * d - 0.0204 * c * d - 0.008 * c * e - 0.0241 * b**2 + 0.0109 * d**2
    return mass, shock, dent


def truss(a, b, c, d):
    return 2 * a + sqrt(2) * b + sqrt(c) + d, 2 / a + sqrt(8) / b - sqrt(8) / c + 2 / d


def fonseca(*x):
    return [1 - exp(-np.sum((np.array(x) - s / sqrt(len(x))) ** 2, axis=0)) for s in (1, -1)]


def viennet(x, y):
    r = x**2 + y**2
    bowl = (3 * x - 2 * y + 4) ** 2 / 8 + (x - y + 1) ** 2 / 27 + 15
    return r / 2 + sin(r), bowl, 1 / (r + 1) - 1.1 * exp(-r)


def two_steps(minutes, kelvin, excess, catalyst):
    """A product that reacts on: its yield, and its yield per time and material."""
    first = catalyst * excess * exp(-6000 * (1 / kelvin - 1 / 350)) / 10
    second = sqrt(excess) * exp(-9000 * (1 / kelvin - 1 / 350)) / 97
    made = first * (exp(-second * minutes) - exp(-first * minutes)) / (first - second)
    return -made, -made / ((minutes + 5) * (excess + catalyst))


def gramacy(a, b):
    return a + b, 1.5 - a - 2 * b - sin(2 * pi * (a**2 - 2 * b)) / 2, a**2 + b**2 - 1.5


def gardner(a, b):
    return sin(a) + b, sin(a) * sin(b) + 0.95


def hartmann_in_ball(*x):
    return [hartmann(row) for row in np.transpose(x)], np.linalg.norm(x, axis=0) - 1


def pressure_vessel(shell, head, r, length):
    cost = 0.6224 * shell * r * length + 1.7781 * head * r**2 + 3.1661 * shell**2 * length
    room = 1 - pi * r**2 * (length + 4 / 3 * r) / 1_296_000
    return cost + 19.84 * shell**2 * r, 0.0193 * r - shell, 0.00954 * r - head, room


def g24(a, b):
    first = b - 2 * a**4 + 8 * a**3 - 8 * a**2 - 2
    return -a - b, first, b - 4 * a**4 + 32 * a**3 - 88 * a**2 + 96 * a - 36


def bird(x, y):
    value = sin(y) * exp((1 - cos(x)) ** 2) + cos(x) * exp((1 - sin(y)) ** 2) + (x - y) ** 2
    return value, (x + 5) ** 2 + (y + 5) ** 2 - 25


def pure_product(*x):
    made, rate = two_steps(*x)
    return rate, made + 0.9


def welded_beam(h, length, t, b):
    arm, first = sqrt((length**2 + (h + t) ** 2) / 4), 6000 / (sqrt(2) * h * length)
    moment = sqrt(2) * h * length * (length**2 / 12 + (h + t) ** 2 / 4)
    second = 6000 * (14 + length / 2) * arm / moment
    shear = sqrt(first**2 + second**2 + length * first * second / arm)
    cost = 1.10471 * h**2 * length + 0.04811 * t * b * (14 + length)
    return cost, shear / 13_600 - 1, 16.8 / (t**2 * b) - 1, h - b


UNIT, REACTOR = [(0, 1)], [(1, 120), (300, 400), (1, 3), (0.1, 2)]


def fronts(data):
    """The problems with several objectives: those for tuning, then the others."""
    tuning = {
        "truss": Formula(truss, [(1, 3), (sqrt(2), 3), (sqrt(2), 3), (1, 3)], 2),
        "fonseca": Formula(fonseca, [(-1.5, 2)] * 3, 2),
        "viennet": Formula(viennet, [(-3, 3)] * 2, 3),
        "two-steps": Formula(two_steps, REACTOR, 2),
        "suzuki": Table.read(data, "suzuki_conversion_selectivity", [-1, -1]),
        **{f"reizman-{k}": Table.read(data, f"reizman_suzuki_{k}", [-1, -1]) for k in (1, 3)},
    }
    return tuning, {
        "branin-currin": Formula(branin_currin, UNIT * 2, 2),
        "zdt1": Formula(zdt1, UNIT * 5, 2),
        "dtlz2": Formula(dtlz2, UNIT * 6, 3),
        "vehicle-safety": Formula(vehicle_safety, [(1, 3)] * 5, 3),
        "arylation": Table.read(data, "arylation_yield_cost", [-1, 1]),
        "dye-lasers": Table.read(data, "dye_lasers", [-1, 1, -1]),
        **{f"reizman-{k}": Table.read(data, f"reizman_suzuki_{k}", [-1, -1]) for k in (2, 4)},
    }


def limits(data):
    """The problems with one objective and limits: those for tuning, then the others."""
    tuning = {
        "g24": Formula(g24, [(0, 3), (0, 4)], 1),
        "bird": Formula(bird, [(-10, 0), (-6.5, 0)], 1),
        "pure-product": Formula(pure_product, REACTOR, 1),
        "welded-beam": Formula(welded_beam, [(0.125, 2), (0.1, 10), (0.1, 10), (0.125, 2)], 1),
        "dye-lasers": Table.read(data, "dye_lasers", [-1, 0, -1], limit=0.2),
    }
    return tuning, {
        "gramacy": Formula(gramacy, UNIT * 2, 1),
        "gardner": Formula(gardner, [(0, 6)] * 2, 1),
        "hartmann-in-ball": Formula(hartmann_in_ball, UNIT * 6, 1),
        "pressure-vessel": Formula(pressure_vessel, [(0.0625, 6.1875)] * 2 + [(10, 200)] * 2, 1),
        "arylation": Table.read(data, "arylation_yield_cost", [-1, 1], limit=0.2),
    }
