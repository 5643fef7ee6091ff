"""Optimise a simulated reaction in batches of four, with noise and a region where runs fail."""

import matplotlib.pyplot as plt
import numpy as np

from skactive import BayesianDesigner, Real

rng = np.random.default_rng(0)


def reaction_yield(temperature, catalyst, hours, solvent):
    if temperature > 105:
        return None  # the mixture chars, so there is nothing to measure
    speed = np.exp((temperature - 70) / 18) * np.sqrt(catalyst / 0.01)
    made = 1 - np.exp(-0.25 * speed * hours)
    kept = np.exp(-0.02 * hours * np.exp((temperature - 80) / 10) - 2 * catalyst)
    return {"THF": 80, "DMF": 100, "toluene": 65}[solvent] * made * kept + rng.normal(0, 1)


space = {
    "temperature": (20, 120),
    "catalyst": Real(0.001, 0.1, log=True),
    "hours": range(1, 13),
    "solvent": ["THF", "DMF", "toluene"],
}
designer = BayesianDesigner(goal="maximize", space=space, random_state=0)
designer.run(reaction_yield, n=32, batch_size=4)

print("Best run:", designer.best_.to_string(), sep="\n")
print("\nPredicted best setting:", designer.predict_best().to_string(), sep="\n")
print("\nNext batch:", designer.explain(designer.suggest(4)).round(3).to_string(), sep="\n")

figure, axes = plt.subplots(2, 2, figsize=(10, 7), layout="constrained")
designer.plot_progress(axes[0, 0])
designer.plot_importance(axes[0, 1])
designer.plot_surrogate("temperature", axes[1, 0])
designer.plot_surrogate(["temperature", "catalyst"], axes[1, 1])
figure.savefig("optimise_reaction.png", dpi=80)
