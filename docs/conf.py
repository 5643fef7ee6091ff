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
