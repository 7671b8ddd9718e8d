"""Sphinx's settings for the manual as a site. Neither the build nor the site needs a network."""

import sys
from pathlib import Path

from sphinx_gallery.sorting import ExplicitOrder

import fastsvm

sys.path.append(str(Path(__file__).parent / "_sphinx"))

project = "fastsvm"
release = fastsvm.__version__

extensions = [
    "myst_parser",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx_copybutton",
    "sphinx_gallery.gen_gallery",
    "mathml",
    "reference",
]
exclude_patterns = ["_sphinx"]
templates_path = ["_sphinx/templates"]

# The pages keep to the Markdown that GitHub shows: dollars for mathematics, and links to headings.
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 4

# The reference has a page for each name in the `__all__` of each public module.
autosummary_ignore_module_all = False
autodoc_typehints = "none"  # the docstrings give the types, in a user's words
default_role = "literal"
smartquotes = False  # they would curl the quotes of default="rbf"
numpydoc_show_class_members = False
toc_object_entries_show_parents = "hide"

first_examples = ["quickstart", "three_points", "hard_margin", "soft_margin", "kernels"]
sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "gallery",
    "filename_pattern": r"[\\/](?!faces)\w+\.py$",  # faces.py would download its data
    "within_subsection_order": ExplicitOrder([*(f"{name}.py" for name in first_examples), "*"]),
    "capture_repr": (),
    "download_all_examples": False,
    "write_computation_times": False,
    "min_reported_time": float("inf"),
    "show_signature": False,
}

copybutton_exclude = ".linenos, .gp, .go"  # prompts and output

html_theme = "pydata_sphinx_theme"
html_title = f"fastsvm {release}"
html_theme_options = {
    "navbar_center": [],
    "secondary_sidebar_items": ["page-toc"],
    "show_toc_level": 2,
    "footer_start": [],
}
html_sidebars = {"**": ["all-pages"]}
html_static_path = ["_sphinx/static"]
html_css_files = ["manual.css"]
html_math_renderer = "mathml"
html_show_copyright = False
