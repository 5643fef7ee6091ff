"""Test functions to minimise, split into those used for tuning and those only reported.

Every optimum lies off the centre of its box. No family of functions is in both halves.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

N_STARTS = 10  # Optuna's default number of random first runs
LEVELS = ["a", "b", "c", "d"]


@dataclass(frozen=True)
class Problem:
    kind: str
    function: Callable  # takes the list of factor values, in the order of the space
    domains: list
    minimum: float
    budget: int
    noise: float = 0.0

    @property
    def space(self):
        return {f"x{i}": domain for i, domain in enumerate(self.domains)}

    def value(self, run):
        values = [run[name] for name in self.space]
        is_mixed = any(isinstance(domain, list) for domain in self.domains)
        return float(self.function(values if is_mixed else np.array(values, dtype=float)))


def boxes(optimum, width, n):
    """Ranges of one width, each with the optimum 15% to 35% of the way in from one end."""
    rng = np.random.default_rng(n)
    share = 0.5 + rng.uniform(0.15, 0.35, n) * rng.choice([-1, 1], n)
    return [(float(low), float(low + width)) for low in optimum - share * width]


def camel(x):
    a, b = x
    return (4 - 2.1 * a**2 + a**4 / 3) * a**2 + a * b + (4 * b**2 - 4) * b**2


def goldstein_price(x):
    a, b = x
    first = 19 - 14 * a + 3 * a**2 - 14 * b + 6 * a * b + 3 * b**2
    second = 18 - 32 * a + 12 * a**2 + 48 * b - 36 * a * b + 27 * b**2
    return (1 + (a + b + 1) ** 2 * first) * (30 + (2 * a - 3 * b) ** 2 * second)


def rastrigin(x):
    return np.sum(x**2 + 10 - 10 * np.cos(2 * np.pi * x))


def michalewicz(x):
    return -np.sum(np.sin(x) * np.sin(np.arange(1, len(x) + 1) * x**2 / np.pi) ** 20)


def dixon_price(x):
    return (x[0] - 1) ** 2 + np.sum(np.arange(2, len(x) + 1) * (2 * x[1:] ** 2 - x[:-1]) ** 2)


def wells(x):
    """The deepest of three tilted wells on a plateau."""
    rng = np.random.default_rng(len(x))
    centres = 0.5 + rng.uniform(0.1, 0.35, (3, len(x))) * rng.choice([-1, 1], (3, len(x)))
    shapes = 2.2 * np.eye(len(x)) + 0.7 * rng.standard_normal((3, len(x), len(x)))
    distances = np.sum(np.einsum("wij,wj->wi", shapes, x - centres) ** 2, axis=1)
    return -np.max([1.0, 0.7, 0.5] * np.exp(-distances))


def rippled_cone(x):
    return np.log1p(np.linalg.norm(x)) + 0.15 * np.mean(1 - np.cos(5 * x))


def alpine(x):
    return np.sum(np.abs(x * np.sin(x) + 0.1 * x))


def eggholder(x):
    a, b = x[0], x[1] + 47
    return -b * np.sin(np.sqrt(abs(a / 2 + b))) - a * np.sin(np.sqrt(abs(a - b)))


def powell(x):
    a, b, c, d = x.reshape(-1, 4).T
    return np.sum((a + 10 * b) ** 2 + 5 * (c - d) ** 2 + (b - 2 * c) ** 4 + 10 * (a - d) ** 4)


def mixed_bowls(x):
    a, b, count, level = x
    k = LEVELS.index(level)
    bowl = (a - [0.2, 0.8, 0.3, 0.7][k]) ** 2 + 2 * (b - 0.75) ** 2 + 0.02 * (count - 7) ** 2
    return 1 - np.exp(-2 * bowl) + [0.2, 0.0, 0.1, 0.4][k]


def branin(x):
    a, b = x
    valley = b - 5.1 * a**2 / (4 * np.pi**2) + 5 * a / np.pi - 6
    return valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) + 10


def beale(x):
    return np.sum(([1.5, 2.25, 2.625] - x[0] + x[0] * x[1] ** np.arange(1, 4)) ** 2)


def rosenbrock(x):
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def styblinski_tang(x):
    return 0.5 * np.sum(x**4 - 16 * x**2 + 5 * x)


HARTMANN_WIDTHS = np.array(
    [
        [10, 3, 17, 3.5, 1.7, 8],
        [0.05, 10, 17, 0.1, 8, 14],
        [3, 3.5, 1.7, 10, 17, 8],
        [17, 8, 0.05, 10, 0.1, 14],
    ]
)
HARTMANN_CENTRES = 1e-4 * np.array(
    [
        [1312, 1696, 5569, 124, 8283, 5886],
        [2329, 4135, 8307, 3736, 1004, 9991],
        [2348, 1451, 3522, 2883, 3047, 6650],
        [4047, 8828, 8732, 5743, 1091, 381],
    ]
)


def hartmann(x):
    distances = np.sum(HARTMANN_WIDTHS * (x - HARTMANN_CENTRES) ** 2, axis=1)
    return -np.dot([1.0, 1.2, 3.0, 3.2], np.exp(-distances))


def ackley(x):
    funnel = 20 * np.exp(-0.2 * np.sqrt(np.mean(x**2)))
    return 20 + np.e - funnel - np.exp(np.mean(np.cos(2 * np.pi * x)))


def levy(x):
    w = 1 + (x - 1) / 4
    middle = np.sum((w[:-1] - 1) ** 2 * (1 + 10 * np.sin(np.pi * w[:-1] + 1) ** 2))
    last = (w[-1] - 1) ** 2 * (1 + np.sin(2 * np.pi * w[-1]) ** 2)
    return np.sin(np.pi * w[0]) ** 2 + middle + last


def griewank(x):
    return 1 + np.sum(x**2) / 4000 - np.prod(np.cos(x / np.sqrt(np.arange(1, len(x) + 1))))


def mixed_branin(x):
    a, b, count, first, second = x
    i, j = LEVELS.index(first), LEVELS.index(second)
    stretched = [1.5, 1.2, 1.0, 2.0][i] * branin([a + [1.0, -1.0, 0.0, 2.0][j], b])
    return stretched + [6, 3, 0, 10][i] + [4, 8, 0, 2][j] + (count - 3) ** 2


BRANIN_BOX = [(-5, 10), (0, 15)]
BRANIN_MINIMUM = 5 / (4 * np.pi)
HARTMANN_MINIMUM = -3.3223680114155147

TUNING = {
    "camel-2": Problem("smooth", camel, [(-1.5, 3), (-2, 1.2)], -1.0316284534898774, 30),
    "goldstein-price-2": Problem("badly scaled", goldstein_price, [(-1.5, 2.5), (-2, 2)], 3, 30),
    "rastrigin-3": Problem("rugged", rastrigin, boxes(0, 10.24, 3), 0, 40),
    "michalewicz-5": Problem("rugged", michalewicz, [(0, np.pi)] * 5, -4.687658, 40),
    "wells-5": Problem("smooth", wells, [(0, 1)] * 5, -1, 45),
    "dixon-price-6": Problem("badly scaled", dixon_price, [(-4, 12)] * 6, 0, 45),
    "rippled-cone-7": Problem("rugged", rippled_cone, boxes(0, 20, 7), 0, 45),
    "powell-12": Problem("badly scaled", powell, boxes(0, 9, 12), 0, 50),
    "alpine-8": Problem("rugged", alpine, boxes(0, 14, 8), 0, 45),
    "eggholder-2": Problem("rugged", eggholder, [(-512, 512)] * 2, -959.6406627, 30),
    "noisy-cone-3": Problem("noisy", rippled_cone, boxes(0, 8, 3), 0, 35, noise=0.15),
    "noisy-wells-4": Problem("noisy", wells, [(0, 1)] * 4, -1, 40, noise=0.05),
    "mixed-bowls-4": Problem("mixed", mixed_bowls, [(0, 1), (0, 1), range(10), LEVELS], 0, 35),
}
HELD_OUT = {
    "branin-2": Problem("smooth", branin, BRANIN_BOX, BRANIN_MINIMUM, 30),
    "beale-2": Problem("badly scaled", beale, [(-4.5, 4.5)] * 2, 0, 30),
    "rosenbrock-4": Problem("badly scaled", rosenbrock, boxes(1, 8, 4), 0, 40),
    "styblinski-tang-4": Problem("rugged", styblinski_tang, [(-5, 5)] * 4, -156.66466281508, 40),
    "hartmann-6": Problem("smooth", hartmann, [(0, 1)] * 6, HARTMANN_MINIMUM, 50),
    "ackley-6": Problem("rugged", ackley, boxes(0, 30, 6), 0, 50),
    "levy-10": Problem("rugged", levy, boxes(1, 20, 10), 0, 50),
    "griewank-20": Problem("smooth", griewank, boxes(0, 1200, 20), 0, 70),
    "noisy-hartmann-6": Problem("noisy", hartmann, [(0, 1)] * 6, HARTMANN_MINIMUM, 50, noise=0.1),
    "mixed-branin-5": Problem(
        "mixed", mixed_branin, [*BRANIN_BOX, range(1, 11), LEVELS, LEVELS], BRANIN_MINIMUM, 40
    ),
}
