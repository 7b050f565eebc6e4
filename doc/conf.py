"""Sphinx configuration."""

import doctest
import sys
from pathlib import Path

import bnsuper

sys.path.insert(0, str(Path(__file__).parent))

project = "bnsuper"
release = bnsuper.__version__
author = copyright = "The bnsuper developers"

extensions = ["sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.doctest", "numpydoc"]
extensions += ["sphinx_gallery.gen_gallery", "extensions"]
exclude_patterns = ["_build", "_templates"]
templates_path = ["_templates"]
default_role = "py:obj"

autodoc_typehints = "none"
numpydoc_show_class_members = False
doctest_default_flags = doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS
doctest_global_setup = (
    "import os, tempfile; home, scratch = os.getcwd(), tempfile.TemporaryDirectory(); os.chdir(scratch.name)"
)
doctest_global_cleanup = "os.chdir(home); scratch.cleanup()"

html_theme = "pydata_sphinx_theme"
html_title = "bnsuper"
html_show_sourcelink = False
# Wide tables and samples leave room for one sidebar.
_LONG_PAGES = ["benchmarks", "papers", "contributing"]
html_sidebars = {page: [] for page in _LONG_PAGES}
html_theme_options = {
    "header_links_before_dropdown": 6,
    "secondary_sidebar_items": {"**": []} | {page: ["page-toc"] for page in _LONG_PAGES},
}

sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "auto_examples",
    "ignore_pattern": r"^(?!plot_)",
    "image_scrapers": ["matplotlib", "extensions.draw_last_network"],
    "ignore_repr_types": "BayesianNetwork",
    "download_all_examples": False,
    "abort_on_example_error": True,
    "write_computation_times": False,
}
