"""
The soft margin
===============

C prices each row inside the margin: a smaller C buys a wider margin with more of them.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import make_blobs

from fastsvm import SVC
from fastsvm.plot import MarginDisplay

X, y = make_blobs(100, centers=[[0, 0], [3, 3]], cluster_std=1.0, random_state=3)

_, axes = plt.subplots(1, 2, figsize=(10, 4.2), sharey=True, layout="constrained")
for ax, C in zip(axes, [10, 0.1], strict=True):
    model = SVC(kernel="linear", C=C).fit(X, y)
    summary = f"C = {C}: {len(model.support_)} support vectors"
    print(summary)
    MarginDisplay.from_estimator(model, X, y, ax=ax, legend=ax is axes[0])
    ax.set_title(summary)
    ax.label_outer()
plt.savefig("soft_margin.png", dpi=150)
