"""
Regression and novelty
======================

Two more uses of a margin: a tube around a curve, and a frontier around normal data.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_blobs

from fastsvm import SVR, OneClassSVM
from fastsvm.plot import MarginDisplay

rng = np.random.default_rng(0)
_, (left, right) = plt.subplots(1, 2, figsize=(11, 4.2), layout="constrained")

x = rng.uniform(-4, 4, (100, 1))
y = np.sinc(x[:, 0] / 1.5) + rng.normal(0, 0.08, len(x))
regressor = SVR(C=3, gamma=0.4, epsilon=0.12).fit(x, y)
print(f"SVR R^2: {regressor.score(x, y):.3f}")
MarginDisplay.from_estimator(regressor, x, y, ax=left)
left.set_title("SVR ignores errors inside its tube")

normal, _ = make_blobs(200, centers=[[-2, -1], [2, 1.5]], cluster_std=0.7, random_state=0)
novel = np.array([[-3, 2.5], [-0.5, 3], [3, -2], [0.8, -2.5]])
detector = OneClassSVM(nu=0.05, gamma=0.15).fit(normal)
print(f"novel points flagged: {np.sum(detector.predict(novel) == -1)} of {len(novel)}")
MarginDisplay.from_estimator(detector, normal, ax=right, legend=False)
right.legend([right.scatter(*novel.T, marker="x", color="crimson")], ["novel"], loc="upper left")
right.set_title("OneClassSVM encloses what it has seen")
plt.savefig("regression_and_novelty.png", dpi=150)
