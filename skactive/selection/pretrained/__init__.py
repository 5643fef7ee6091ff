"""The meta models that ship with the package."""

from functools import cache
from importlib.resources import as_file, files

from sklearn.base import BaseEstimator, clone

from skactive.inputs import check_choice
from skactive.meta import MetaWarmStart

KINDS = ("kernel", "forest")
_TREE_PARAMETERS = {"max_depth", "n_estimators"}


def load_pretrained(kind: str = "kernel") -> MetaWarmStart:
    """Load a meta model trained on 108 data sets of the UCR and UEA time-series archives.

    Parameters
    ----------
    kind : {"kernel", "forest"}, default="kernel"
        For kernel and linear models, or for trees and their ensembles.

    Returns
    -------
    MetaWarmStart
        A copy of your own, to read or to add tasks to.

    Examples
    --------
    >>> "GunPoint" in load_pretrained().tasks_
    True
    """
    copy: MetaWarmStart = clone(shared_pretrained(check_choice(kind, "kind", KINDS)))
    return copy


@cache
def shared_pretrained(kind: str) -> MetaWarmStart:
    """Load a model once a process, for callers that only read it."""
    with as_file(files(__name__) / f"{kind}.json.gz") as path:
        return MetaWarmStart.load(path)


def kind_for(estimator: BaseEstimator | None) -> str:
    """Name the pretrained model that suits an estimator, looking inside pipelines and wrappers."""
    names = () if estimator is None else estimator.get_params()
    is_trees = any(name.rpartition("__")[2] in _TREE_PARAMETERS for name in names)
    return "forest" if is_trees else "kernel"
