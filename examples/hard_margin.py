"""
The hard margin
===============

Many lines separate two iris species. C=inf finds the one that keeps farthest from both.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_iris

from fastsvm import SVC
from fastsvm.plot import MarginDisplay

SEPARATING_LINES = [((2.5, 0.75), 0.05), ((2.1, 0.5), -1.5), ((2.8, 1.0), -2.5)]  # point and slope

iris = load_iris()
two_species = iris.target < 2
X, y = iris.data[two_species, 2:], iris.target_names[iris.target[two_species]]
model = SVC(kernel="linear", C=np.inf).fit(X, y)
print(f"margin width: {2 / np.linalg.norm(model.coef_):.3f} cm")

_, (left, right) = plt.subplots(
    1, 2, figsize=(11, 3), sharex=True, sharey=True, layout="constrained"
)
display = MarginDisplay.from_estimator(model, X, y, ax=right, legend=False)
right.set(title="The widest margin", xlabel="petal length (cm)", ylabel="")

for species, name in zip(display.points_, model.classes_, strict=True):
    left.scatter(*species.get_offsets().T, s=18, color=species.get_facecolor(), label=name)
for point, slope in SEPARATING_LINES:
    left.axline(point, slope=slope, color="dimgray", linewidth=1)
left.set(title="Some lines that separate", xlabel="petal length (cm)", ylabel="petal width (cm)")
left.legend(loc="lower right", frameon=False)
for ax in (left, right):
    ax.set_aspect("equal")  # so that distances look as the model sees them
plt.savefig("hard_margin.png", dpi=150)
