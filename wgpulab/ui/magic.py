"""The %%wgsl cell magic."""

from collections.abc import Mapping
from typing import Any

from ..check.user.kernel import Kernel
from ..core.errors import Error


def _made_from_another_source(variables: Mapping[str, Any], new: Kernel) -> list[str]:
    kernels = {name: x for name, x in variables.items() if isinstance(x, Kernel) and not name.startswith("_")}
    return [name for name, x in kernels.items() if x.name == new.name and x.first_source != new.first_source]


def register(shell: Any) -> None:
    def wgsl(line: str, cell: str) -> None:
        """`%%wgsl name` makes a wl.Kernel of the cell, and stores it in that variable (by default, `kernel`)."""
        from IPython.core.error import UsageError  # shown without a traceback, which would only be ours

        name = line.strip() or "kernel"
        try:
            # The first line stands for the magic's own, so that errors have the cell's line numbers.
            shell.user_ns[name] = kernel = Kernel(f"// {name}\n{cell}", name=name)
            if stale := _made_from_another_source(shell.user_ns, kernel):
                print(f"Still made from the earlier source of {name}: {', '.join(stale)}. Run those cells again.")
            kernel.compile()
        except Error as error:
            raise UsageError(str(error)) from None

    shell.register_magic_function(wgsl, "cell")
