"""An output against a golden, for ops outside the catalogue."""

import re
from typing import Any

from keval import _session
from keval._arrays import arrays_of
from keval._client import Client
from keval._golden import real_values, rounded
from keval._http import Document, KevalError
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
    real_values(actual, "actual")
    arrays, golden = arrays_of(actual), real_values(expected, "expected")
    actual = arrays.adopt(actual)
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
    golden = rounded(golden, arrays, dtype)
    client = client or _session.default_client()
    with _session.external_job(client, spec) as job:
        if job["spec"]["dtype"] != dtype:  # ml_dtypes' float8_e4m3 has another format's alias
            raise KevalError(f"actual is {dtype}, which is not kevald's {job['spec']['dtype']}")
        client.upload(job, "expected", arrays.packed(golden).tobytes())
        result = client.upload(job, "output", arrays.packed(actual).tobytes())
    return conclude(result)


def _test_name() -> str:
    test = (_session.current.test or "assert_close").split("::", 1)[-1]
    return re.sub(r"[^\w.-]+", "_", test, flags=re.ASCII).strip("_")[:80]
