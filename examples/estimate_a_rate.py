"""Pin a decay rate down in fewer runs than random or evenly spaced times need."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import stats
from scipy.stats import qmc

from skactive import BayesianDesigner, ParametricModel, Real, compare_designers


def decay(t, k):
    return np.exp(-k * t)


model = ParametricModel(decay, prior={"k": stats.lognorm(0.5)}, noise=0.05, n_draws=1000)
designers = {
    "sequential": BayesianDesigner(model, goal="estimate", space={"t": Real(0, 5, step=0.1)}),
    # Each time halves a largest gap, so the runs are about evenly spaced at any count.
    "even spacing": pd.DataFrame({"t": 5 * (1 - qmc.Halton(1, scramble=False).random(15)[:, 0])}),
}
result = compare_designers(
    designers, model, budget=15, n_seeds=6, n_initial=0, space_filling=False, progress=False
)

spreads = {name: stats.gmean(result.scores(name)) for name in (*designers, "random")}
for name in ("even spacing", "random"):
    goal = spreads[name][-1]
    runs = 1 + np.argmax(spreads["sequential"] <= goal)
    print(
        f"With {name}, 15 runs leave a posterior sd of {goal:.3f} (geometric mean over the seeds); "
        f"sequential design gets there in {runs}, {15 / runs:.1f} times fewer."
    )

result.plot()
plt.savefig("estimate_a_rate.png", dpi=120)
