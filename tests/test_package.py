import re
import subprocess
import sys
from pathlib import Path

import grimp

import skactive
from skactive.inputs.compiling import compiler


def test_import_leaves_heavy_libraries_unloaded():
    code = "import sys, skactive; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    modules = set(loaded.stdout.split())
    assert "skactive" in modules
    assert not modules & {"tsfresh", "numba", "matplotlib", "torch", "dask"}


def test_the_reference_lists_exactly_the_public_names():
    page = (Path(__file__).parents[1] / "docs" / "api.rst").read_text(encoding="utf-8")
    listed = re.findall(r"^(?:   |\.\. data:: )(\w+)$", page, re.MULTILINE)
    assert sorted(listed) == sorted(skactive.__all__)


def test_no_two_files_import_each_other():
    graph = grimp.build_graph("skactive", cache_dir=None)
    imports = {(a, b) for a in graph.modules for b in graph.find_modules_directly_imported_by(a)}
    assert len(imports) > 100
    assert [(a, b) for a, b in imports if (b, a) in imports] == []


def test_loops_compile_where_no_cache_can_be_written():
    namespace = {}
    exec("def double(x): return 2 * x", namespace)  # numba has no folder for such a function
    assert compiler()(namespace["double"])(4) == 8
