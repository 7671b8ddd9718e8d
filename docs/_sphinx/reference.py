"""The reference, which is made from docstrings: its list of modules, and links to and from it."""

import pkgutil
import shutil
from pathlib import Path

from docutils import nodes
from sphinx.addnodes import pending_xref
from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.environment import BuildEnvironment

import fastsvm

INDEX = """\
Reference
=========

Every public class and function, from its docstring. :doc:`/api` compares them on one page.

.. autosummary::
   :toctree:

   fastsvm
"""


def write_index(app: Sphinx, config: Config) -> None:
    """List the public modules. Autosummary then writes a page for each name in their `__all__`."""
    folder = Path(app.srcdir, "reference")
    shutil.rmtree(folder, ignore_errors=True)  # it may have pages for names that are gone
    folder.mkdir()
    names = (module.name for module in pkgutil.iter_modules(fastsvm.__path__))
    lines = (f"   fastsvm.{name}\n" for name in names if not name.startswith("_"))
    (folder / "index.rst").write_text(INDEX + "".join(lines), "utf-8")


def link_listed_names(app: Sphinx, page: nodes.document) -> None:
    """In api.md, link the names in each table's first column, if its heading names their module."""
    if app.env.docname != "api":
        return
    for table in page.findall(nodes.table):
        module = table.parent.next_node(nodes.title).astext()
        for row in table.findall(nodes.row):
            for code in list(row[0].findall(nodes.literal)):
                target = f"{module}.{code.astext().partition('(')[0]}"
                code.replace_self(
                    pending_xref(
                        "", code.deepcopy(), refdomain="py", reftype="obj", reftarget=target
                    )
                )


def keep_scikit_learn_s_words(
    app: Sphinx, env: BuildEnvironment, link: pending_xref, text: nodes.TextElement
) -> nodes.TextElement | None:
    """Inherited docstrings point into scikit-learn's guide and glossary, which are not here."""
    is_in_docstring = link.get("refdoc", "").startswith("reference/")
    return text if is_in_docstring and link["reftype"] in ("ref", "term") else None


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("config-inited", write_index)
    app.connect("doctree-read", link_listed_names)
    app.connect("missing-reference", keep_scikit_learn_s_words)
    return {"parallel_read_safe": True}
