"""Sphinx's settings. CONTRIBUTING.md has the command."""

import l1approx

project = "l1approx"
release = l1approx.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "numpydoc"]

myst_heading_anchors = 3
autodoc_typehints = "none"  # the docstrings give the types
numpydoc_show_class_members = False
# Every check, but for those that demand optional sections or a summary on its own line.
numpydoc_validation_checks = {"all", "GL01", "ES01", "SA01", "EX01"}

html_theme_options = {"page_width": "1100px"}
