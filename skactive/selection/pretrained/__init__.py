"""The meta models that ship with the package."""

from collections.abc import Hashable
from functools import lru_cache
from importlib.resources import as_file, files

from sklearn.base import BaseEstimator, clone

from skactive.inputs import check_choice
from skactive.meta import MetaWarmStart
from skactive.models.beliefs.families import is_made_of_trees

KINDS = ("kernel", "forest")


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


@lru_cache(maxsize=4)
def shared_pretrained(kind: str, without: tuple[Hashable, ...] = ()) -> MetaWarmStart:
    """Load a model once a process, less some tasks, for callers that only read it."""
    if without:
        return shared_pretrained(kind).without(without)
    with as_file(files(__name__) / f"{kind}.json.gz") as path:
        return MetaWarmStart.load(path)


def kind_for(estimator: BaseEstimator | None) -> str:
    """Name the pretrained model that suits an estimator, looking inside pipelines and wrappers."""
    return "forest" if is_made_of_trees(estimator) else "kernel"
