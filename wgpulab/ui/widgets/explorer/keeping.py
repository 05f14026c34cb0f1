"""What outlasts an Explorer: the user's work as JSON for the browser to hold, and an edit as notebook cells."""

import ast
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import astuple, replace
from functools import partial
from typing import Any

from ....check.case import Case
from ....check.library.subject import Library
from ....check.results import wording
from ....check.user.edits import Edit, Edited
from ....check.user.function_op import Function, FunctionOp
from ....check.user.kernel import Kernel
from ....core.errors import Error, InputError, unknown
from ....core.user_names import name_of
from ....formats.exports.function_source import definition
from ....runtime.executor import Adapter
from .editor import Editor
from .form import PASTED, Form

_FIELDS = ("dtype", "shape", "pattern", "seed", "opset", "inputs")
EDITS = "EDITS"  # The browser puts the edited shaders' entries here, since the kernel may be gone by then.


def work_of(form: Form) -> dict[str, Any]:
    own = [
        {"op": op, "name": name, "source": custom.source}
        if isinstance(custom, Kernel)
        else {"op": op, "name": name, "variant": custom.variant, "edits": list(map(astuple, custom.edits))}
        for (op, name), custom in form.customs.items()
        if isinstance(custom, Edited) or (isinstance(custom, Kernel) and custom.source != custom.first_source)
    ]
    fields = {name: getattr(form, name) for name in ("op", "variant", *_FIELDS)}
    return {"fields": fields, "attrs": {name: str(x) for name, x in form.attrs.items()}, "own": own}


def with_work(form: Form, work: Mapping[str, Any]) -> Form:
    """Bring back what `work_of` gave. An edit of a Kernel is applied to the one that this Explorer has."""
    fields, customs = work["fields"], dict(form.customs)
    for each in work["own"]:
        key = each["op"], each["name"]
        if "source" not in each:
            customs[key] = Edited(each["variant"], [Edit(*edit) for edit in each["edits"]])
        elif isinstance(kernel := customs.get(key), Kernel):
            customs[key] = kernel.with_source(each["source"])
    if fields["variant"].startswith("your ") and (fields["op"], fields["variant"]) not in customs:
        name = fields["variant"].removeprefix("your ")
        raise InputError(f"That work is on the kernel {name}, which this Explorer does not have. Download it instead.")
    form = replace(form, op=fields["op"], variant=fields["variant"], customs=customs, attrs=work["attrs"])
    # Arrays that Shrink made went with the old kernel.
    is_known = fields["pattern"] in (*form.declaration.patterns, *form.given_inputs, PASTED)
    return replace(form, **{name: fields[name] for name in (_FIELDS if is_known else ["inputs"])})


def with_edits(case: Case, adapter: Adapter, edits: Mapping[str, Kernel | str]) -> Case:
    editor = Editor.of(case, adapter)
    names = list(map(edit_name, editor.passes))
    for name, text in edits.items():
        if name not in names:
            raise unknown("shader", name, names, "edits")
        editor = editor.with_text(names.index(name), without_magic(text) if isinstance(text, Kernel) else text)
    return replace(case, subject=editor.custom or case.subject)


def edit_name(edit: Edit) -> str:
    return f"{edit.template}#{edit.occurrence + 1}" if edit.occurrence else edit.template


def without_magic(kernel: Kernel) -> str:
    return kernel.source.removeprefix(f"// {kernel.name}\n")


def variable_for(edit: Edit) -> str:
    return re.sub(r"\W", "_", edit_name(edit).replace(".wgsl", "")).removesuffix("_edited") + "_edited"


def launch_cell(case: Case, adapter: Adapter, editor: Editor) -> str:
    """Give the cell that opens this case on the `%%wgsl` cells of an edit. It is empty if no cell can hold them."""
    if not isinstance(kernel := editor.variant, Kernel):
        line = wording.python_line(replace(case, subject=Library(kernel)), adapter, "Explorer")
        return line and f"{line[:-1]}, edits={{{EDITS}}})"
    (file, *others), made, lines = kernel.files, kernel._call, []
    if others or file.defines or file.entry_point or "#include" in file.text:
        return ""
    function = kernel.op.function if isinstance(kernel.op, FunctionOp) else None
    reference = function.compute if isinstance(function, Function) else None
    functions = {"reference": reference.args[0] if isinstance(reference, partial) else reference}
    variable = variable_for(editor.passes[0])
    with suppress(Error, ValueError):
        for role, each in (functions | {"launch": kernel._launch}).items():
            if each is not None and name_of(each) == "...":
                lines.append(definition(f"{variable}_{role}", each, _literal))
                made = made.replace("...", f"{variable}_{role}", 1)
        line = wording.python_line(case, adapter, "Explorer", variable + made)
        return "\n".join([*lines, line]) if line and "..." not in made else ""
    return ""


def _literal(value: Any) -> str:
    text = repr(value)
    try:
        ast.literal_eval(text)
    except (ValueError, SyntaxError):
        raise InputError("A cell cannot spell this value.") from None
    return text
