"""
Face recognition
================

Recognise faces from their principal components, with a grid search over C and gamma.

It downloads Labeled Faces in the Wild unless given a file of images, so the manual does not run it.
"""

import argparse

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import fetch_lfw_people
from sklearn.decomposition import PCA
from sklearn.metrics import ConfusionMatrixDisplay, classification_report
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

from fastsvm import SVC
from fastsvm.model_selection import GridSearchCV
from fastsvm.plot import GridSearchDisplay

GRID = {"svc__C": [1, 5, 10, 50], "svc__gamma": [0.0001, 0.0005, 0.001, 0.005]}
GALLERY = (3, 8)
MAX_MISTAKES_SHOWN = 8
MAX_NAMED_PEOPLE = 12  # with more, the confusion matrix has no room for names and counts

parser = argparse.ArgumentParser(description="Recognise faces with PCA and an SVC.")
parser.add_argument("npz", nargs="?", help="images X and labels y; by default, LFW is downloaded")
parser.add_argument("--shape", type=int, nargs=2, default=(62, 47), help="image height and width")
args = parser.parse_args()

if args.npz:
    with np.load(args.npz) as file:
        X, y = file["X"].reshape(len(file["y"]), -1).astype(float), file["y"]
else:
    people = fetch_lfw_people(min_faces_per_person=60)
    X, y = people.data, people.target_names[people.target]
if X.shape[1] != np.prod(args.shape):
    parser.error(f"the images have {X.shape[1]} pixels: give their height and width with --shape")
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=42)

model = make_pipeline(PCA(150, whiten=True, random_state=42), SVC(class_weight="balanced"))
search = GridSearchCV(model, GRID).fit(X_train, y_train)
predicted = search.predict(X_test)
print("best parameters:", search.best_params_)
print(classification_report(y_test, predicted, zero_division=0))

figure = plt.figure(figsize=(11, 9.5), layout="constrained")
top, bottom = figure.subfigures(2, 1, height_ratios=[6, 4.5])
top.suptitle("Predicted names, with mistakes in red")
wrong = predicted != y_test
shown = np.concatenate([np.flatnonzero(wrong)[:MAX_MISTAKES_SHOWN], np.flatnonzero(~wrong)])
for ax, row in zip(top.subplots(*GALLERY).flat, shown, strict=False):
    ax.imshow(X_test[row].reshape(args.shape), cmap="gray")
    caption = f"{predicted[row]}\n(is {y_test[row]})" if wrong[row] else str(predicted[row])
    ax.set_title(caption, color="red" if wrong[row] else "black", size="small", parse_math=False)
    ax.set_axis_off()

left, right = bottom.subplots(1, 2)
GridSearchDisplay.from_estimator(search, ax=left)
few = len(search.classes_) <= MAX_NAMED_PEOPLE
ConfusionMatrixDisplay.from_predictions(
    y_test, predicted, ax=right, cmap="Blues", include_values=few, xticks_rotation="vertical"
)
if not few:
    right.set(xticks=[], yticks=[])
figure.savefig("faces.png", dpi=120)
