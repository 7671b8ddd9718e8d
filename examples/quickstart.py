"""
Quickstart
==========

Fit the same SVC with fastsvm and with scikit-learn, and compare the two.
"""

from time import perf_counter

from sklearn import svm
from sklearn.datasets import make_classification
from sklearn.model_selection import train_test_split

import fastsvm

X, y = make_classification(12_000, n_features=30, n_informative=12, flip_y=0.05, random_state=0)
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=2_000, random_state=0)
print(f"RBF SVC on {len(X_train):,} rows of {X.shape[1]} features\n")

ours, theirs = fastsvm.SVC(C=10), svm.SVC(C=10)
seconds = []
for library, model in [("fastsvm", ours), ("scikit-learn", theirs)]:
    start = perf_counter()
    model.fit(X_train, y_train)
    seconds.append(perf_counter() - start)
    print(f"{library:<13} fit {seconds[-1]:6.3f} s   accuracy {model.score(X_test, y_test):.4f}")

print(f"\nspeed-up: {seconds[1] / seconds[0]:.1f}x")
print(f"equal predictions: {(ours.predict(X_test) == theirs.predict(X_test)).mean():.2%}")
print(f"optimality violation: {ours.kkt_violation_:.2e} (tol is {ours.tol})\n")
fastsvm.show_config()
