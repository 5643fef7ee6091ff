"""Build the pretrained meta models from a folder of NAME.npz files with X_train and y_train.

An interrupted build resumes after the last finished data set.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.svm import SVC

from skactive.meta import MetaWarmStart
from skactive.selection.collect import collect_meta_data
from skactive.selection.pretrained import KINDS

#: For each kind: the most series taken from a data set, and the arguments of the collection.
RECIPES: dict[str, tuple[int, dict[str, Any]]] = {
    "kernel": (150, {"estimator": SVC(), "n_sets": 300, "cv": 5}),
    "forest": (100, {"estimator": RandomForestClassifier(10), "n_sets": 80, "cv": 2}),
}


def read_training_split(path: Path, most: int) -> tuple[Any, Any]:
    """Read at most ``most`` series. The test split is never opened."""
    with np.load(path) as arrays:
        X, y = arrays["X_train"], arrays["y_train"]
    rows = np.sort(np.random.default_rng(0).permutation(len(y))[:most])
    return X[rows], y[rows]


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--out", type=Path, default=Path(__file__).parent)
    parser.add_argument("--cache", type=Path, default=Path(".cache"))
    parser.add_argument("--n-jobs", type=int)
    options = parser.parse_args(arguments)
    paths = sorted(options.data.glob("*.npz"))
    if not paths:
        parser.error(f"{options.data} holds no .npz file")
    options.out.mkdir(parents=True, exist_ok=True)
    for kind in options.kinds:
        most, recipe = RECIPES[kind]
        data = collect_meta_data(
            {path.stem: read_training_split(path, most) for path in paths},
            **recipe,
            n_jobs=options.n_jobs,
            random_state=0,
            cache=options.cache,
        )
        # Further digits are noise that would not compress.
        data["column_features"] = data["column_features"].round(4)
        data["y"] = data["y"].round(6)
        MetaWarmStart(random_state=0).fit(**data).save(options.out / f"{kind}.json.gz")


if __name__ == "__main__":
    main()
