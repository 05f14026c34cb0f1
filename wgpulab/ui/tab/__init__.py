"""The way from Python to the GPU of the notebook's tab. Importing this offers it to `adapter="browser"`."""

import importlib
import sys

from ...core.errors import AdapterError
from ...runtime.web import tab

_INSTEAD = 'Without one, adapter="dawn" runs the WebGPU of Chrome on this machine.'


def _connect() -> tab.Channel:
    kernel = getattr("IPython" in sys.modules and sys.modules["IPython"].get_ipython(), "kernel", None)
    # A program that runs a notebook from top to bottom takes no input, and shows no page.
    if kernel is None or kernel.get_parent().get("content", {}).get("allow_stdin") is False:
        raise AdapterError(f'adapter="browser" needs a notebook that is open in a tab. {_INSTEAD}', "adapter")
    if "kernel subshells" not in kernel.kernel_info.get("supported_features", ()):
        raise AdapterError('adapter="browser" needs ipykernel 7 or later: pip install --upgrade ipykernel', "adapter")
    channel: tab.Channel = importlib.import_module(".channel", __name__).TabChannel()  # which loads Jupyter's widgets
    return channel


tab.connection.connect = _connect
