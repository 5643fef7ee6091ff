import subprocess
import sys


def test_import_leaves_heavy_libraries_unloaded():
    code = "import sys, skactive; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    modules = set(loaded.stdout.split())
    assert "skactive" in modules
    assert not modules & {"tsfresh", "numba", "matplotlib", "torch", "dask"}
