"""Turns LaTeX into MathML during the build.

Browsers draw MathML themselves, whereas Sphinx's default has each reader fetch MathJax. A formula
with a mistake also fails the build, and not the page.
"""

from docutils import nodes
from math_core import LatexToMathML
from sphinx.application import Sphinx
from sphinx.writers.html5 import HTML5Translator

_convert = LatexToMathML(annotation=True).convert_with_local_state


def write_inline(writer: HTML5Translator, node: nodes.math) -> None:
    writer.body.append(_convert(node.astext(), displaystyle=False))
    raise nodes.SkipNode


def write_block(writer: HTML5Translator, node: nodes.math_block) -> None:
    writer.body.append(f'<div class="formula">{_convert(node.astext(), displaystyle=True)}</div>')
    raise nodes.SkipNode


def setup(app: Sphinx) -> dict[str, bool]:
    app.add_html_math_renderer("mathml", (write_inline, None), (write_block, None))
    return {"parallel_read_safe": True}
