"""The probe plan, run on a Python function."""

from collections.abc import Callable
from typing import Any

import numpy as np

from keval import _session
from keval._arrays import Arrays, arrays_for
from keval._client import Client
from keval._http import Document, KevalError
from keval._kernel import Kernel, WrongResultError, name_of
from keval._verdict import conclude


def check(
    fn: Callable[..., Any],
    op: str,
    dtype: Any = None,
    device: Any = None,
    *,
    name: str | None = None,
    client: Client | None = None,
    **spec: Any,
) -> Document:
    """Judges `fn` as `op` on the whole probe plan, and returns the result.

    `fn` gets the inputs, of the kind that `dtype` implies, then the op's params as keywords. A
    sampler gets the shape. `name` is what history calls it. Other keywords are a job's fields,
    such as `tolerance`, `seed`, `inputs` or, for one case alone, `shapes`.

    Raises KernelFailure, an AssertionError, if the kernel is wrong, and KevalError if it couldn't
    be judged.
    """
    __tracebackhide__ = True
    if not callable(fn):
        raise TypeError(f"fn must be a function, not {type(fn).__name__}")
    client = client or _session.default_client()
    arrays, dtype_name = arrays_for(dtype, device)
    if trouble := arrays.trouble():
        raise KevalError(trouble)
    kernel = Kernel(fn, client.op(op), arrays, dtype_name)
    spec |= {
        "op": op,
        "dtype": dtype_name,
        "params": kernel.fix_params(spec.get("params") or {}),
        "backend": f"external:{name or name_of(fn)}",
    }
    with _session.external_job(client, spec) as job:
        client.report(job, device=arrays.description())
        result, cause = _run_cases(client, job, kernel, arrays)
    return conclude(result, cause)


def _run_cases(
    client: Client, job: Document, kernel: Kernel, arrays: Arrays
) -> tuple[Document, Exception | None]:
    """The finished job, and the first exception that the function raised."""
    cause = None
    for case in client.probes(job) if "plan" in job["spec"] else [job]:
        probe, tensors = case.get("probe"), case["tensors"]
        inputs = [
            np.frombuffer(client.tensor(job, f"inputs/{k}", probe=probe), np.uint8)
            for k in range(len(tensors["inputs"]))
        ]
        try:
            output = kernel.run(case["spec"], tensors, inputs)
        except KevalError:
            raise
        except NotImplementedError as error:
            message = str(error) or "it raised NotImplementedError"
            job = client.report(job, probe=probe, verdict="skip", message=_clean(message))
        except WrongResultError as error:
            job = client.report(job, probe=probe, verdict="fail", message=str(error))
        except Exception as error:
            cause = cause or error
            message = _clean(f"it raised {type(error).__name__}: {error}")
            job = client.report(job, probe=probe, verdict="fail", message=message)
            # After an illegal address CUDA refuses all work, which is no fault of later probes.
            if job["state"] == "awaiting_upload" and arrays.trouble():
                return client.report(job, verdict="skip", message="the device was lost"), cause
        else:
            job = client.upload(job, "output", output.tobytes(), probe=probe)
    return job, cause


def _clean(message: str) -> str:
    """One short line, whatever an exception held. CUDA's errors go on with advice on debugging."""
    first, *rest = message[:1000].split("\n")
    line = first if "CUDA error" in first else " ".join([first, *rest])
    return "".join(c if c.isprintable() else " " for c in line).strip()
