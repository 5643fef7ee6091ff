"""Sphinx settings: `sphinx-build -W docs docs/_build`."""

import skactive

project = "skactive"
author = "the skactive developers"
release = skactive.__version__

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
exclude_patterns = ["_build"]
html_theme = "furo"
templates_path = ["_templates"]
autodoc_typehints = "none"
napoleon_use_ivar = True


def _unlink_scikit_learn(app, env, node, text):
    """Show as plain text the links that inherited docstrings make into scikit-learn's manual."""
    is_theirs = node["reftarget"] in {"accuracy_score", "metadata_routing", "r2_score"}
    return text if is_theirs or node["reftype"] == "term" else None


def setup(app):
    app.connect("missing-reference", _unlink_scikit_learn)
