"""Real data sets, from the folder that FASTSVM_DATA names or else from OpenML."""

import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.datasets import fetch_openml
from sklearn.utils import shuffle


class Unavailable(Exception):
    """Something that a case needs is not on this machine, so the case is skipped."""


class Source(NamedTuple):
    name: str
    version: int = 1
    is_sorted: bool = False  # by target, so that its first rows are no fair sample


OPENML = {
    "adult": Source("adult", version=2),
    "diamonds": Source("diamonds", is_sorted=True),
    "faces": Source("Olivetti_Faces"),
    "fashion": Source("Fashion-MNIST"),
    "letter": Source("letter"),
    "shuttle": Source("shuttle"),
    "spam": Source("spambase", is_sorted=True),
}


def load(name: str) -> tuple[Any, Any]:
    """The numeric features and the target of a data set."""
    folder = os.environ.get("FASTSVM_DATA")
    if folder and (path := Path(folder, f"{name}.npz")).exists():
        return _read(path)
    missing = f"{name}.npz is not in a folder named by FASTSVM_DATA"
    if name not in OPENML:
        raise Unavailable(f"{missing}, and OpenML has no copy")
    try:
        return _download(OPENML[name])
    except OSError as error:
        raise Unavailable(f"{missing}, and OpenML is out of reach ({error})") from error


def _read(path: Path) -> tuple[Any, Any]:
    with np.load(path) as file:
        if "X" in file:
            return file["X"], file["y"]
        parts = file["data"], file["indices"], file["indptr"]
        return sp.csr_matrix(parts, shape=tuple(file["shape"])), file["y"]


def _download(source: Source) -> tuple[Any, Any]:
    import pandas as pd

    features, target = fetch_openml(
        source.name, version=source.version, as_frame=True, return_X_y=True, n_retries=1
    )
    X = pd.get_dummies(features).to_numpy(np.float64)
    y = (target.cat.codes if target.dtype == "category" else target).to_numpy()
    return tuple(shuffle(X, y, random_state=0)) if source.is_sorted else (X, y)
