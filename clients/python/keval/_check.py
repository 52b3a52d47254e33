"""The probe plan, run on a Python function."""

from collections.abc import Callable
from contextlib import closing
from typing import Any

from keval import _session
from keval._arrays import arrays_for
from keval._client import Client
from keval._http import Document, KevalError
from keval._names import name_of
from keval._op_kernel import OpKernel
from keval._probing import Probing
from keval._shrinking import shrunk
from keval._verdict import DEFAULTS, conclude
from keval._watch import Watch


def check(
    fn: Callable[..., Any],
    op: str,
    dtype: Any = None,
    device: Any = None,
    *,
    name: str | None = None,
    client: Client | None = None,
    progress: bool = True,
    shrink: bool = True,
    **spec: Any,
) -> Document:
    """Judges `fn` as `op` on the whole probe plan, and returns the result.

    `fn` gets the inputs, of the kind that `dtype` implies, then the op's params as keywords. A
    sampler gets the shape. `name` is what history calls it. A long check shows its `progress`
    on stderr. After a failure, `shrink` looks for a simpler case. Other keywords are a job's
    fields, such as `bounds`, `tolerance`, `seed` or, for one case alone, `shapes`.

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
    spec |= {"op": op, "dtype": dtype_name, "backend": f"external:{name or name_of(fn)}"}
    if isinstance(spec.get("outputs"), int):
        spec["outputs"] = [{}] * spec["outputs"]
    if spec.get("run") is None:  # a run has defaults of its own
        spec |= {key: value for key, value in DEFAULTS.items() if spec.get(key) is None}
    with closing(Watch(client)) as watch:
        kernel = OpKernel(fn, client.op(op), arrays, watch)
        watch.tell(trial=_session.placed(client, _trial_of(spec)))
        spec |= kernel.fit(spec, _trial_timeout_s(spec))
        watch.tell(trial=None)
        with _session.external_job(client, spec) as job:
            probing = Probing(client, job, kernel, watch)
            result = probing.run(progress)
        is_unforeseen = result.get("counts_as", result["verdict"]) == "fail"
        if shrink and is_unforeseen and result.get("failures") and not probing.was_cut_short:
            result = shrunk(client, result, kernel, watch)
    return conclude(result, probing.cause, probing.caveat)


def _trial_of(spec: Document) -> Document:
    """The case that stands for a trial call, should that end the process."""
    kept = {key: spec[key] for key in ("op", "dtype", "backend", "run", "labels") if key in spec}
    return kept | {"shapes": [2]}


def _trial_timeout_s(spec: Document) -> float:
    """The daemon is yet to see the limit, and will say what is wrong with a bad one."""
    limit = spec.get("timeout_s")
    return float(limit if isinstance(limit, int | float) and limit > 0 else DEFAULTS["timeout_s"])
