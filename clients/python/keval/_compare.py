"""An output against a golden, for ops outside the catalogue."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keval import _session
from keval._arrays import arrays_of, item_size
from keval._client import Client
from keval._http import Document
from keval._verdict import conclude


def assert_close(
    actual: Any,
    expected: Any,
    *,
    op: str | None = None,
    name: str = "python",
    ulp: float | None = None,
    atol: float | None = None,
    rtol: float | None = None,
    client: Client | None = None,
    **spec: Any,
) -> Document:
    """Judges `actual` against `expected` as the op custom:`op`, and returns the result.

    `expected` may be wider, and is then rounded once to the dtype of `actual`. Give the limits
    `ulp`, `atol` and `rtol`, or a job's `tolerance`. Other keywords are a job's fields. Under
    pytest, `op` defaults to the test's name. It raises what `check` does.
    """
    __tracebackhide__ = True
    limits = {k: v for k, v in {"ulp": ulp, "atol": atol, "rtol": rtol}.items() if v is not None}
    if limits and "tolerance" in spec:
        raise TypeError("give either tolerance, or ulp, atol and rtol")
    arrays, golden_arrays = arrays_of(actual), arrays_of(expected)
    actual, golden = arrays.adopt(actual), golden_arrays.widened(golden_arrays.adopt(expected))
    dtype, shape = arrays.name_of(actual), list(actual.shape)
    if shape != list(golden.shape):
        raise AssertionError(f"actual has the shape {shape}, and expected {list(golden.shape)}")
    spec = {"tolerance": limits or None} | spec
    spec |= {
        "op": "custom:" + (op or _test_name()).removeprefix("custom:"),
        "dtype": dtype,
        "shapes": [shape],
        "backend": f"external:{name}",
    }
    with np.errstate(all="ignore"):
        rounded = arrays.convert(_to_odd(golden) if _is_narrow_float(dtype) else golden, dtype)
    if "float" not in dtype and not np.array_equal(arrays.widened(rounded), golden):
        raise AssertionError(f"actual is {dtype}, which can't hold the values of expected")
    client = client or _session.default_client()
    with _session.external_job(client, spec) as job:
        client.upload(job, "expected", arrays.packed(rounded).tobytes())
        result = client.upload(job, "output", arrays.packed(actual).tobytes())
    return conclude(result)


def _test_name() -> str:
    test = (_session.current.test or "assert_close").split("::", 1)[-1]
    return re.sub(r"[^\w.-]+", "_", test, flags=re.ASCII).strip("_")[:80]


def _is_narrow_float(dtype: str) -> bool:
    return "float" in dtype and item_size(dtype) < 4


def _to_odd(values: NDArray[Any]) -> NDArray[Any]:
    """Libraries narrow through float32, which rounds twice unless the first rounding is to odd."""
    near = values.astype(np.float32)
    toward = np.where(values > near, np.inf, -np.inf).astype(np.float32)
    is_right = (near == values) | (near.view(np.uint32) & 1 == 1)
    return np.where(is_right, near, np.nextafter(near, toward))
