"""Sphinx's settings. The source folder is the repository, so that pages link to each other as they do there."""

import re

from docutils import nodes
from latex2mathml.converter import convert

import trackdown

# autodoc evaluates the annotations of pydantic's base class, after which pydantic builds no model that allows extras.
for package in trackdown.__all__:
    getattr(trackdown, package)

project = html_title = "trackdown"
release = trackdown.__version__
root_doc = "docs/index"
include_patterns = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md", "docs/**"]
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

myst_enable_extensions = ["dollarmath", "html_image"]
myst_heading_anchors = 3

default_role = "code"
nitpicky = True
autodoc_default_options = {"members": True, "inherited-members": "BaseModel,tuple,Env,BaseException,Mapping,ndarray"}
autodoc_member_order = "bysource"
# Docstrings give shapes, which say more than the expansions of aliases would.
autodoc_typehints = "none"
add_module_names = False
napoleon_google_docstring = False
napoleon_use_param = napoleon_use_rtype = False
napoleon_custom_sections = [("Attributes", "params_style")]
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_static_path = html_css_files = ["style.css"]
html_math_renderer = "mathml"
html_show_copyright = html_show_sourcelink = html_copy_source = False


def write_mathml(writer, node):
    """Browsers draw MathML by themselves, so the site loads nothing from other hosts."""
    writer.body.append(convert(node.astext(), display="block" if isinstance(node, nodes.math_block) else "inline"))
    raise nodes.SkipNode


def mark_equations(app, kind, name, item, options, lines):
    """Docstrings write equations between dollars, as the pages do."""
    text = re.sub(r"\$\$?([^$]+)\$\$?", lambda found: f":math:`{' '.join(found[1].split())}`", "\n".join(lines))
    lines[:] = text.split("\n")


def keep_summary(app, kind, name, item, options, lines):
    """Napoleon takes what stands before a property's first colon for its type, unless a colon comes first."""
    if kind in ("attribute", "data", "property") and lines and ":" in lines[0]:
        lines[0] = f": {lines[0]}"


def setup(app):
    app.add_html_math_renderer("mathml", (write_mathml, None), (write_mathml, None))
    app.connect("autodoc-process-docstring", mark_equations, priority=100)
    app.connect("autodoc-process-docstring", keep_summary, priority=200)
