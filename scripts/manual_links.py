"""An MkDocs hook. Pages link to files outside docs/ as they would on GitHub, and this brings those into the site."""

import posixpath
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel

ROOT = Path(__file__).resolve().parent.parent
DOCS = ROOT / "docs"
LINK_TARGET = re.compile(r"(?<=\]\()[\w./-]+(?=[#)])")
KEPT_AS_THEY_ARE = (".md", ".ipynb", ".png", ".svg")


def uri_of(path: Path) -> str:
    """Where a file is in the site. A source file becomes a page that shows it."""
    if path.is_relative_to(DOCS):
        return path.relative_to(DOCS).as_posix()
    return f"repository/{path.relative_to(ROOT).as_posix()}{'' if path.suffix in KEPT_AS_THEY_ARE else '.md'}"


def relinked(page: Path, outside: list[Path]) -> str:
    """The page's text with the site's links. The files that it needs from outside docs/ are added to `outside`."""

    def replace(match: re.Match[str]) -> str:
        target = (page.parent / match[0]).resolve()
        if not (target.is_file() and target.is_relative_to(ROOT)):
            return match[0]  # MkDocs warns of it
        if not target.is_relative_to(DOCS) and target not in outside:
            outside.append(target)
        return posixpath.relpath(uri_of(target), posixpath.dirname(uri_of(page)) or ".")

    return LINK_TARGET.sub(replace, page.read_text(encoding="utf-8"))


def on_files(files: Files, config: MkDocsConfig) -> None:
    outside: list[Path] = []
    for page in files.documentation_pages():
        page.content_string = relinked(DOCS / page.src_uri, outside)
    for path in outside:  # which grows, as these link to more
        content: str | bytes
        if path.suffix == ".md":
            content = relinked(path, outside)
        elif path.suffix in KEPT_AS_THEY_ARE:
            content = path.read_bytes()
        else:
            title, code = path.relative_to(ROOT).as_posix(), path.read_text(encoding="utf-8")
            content = f"---\nsearch: {{exclude: true}}\n---\n# `{title}`\n\n`````{path.suffix[1:]}\n{code}\n`````\n"
        files.append(File.generated(config, uri_of(path), content=content, inclusion=InclusionLevel.NOT_IN_NAV))
