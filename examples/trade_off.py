"""Trade yield against cost within a limit on impurity, on plates that share one temperature."""

import matplotlib.pyplot as plt
import numpy as np

from skactive import BayesianDesigner

rng = np.random.default_rng(0)


def reaction(temperature, minutes, catalyst):
    rate = catalyst * 1.04 ** (temperature - 70) / 40
    return {
        "yield": 95 * (1 - np.exp(-rate * minutes)) + rng.normal(0, 1),
        "cost": 5 + 8 * catalyst + minutes / 20,
        "impurity": minutes / 60 * 1.06 ** (temperature - 80) * rng.lognormal(0, 0.05),
    }


designer = BayesianDesigner(
    goal={"yield": "maximize", "cost": "minimize", "impurity": "<= 1"},
    space={"temperature": (40, 110), "minutes": (10, 120), "catalyst": (0.1, 3)},
    result_range={"yield": (0, 100), "impurity": (0, None)},
    random_state=0,
)
designer.run(reaction, n=36, batch_size=6, shared=["temperature"], progress=False)
print(designer.pareto_front_.sort_values("cost").round(2))

figure, (left, middle, right) = plt.subplots(1, 3, figsize=(13, 4), layout="constrained")
designer.plot_pareto_front(ax=left)
designer.plot_progress(middle, result="impurity")
designer.plot_cross_validation("yield", right)
figure.savefig("trade_off.png", dpi=90)
