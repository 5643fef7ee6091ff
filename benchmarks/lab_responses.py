"""Responses as laboratories see them, two of each kind: one to tune on and one to report."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from skactive import Space


@dataclass(frozen=True)
class Response:
    """A family of related tasks: ``mean(runs, shift)`` moves a little with ``shift``."""

    factors: dict
    mean: Callable[[pd.DataFrame, float], np.ndarray]
    noise: Callable[[np.ndarray], np.ndarray]

    @property
    def space(self):
        return Space(self.factors)

    def measure(self, runs, shift, rng):
        truth = np.asarray(self.mean(runs, shift), dtype=float)
        return truth + self.noise(truth) * rng.standard_normal(len(truth))


def consecutive_reactions(r, shift):
    heat = 1 / (r["T"] + 273) - 1 / (345 + 5 * shift)
    forming = 0.07 * r["catalyst"] * np.sqrt(r["conc"]) * np.exp(-6500 * heat)
    decaying = 0.003 * np.exp(-9500 * heat)
    gone = np.exp(-decaying * r["time"]) - np.exp(-forming * r["time"])
    return 100 * forming / (forming - decaying) * gone


def enzyme(r, shift):
    activity = r["enzyme"] * r["substrate"] / (3 + r["substrate"])
    activity *= np.exp(-(((r["pH"] - 7 - 0.4 * shift) / 1.5) ** 2))
    return 98 * -np.expm1(-0.25 * activity * r["hours"])


def round_peak(r, shift):
    squared = (r["a"] - 0.62 - 0.03 * shift) ** 2 + (r["b"] - 0.3 + 0.03 * shift) ** 2
    return 1 + 70 * np.exp(-squared / (2 * 0.07**2))


def slanted_peak(r, shift):
    a, b, c = r["a"] - 0.35 - 0.03 * shift, r["b"] - 0.7, r["c"] - 0.55 + 0.03 * shift
    return 2 + 55 / (1 + ((a + b) / 0.12) ** 2 + ((a - b) / 0.25) ** 2 + (c / 0.2) ** 2) ** 2


def active_ligand(r, shift):
    strength = r["ligand"].map({"L5": 70, "L13": 25 + 5 * shift}).fillna(0)
    base = r["base"].map({"a": 1, "b": 0.8, "c": 0.5, "d": 0.3})
    return 1 + strength * base * np.exp(-(((r["T"] - 85 - 5 * shift) / 45) ** 2))


def active_pair(r, shift):
    solvent = r["solvent"].map({"s0": 1, "s1": 0.6 + 0.1 * shift, "s2": 0.2}).fillna(0.05)
    return 0.5 + 80 * (r["metal"] == "M3") * solvent * r["loading"] / (1 + r["loading"])


def decomposition(r, shift):
    rising = 90 * (r["T"] - 20) / 75 * -np.expm1(-r["time"] / 4)
    return np.where(r["T"] < 92 + 3 * shift, rising, 3)


def precipitation(r, shift):
    rising = 40 * r["salt"] + 50 * r["protein"] + 15 * np.sin(3 * r["stirring"])
    return np.where(r["salt"] + r["protein"] < 1.3 + 0.05 * shift, rising, 0)


def growth(r, shift):
    return 50 * np.exp(-(((r["T"] - 34 - shift) / 7) ** 2)) * r["sugar"] / (4 + r["sugar"])


def counts(r, shift):
    return 5 * np.exp(3 * r["a"] - 6 * (r["b"] - 0.6 - 0.05 * shift) ** 2 + r["a"] * r["c"])


def names(letter, n):
    return [f"{letter}{number}" for number in range(n)]


def constant(sd):
    return lambda truth: sd


SQUARE, CUBE = dict.fromkeys("ab", (0, 1)), dict.fromkeys("abc", (0, 1))
REACTOR = {"T": (30, 120), "time": (2, 60), "catalyst": (0.5, 5), "conc": (0.1, 1)}
BROTH = {"enzyme": (0.2, 3), "substrate": (0.5, 20), "pH": (5, 9), "hours": (1, 24)}
LIGANDS = {"ligand": names("L", 16), "base": list("abcd"), "T": (20, 120)}
METALS = {"metal": names("M", 12), "solvent": names("s", 5), "loading": (0.2, 5)}
TUNING = {
    "saturating": Response(REACTOR, consecutive_reactions, constant(2)),
    "peak": Response(SQUARE, round_peak, constant(0.4)),
    "hits": Response(LIGANDS, active_ligand, constant(0.4)),
    "cliff": Response({"T": (20, 120), "time": (1, 12)}, decomposition, constant(2)),
    "noisy": Response({"T": (20, 45), "sugar": (1, 30)}, growth, lambda truth: 0.3 + 0.12 * truth),
}
UNTUNED = {
    "saturating": Response(BROTH, enzyme, constant(1.5)),
    "peak": Response(CUBE, slanted_peak, constant(0.3)),
    "hits": Response(METALS, active_pair, constant(0.25)),
    "cliff": Response(
        dict.fromkeys(["salt", "protein", "stirring"], (0, 1)), precipitation, constant(3)
    ),
    "noisy": Response(CUBE, counts, np.sqrt),
}
