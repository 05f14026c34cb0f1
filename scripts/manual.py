"""Builds the manual into build/manual. Pages link to files outside docs/ as on GitHub, and those come into the site."""

import posixpath
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DOCS, PAGES = ROOT / "docs", ROOT / "build" / "pages"
LINK_TARGET = re.compile(r"(?<=\]\()[\w./-]+(?=[#)])")
KEPT_AS_THEY_ARE = (".md", ".ipynb", ".png", ".svg", ".css")


def uri_of(path: Path) -> str:
    """Say where a file is in the site. A source file becomes a page that shows it."""
    if path.is_relative_to(DOCS):
        return path.relative_to(DOCS).as_posix()
    return f"repository/{path.relative_to(ROOT).as_posix()}{'' if path.suffix in KEPT_AS_THEY_ARE else '.md'}"


def relinked(page: Path, files: list[Path]) -> str:
    """Give the page's text with the site's links, and add the files that it links to."""

    def replace(match: re.Match[str]) -> str:
        target = (page.parent / match[0]).resolve()
        if not (target.is_file() and target.is_relative_to(ROOT)):
            return match[0]  # The builder reports it.
        if target not in files:
            files.append(target)
        return posixpath.relpath(uri_of(target), posixpath.dirname(uri_of(page)) or ".")

    return LINK_TARGET.sub(replace, page.read_text(encoding="utf-8"))


def gather() -> None:
    shutil.rmtree(PAGES, ignore_errors=True)
    files = sorted(path for path in DOCS.rglob("*") if path.is_file())
    for path in files:  # The list grows, as pages link to more.
        if path.suffix == ".md":
            content = relinked(path, files).encode()
        elif path.suffix in KEPT_AS_THEY_ARE:
            content = path.read_bytes()
        else:
            title, code = path.relative_to(ROOT).as_posix(), path.read_text(encoding="utf-8")
            page = f"---\nsearch: {{exclude: true}}\n---\n# `{title}`\n\n`````{path.suffix[1:]}\n{code}\n`````\n"
            content = page.encode()
        (PAGES / uri_of(path)).parent.mkdir(parents=True, exist_ok=True)
        (PAGES / uri_of(path)).write_bytes(content)


if __name__ == "__main__":
    gather()
    sys.exit(subprocess.run([sys.executable, "-m", "zensical", "build", "--clean", *sys.argv[1:]], cwd=ROOT).returncode)
