"""The %%wgsl cell magic."""

from typing import Any

from ..check.user.kernel import Kernel
from ..core.errors import Error


def register(shell: Any) -> None:
    def wgsl(line: str, cell: str) -> None:
        """`%%wgsl name` makes a wl.Kernel of the cell, and stores it in that variable (by default, `kernel`)."""
        from IPython.core.error import UsageError  # shown without a traceback, which would only be ours

        name = line.strip() or "kernel"
        try:
            # The first line stands for the magic's own, so that errors have the cell's line numbers.
            shell.user_ns[name] = kernel = Kernel(f"// {name}\n{cell}", name=name)
            kernel.compile()
        except Error as error:
            raise UsageError(str(error)) from None

    shell.register_magic_function(wgsl, "cell")
