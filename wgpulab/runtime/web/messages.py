"""What goes to runner.js and comes back: the length of a JSON header, the header, and the blobs that it lists."""

import itertools
import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...core.dtypes import Array


class Message(NamedTuple):
    header: Mapping[str, Any]
    blobs: Sequence[Array] = ()  # of bytes

    def framed(self) -> bytes:
        text = json.dumps({**self.header, "sizes": [each.nbytes for each in self.blobs]}).encode()
        return b"".join([len(text).to_bytes(4, "little"), text, *(each.data for each in self.blobs)])

    @classmethod
    def read(cls, data: bytes) -> "Message":
        start = 4 + int.from_bytes(data[:4], "little")
        header, raw = json.loads(data[4:start]), np.frombuffer(data, np.uint8)
        ends = itertools.accumulate(header["sizes"], initial=start)
        return cls(header, [raw[first:last].copy() for first, last in itertools.pairwise(ends)])
