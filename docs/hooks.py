"""MkDocs hooks, so that the same Markdown serves in the repository and as a site."""

import ast
import posixpath
import re
from pathlib import Path

import griffe
from latex2mathml.converter import convert
from mkdocs.structure.files import File

ROOT = Path(__file__).parents[1]
OUTSIDE_DOCS = {  # a file's path in the repository, and in the site
    "README.md": "index.md",
    "CHANGELOG.md": "changelog.md",
    "CONTRIBUTING.md": "contributing.md",
    "LICENSE": "LICENSE.txt",
    "examples/regcore-tukey/README.md": "example-plugin.md",
    "plugins/regcore_heart/segmentation/trained/README.md": "weights/cine.md",
    "plugins/regcore_cine/network/trained/README.md": "weights/motion.md",
    "plugins/regcore_dtcmr/segmentation/trained/README.md": "weights/diffusion.md",
}
SOURCES = {page: source for source, page in OUTSIDE_DOCS.items()}
RELATIVE_LINK = re.compile(r"(?<=\]\()(?!\w+:)[^)#\s]+")
EQUATION = re.compile(r"^```math\n(.*?)^```", re.MULTILINE | re.DOTALL)
NAMES = re.compile(r"^::: ([\w.]+)\.\{(.*?)\}", re.MULTILINE | re.DOTALL)  # ::: module.{one, another}


def on_files(files, config):
    for source, page in OUTSIDE_DOCS.items():
        files.append(File.generated(config, page, abs_src_path=str(ROOT / source)))


def on_page_markdown(markdown, page, **_):
    """Point links at the site's copies, set equations as MathML, and give mkdocstrings a line for each name."""
    here = page.file.src_uri
    folder = posixpath.dirname(SOURCES.get(here, f"docs/{here}"))

    def in_site(link):
        target = posixpath.normpath(posixpath.join(folder, link[0]))
        target = OUTSIDE_DOCS.get(target, posixpath.relpath(target, "docs"))
        return posixpath.relpath(target, posixpath.dirname(here) or ".")

    def as_mathml(equation):
        return f'<div class="equation">{convert(equation[1], display="block")}</div>'

    def one_by_one(names):
        return "\n\n".join(f"::: {names[1]}.{name.strip()}" for name in names[2].split(","))

    return NAMES.sub(one_by_one, EQUATION.sub(as_mathml, RELATIVE_LINK.sub(in_site, markdown)))


class PlainDefaults(griffe.Extension):
    """Show a field's default, and not the call that declares it or the code that fills it."""

    def on_attribute_instance(self, *, attr, **_):
        if "instance-attribute" in attr.labels and "class-attribute" not in attr.labels:
            attr.value = None
        elif attr.parent.is_class and isinstance(attr.value, griffe.ExprCall):
            keywords = {part.name: part.value for part in attr.value.arguments if isinstance(part, griffe.ExprKeyword)}
            attr.value = keywords.get("default")
            if attr.docstring is None and isinstance(keywords.get("help"), str):
                attr.docstring = griffe.Docstring(ast.literal_eval(keywords["help"]), parent=attr)
