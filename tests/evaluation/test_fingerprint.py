import os
import subprocess
import sys
import threading
from functools import partial
from types import ModuleType

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, stats
from scipy.linalg import lapack
from sklearn.linear_model import Ridge
from sklearn.metrics import f1_score, make_scorer

from skactive import BayesianDesigner
from skactive.evaluation import fingerprint as fingerprints
from skactive.evaluation.fingerprint import fingerprint


def defined(source, **names):
    """Run a user's script, and return its `f`."""
    namespace = {"__name__": "__main__", **names}
    exec(source, namespace)
    return namespace["f"]


def module(source):
    helpers = ModuleType("helpers")
    exec(source, vars(helpers))
    return helpers


SCRIPTS = [
    "def f(x): return x + {}",
    "def f(x, a={}): return x + a",
    "def f(x, *, a={}): return x + a",
    "a = {}\ndef f(x): return [a for _ in x]",
    "f = (lambda a: lambda x: x + a)({})",
    "def g(): return {}\ndef f(x): return f(x - 1) if x else g()",
    "import numpy as np\na = np.full(9, {})\ndef f(x): return np.sum(a)",
    "import functools\n@functools.cache\ndef g(): return {}\ndef f(x): return g()",
    "import functools\ndef g(): return {}\nf = functools.singledispatch(g)",
    "import numpy as np\nf = np.vectorize(lambda x: {})",
    "import numpy as np\n@np.errstate(all='ignore')\ndef f(x): return {}",
    "class A:\n  def __call__(self): return {}\nf = A()",
    "class A:\n  a = {}\nclass B(A):\n  def g(self): return super().a\nf = B().g",
    "class A:\n  @property\n  def a(self): return {}\nf = A()",
    "class A:\n  @staticmethod\n  def a(): return {}\nf = A",
    "import dataclasses\n@dataclasses.dataclass\nclass A:\n  a: int\nf = A({})",
    "import enum\nclass A(enum.Enum):\n  a = {}\nf = A.a",
    "def f(x): return f.a\nf.a = {}",
    "class A:\n  def __init__(self, a): self.__wrapped__, self.a = abs, a\nf = A({})",
    "import logging, math\nlog = logging.getLogger()\ndef f(x): log.info(math.exp({}))",
]


@pytest.mark.parametrize("script", SCRIPTS)
def test_code_counts_by_what_it_does(script):
    one, moved, two = (
        fingerprint(defined(text))
        for text in (script.format(1), "\n\n" + script.format(1), script.format(2))
    )
    assert one == moved != two


def test_mere_use_changes_nothing():
    script = """
import functools
@functools.singledispatch
def g(x): return x
class A:
  @functools.cached_property
  def a(self): return g(1)
f = A()
"""
    used = defined(script)
    before = fingerprint(used)
    assert used.a == 1
    assert fingerprint(used) == before


def test_code_in_a_users_own_module_counts():
    script = "def f(x): return helpers.g(x)"
    one, again, two = (
        fingerprint(defined(script, helpers=module(f"def g(x): return {k}"))) for k in (1, 1, 2)
    )
    assert one == again != two


@pytest.mark.parametrize(
    "make",
    [
        lambda k: np.array([0, k]),
        lambda k: np.array(["a", k], dtype=object),
        lambda k: np.zeros(6).reshape(k, -1),
        lambda k: [[0] * k, [0] * (3 - k)],
        lambda k: sparse.csr_array([[0, k]]),
        lambda k: pd.DataFrame({"a": ["x", str(k)]}),
        lambda k: pd.DataFrame({k: [0]}),
        lambda k: pd.Series([0, 1], dtype=pd.CategoricalDtype([0, 1, 1 + k])),
        lambda k: pl.DataFrame({"a": ["x", str(k)]}),
        lambda k: {"a", k},
        lambda k: stats.norm(0, k),
        lambda k: stats.rv_discrete(values=([0, k], [0.5, 0.5])),
        lambda k: partial(np.round, decimals=k),
        lambda k: [lapack.dpotrf, lapack.dpotri][k - 1],
        lambda k: [np.sin, np.cos][k - 1],
        lambda k: make_scorer(f1_score, pos_label=k),
        lambda k: Ridge().fit([[0], [1]], [0, k]),
        lambda k: np.random.default_rng(k),
    ],
)
def test_values_count_by_content(make):
    assert fingerprint(make(1)) == fingerprint(make(1)) != fingerprint(make(2))


def test_another_process_agrees():
    script = """
from scipy import stats
from sklearn.svm import SVC
from skactive import ActiveLearner, BayesianDesigner, FeatureSetSearch, ParametricModel
def g(t, k): return k * t if t in {"a", "b", "c"} else 0
model = ParametricModel(g, {"k": stats.lognorm(0.5)})
designer = BayesianDesigner(model, goal="estimate", space={"t": (0, 1)})
f = ActiveLearner(SVC()), FeatureSetSearch(), designer
"""
    ending = "from skactive.evaluation.fingerprint import fingerprint; print(fingerprint(f))"
    environment = os.environ | {"PYTHONHASHSEED": "1"}
    printed = subprocess.check_output([sys.executable, "-c", script + ending], env=environment)
    assert printed.decode().strip() == fingerprint(defined(script))


def test_state_that_cannot_be_read_is_refused():
    with pytest.raises(TypeError, match="cannot tell whether a lock has changed"):
        fingerprint([threading.Lock()])


@pytest.mark.parametrize("prior", [stats.norm(), stats.multivariate_normal([0, 0])])
def test_the_global_generator_is_no_part_of_a_prior(prior):
    before = fingerprint(prior)
    prior.rvs()
    assert fingerprint(prior) == before


def test_padding_in_records_such_as_a_trees_nodes_is_ignored():
    record = np.dtype([("flag", "u1"), ("value", "f8")], align=True)
    clean, dirty = (np.full(16, byte, dtype=np.uint8).view(record) for byte in (0, 255))
    dirty["flag"], dirty["value"] = 0, 0.0
    assert fingerprint(clean) == fingerprint(dirty)


def test_the_library_counts_by_its_files(tmp_path, monkeypatch):
    digests = []
    for checkout, source in {"one": "a = 1", "again": "a = 1", "two": "a = 2"}.items():
        folder = tmp_path / checkout / "skactive"
        folder.mkdir(parents=True)
        (folder / "imported_late.py").write_text(source)
        with monkeypatch.context() as patch:
            patch.setattr(fingerprints, "_LIBRARY", folder)
            digests.append(fingerprint(BayesianDesigner))
    assert digests[0] == digests[1] != digests[2]
