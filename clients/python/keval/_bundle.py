"""The API's bundles, which carry many tensors and reports in one exchange."""

import numpy as np

from keval._arrays import Bytes

_HEADER_BYTES = 64  # each part is padded to a multiple of this too


def room_for(size: int) -> int:
    return _HEADER_BYTES + size + -size % _HEADER_BYTES


def part(name: str, data: memoryview) -> list[bytes | memoryview]:
    header = f"{name} {data.nbytes}".ljust(_HEADER_BYTES - 1) + "\n"
    return [header.encode(), data, bytes(-data.nbytes % _HEADER_BYTES)]


def contents(bundle: bytes) -> list[Bytes]:
    """Each part's bytes, in their order."""
    whole, parts, start = np.frombuffer(bundle, np.uint8), [], _HEADER_BYTES
    while start <= len(bundle):
        size = int(bundle[start - _HEADER_BYTES : start].split()[1])
        parts.append(whole[start : start + size])
        start += room_for(size)
    return parts
