"""Plan twelve runs for a quadratic model when the hottest, longest runs are ruled out."""

import matplotlib.pyplot as plt

from skactive import Space, latin_hypercube_design, optimal_design

space = Space({"temperature": (40, 120), "minutes": (10, 60)}, ["temperature + 2 * minutes <= 190"])
design = optimal_design(space, "quadratic", n_runs=12, n_check=2, random_state=0)
spread = latin_hypercube_design(space, n_runs=10, model="quadratic", random_state=0)

print(design.runs.round(1).assign(check=design.is_check))
print(f"D-efficiency: at least {design.efficiency:.0%}; Latin hypercube {spread.efficiency:.0%}")
print("Standard errors for a noise of one:")
print(design.standard_errors.to_frame("optimal").assign(hypercube=spread.standard_errors).round(2))

_, ax = plt.subplots(layout="constrained")
ax.fill([40, 120, 120, 70, 40], [10, 10, 35, 60, 60], color="0.92", label="allowed")
counts = design.runs[~design.is_check].round().value_counts().reset_index()
ax.scatter(counts["temperature"], counts["minutes"], s=60, label="for the model")
for temperature, minutes, count in counts[counts["count"] > 1].to_numpy():
    ax.annotate(f"{count:.0f} runs", (temperature, minutes), (6, 6), textcoords="offset points")
ax.scatter(*design.runs[design.is_check].to_numpy().T, marker="x", label="for checking it")
ax.set(xlabel="temperature", ylabel="minutes")
ax.margins(0.12)
ax.legend()
plt.savefig("optimal_design.png", dpi=120)
