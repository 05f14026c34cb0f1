"""Layers, packaging, set-up and the docs."""

import ast
import graphlib
import importlib.util
import os
import re
import sys
from pathlib import Path

import pytest

import wgpulab as wl
from wgpulab.ops import FAMILY_OF

ROOT = Path(__file__).parents[2]
# Each imports only from those before it.
LAYERS = "core numerics wgsl program simulator runtime ops engines check debug models speed capture formats ui tutorial backend cli __init__ __main__".split()  # noqa: E501, SIM905
PACKAGE = ROOT / "wgpulab"
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
}
PAGES = sorted([*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")])


def examples(page, language="python"):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.S)


def imports_of(path):
    """Each module that it imports, and whether it does so at the top of the file."""
    package, tree = ".".join(path.relative_to(ROOT).parts[:-1]), ast.parse(path.read_text())
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            names = [f"{module}.{each.name}" if f"{module}.{each.name}" in MODULES else module for each in node.names]
            yield from ((name, node in tree.body) for name in names)
        elif isinstance(node, ast.Import):
            yield from ((alias.name, node in tree.body) for alias in node.names)


def test_each_layer_imports_only_from_those_above_it_and_at_the_top_of_the_file():
    for module, path in MODULES.items():
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for name, is_at_top in imports_of(path):
            first, layer, *_ = *name.split("."), "__init__"
            assert first != "wgpu" or module.startswith("wgpulab.runtime.native"), path
            if first == "wgpulab" and own != "__init__":
                assert LAYERS.index(layer) <= LAYERS.index(own) and is_at_top, (path, name)


def test_no_modules_import_each_other():
    needs = {module: {name for name, _ in imports_of(path) if name in MODULES} for module, path in MODULES.items()}
    assert len(list(graphlib.TopologicalSorter(needs).static_order())) == len(MODULES)


def test_a_family_has_one_name_in_the_code_the_shaders_the_tests_and_the_docs():
    for family in set(FAMILY_OF.values()):
        page = f"docs/reference/families/{family}.md"
        for path in (f"shaders/{family}", f"tests/kernels/families/test_{family}.py", page):
            assert (ROOT / path).exists(), path


def test_the_default_run_covers_both_software_drivers():
    """Mesa 22 keeps subnormals and SwiftShader flushes them, so either alone hides faults."""
    names = {adapter.name for adapter in wl.adapters()}
    assert names
    if sys.platform == "linux" and not {"VK_ICD_FILENAMES", "VK_DRIVER_FILES"} & os.environ.keys():
        assert {"llvmpipe", "swiftshader"} <= names


@pytest.mark.parametrize(
    ("user", "answer", "prefix"),
    [(0, None, "apt-get"), (1000, "y", "sudo apt-get"), (1000, "", None), (1000, None, None)],
)
def test_a_missing_driver_is_installed_as_root_else_after_asking_else_named(user, answer, prefix, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    import bootstrap

    ran = []
    monkeypatch.setattr(bootstrap.os, "geteuid", lambda: user)
    monkeypatch.setattr(bootstrap.shutil, "which", lambda name: name)
    monkeypatch.setattr(bootstrap.subprocess, "run", lambda command, **_: ran.append(" ".join(command)))
    monkeypatch.setattr(bootstrap.sys.stdin, "isatty", lambda: answer is not None)
    monkeypatch.setattr("builtins.input", lambda _: answer)
    install = "install --yes --no-install-recommends mesa-vulkan-drivers"
    if prefix:
        bootstrap.install_system_packages([bootstrap.MESA], "No adapter.")
    else:
        with pytest.raises(SystemExit, match=f"sudo apt-get update && sudo apt-get {install}"):
            bootstrap.install_system_packages([bootstrap.MESA], "No adapter.")
    assert ran == ([f"{prefix} update", f"{prefix} {install}"] if prefix else [])


@pytest.mark.parametrize("name", ["lab", "test"])
def test_requirements_are_plain_pins(name):
    lines = (ROOT / "requirements" / f"{name}.txt").read_text().splitlines()
    assert lines and all(re.fullmatch(r"[\w.-]+==[\w.]+( ; [^:/]+)?", line) for line in lines)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.stem)
def test_the_docs_examples_run(page):
    """A page's examples build on each other. One that is fenced as `py` is a fragment."""
    exec(compile("\n".join(examples(page)), page, "exec"), {})


def test_the_wgsl_references_shader_is_right():
    (source,) = examples(ROOT / "docs/reference/wgsl.md", "wgsl")
    kernel = wl.Kernel(source).against(lambda x: 3 * x, lambda x: {"count": x.size, "scale": 3.0})
    assert wl.check(kernel, shape=70).ok


def test_the_table_of_operators_is_current(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    import op_table

    assert op_table.PAGE.read_text(encoding="utf-8") == op_table.current_page(), "run scripts/op_table.py"


def test_the_docs_link_to_pages_and_headings_that_exist():
    for page in PAGES:
        for target, heading in re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), (page, target)
            if heading:
                titles = re.findall(r"(?m)^#+ (.*)", (page.parent / (target or page.name)).read_text(encoding="utf-8"))
                assert heading in [re.sub(r"[^\w-]", "", each.lower().replace(" ", "-")) for each in titles], page
