"""Writing a file or a folder all at once."""

import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

from .errors import InputError


def write(target: Path, contents: str | bytes | Mapping[str, bytes], parents: bool = False) -> None:
    """Written aside and then renamed, so that a failure leaves neither half a file nor a damaged old one."""
    staging = None
    try:
        if parents:
            target.parent.mkdir(parents=True, exist_ok=True)
        staging = Path(tempfile.mkdtemp(dir=target.parent, prefix=".wgpulab-"))
        encoded = contents.encode() if isinstance(contents, str) else contents
        for name, data in ({"": encoded} if isinstance(encoded, bytes) else encoded).items():
            (staging / "new" / name).parent.mkdir(parents=True, exist_ok=True)
            (staging / "new" / name).write_bytes(data)
        if target.exists():
            shutil.copymode(target, staging / "new")
        (staging / "new").replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror}.", "path") from None
    finally:
        if staging:
            shutil.rmtree(staging)
