"""
Kernels
=======

A kernel curves the boundary without ever building the extra features.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import make_moons
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fastsvm import SVC
from fastsvm.plot import MarginDisplay

MACHINES = {
    "poly, degree 3, coef0 1": SVC(C=5, kernel="poly", degree=3, coef0=1),
    "poly, degree 10, coef0 100": SVC(C=5, kernel="poly", degree=10, coef0=100),
    "rbf": SVC(C=5, kernel="rbf"),
}

X, y = make_moons(100, noise=0.15, random_state=42)

_, axes = plt.subplots(1, 3, figsize=(11, 3.4), layout="constrained")
for ax, (name, machine) in zip(axes, MACHINES.items(), strict=True):
    model = make_pipeline(StandardScaler(), machine).fit(X, y)
    print(f"{name}: training accuracy {model.score(X, y):.3f}")
    MarginDisplay.from_estimator(model, X, y, ax=ax, legend=False)
    ax.set(title=name, xlabel="", ylabel="", xticks=[], yticks=[])
plt.savefig("kernels.png", dpi=120)
