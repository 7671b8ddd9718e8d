"""
Polynomial features
===================

A linear machine draws a curved boundary once it is given polynomial features.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import make_moons
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from fastsvm import LinearSVC
from fastsvm.plot import MarginDisplay

X, y = make_moons(150, noise=0.15, random_state=0)
model = make_pipeline(PolynomialFeatures(3), StandardScaler(), LinearSVC(C=10, loss="hinge"))
model.fit(X, y)
print(f"training accuracy: {model.score(X, y):.3f}")

MarginDisplay.from_estimator(model, X, y).ax_.set_title("LinearSVC on cubic features")
plt.savefig("polynomial_features.png", dpi=150)
