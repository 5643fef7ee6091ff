"""Find conditions for a new substrate from the campaigns of eight earlier ones (simulated)."""

from functools import partial

import matplotlib.pyplot as plt
import numpy as np

from skactive import BayesianDesigner, MetaWarmStart, Real, add_past_task, compare_designers

space = {
    "temperature": (20, 140),
    "catalyst": Real(0.1, 10, log=True),
    "ligand": ["PPh3", "XPhos", "SPhos", "dppf", "PCy3"],
}


def reaction_yield(bulk, temperature, catalyst, ligand):
    """Bulky substrates need more heat and another ligand."""
    suits = {"PPh3": 1 - bulk, "XPhos": bulk, "SPhos": 0.4, "dppf": 0.2, "PCy3": 0.1}[ligand]
    heat = np.exp(-(((temperature - 50 - 60 * bulk) / 25) ** 2))
    return 100 * suits * heat * np.exp(-(np.log10(catalyst / 2) ** 2))


meta = MetaWarmStart(random_state=0)
for number, bulk in enumerate([0.05, 0.1, 0.2, 0.3, 0.7, 0.75, 0.9, 0.95]):
    campaign = BayesianDesigner(goal="maximize", space=space, random_state=number)
    campaign.run(partial(reaction_yield, bulk), n=25, progress=False)
    add_past_task(meta, campaign, f"bulk {bulk}", meta_features={"bulk": bulk})

new_substrate = partial(reaction_yield, 0.8)
cold = BayesianDesigner(goal="maximize", space=space)
warm = BayesianDesigner(
    goal="maximize", space=space, meta_model=meta, meta_features={"bulk": 0.8}, random_state=0
)
result = compare_designers(
    {"warm": warm, "cold": cold},
    new_substrate,
    budget=12,
    n_seeds=5,
    n_initial=0,
    optimum=80,
    space_filling=False,
    progress=False,
)
print("Yield short of the best after 12 runs:", result.summary()["median"].round(1).to_dict())

warm.run(new_substrate, n=6, progress=False)
print(warm.history_.round(1).to_string())
print(f"Trust in the past: {warm.trust_in_past_:.2f}")

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
result.plot(ax=left)
warm.task_weights_.plot.barh(ax=right, xlabel="Weight after six runs", ylabel="Past substrate")
figure.savefig("warm_start_reaction.png", dpi=80)
