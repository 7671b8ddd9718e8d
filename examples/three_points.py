"""
Three points
============

The smallest interesting SVM: three points, of which two hold up the margin.
"""

import matplotlib.pyplot as plt
import numpy as np

from fastsvm import SVC
from fastsvm.plot import MarginDisplay

X = np.array([[3, 3], [4, 3], [1, 1]])
y = np.array([1, 1, -1])
model = SVC(kernel="linear").fit(X, y)

# dual_coef_ holds y * alpha, for the support vectors only.
alpha = np.zeros(len(X))
alpha[model.support_] = np.abs(model.dual_coef_[0])
print("alpha =", alpha.round(3).tolist())
print("w =", model.coef_[0].round(3).tolist())
print("b =", model.intercept_[0].round(3))

ax = MarginDisplay.from_estimator(model, X, y, legend=False).ax_
for point, weight in zip(X, alpha, strict=True):
    ax.text(point[0] - 0.02, point[1] + 0.08, rf"$\alpha$ = {weight:.2g}")
ax.set(title="Three points, two support vectors", aspect="equal")
plt.savefig("three_points.png", dpi=150)
