"""Runs PyTorch's and NumPy's row ops through their plans, and lists how each fares."""

from collections.abc import Callable
from typing import Any

import numpy as np
import peers
import torch
from torch.nn import functional

FLOATS = ["float64", "float32", "float16", "bfloat16"]
INTEGERS = ["int64", "int32", "int16", "int8", "uint8"]
ON_INTEGERS = {"sum", "cumsum", "amax", "amin", "argmax"}

Kernels = dict[str, Callable[..., Any]]

PYTORCH: Kernels = {
    "sum": lambda x, axis: x.sum(axis),
    "mean": lambda x, axis: x.mean(axis),
    "amax": lambda x, axis: x.amax(axis),
    "amin": lambda x, axis: x.amin(axis),
    "argmax": lambda x, axis: x.argmax(axis),
    "var": lambda x, axis, correction: x.var(axis, correction=correction),
    "cumsum": lambda x, axis: x.cumsum(axis),
    "softmax": lambda x, axis: x.softmax(axis),
    "log_softmax": lambda x, axis: x.log_softmax(axis),
    "layer_norm": lambda x, *more, eps: functional.layer_norm(x, x.shape[-1:], *more, eps=eps),
    "rms_norm": lambda x, *more, eps: functional.rms_norm(x, x.shape[-1:], *more, eps=eps),
    "matmul": lambda a, b: a @ b,
}


def along(function: Callable[..., Any], widens: bool = False) -> Callable[..., Any]:
    """NumPy has no axis on a 0-d array, and sums unsigned integers as uint64."""

    def kernel(x: Any, axis: int, correction: float | None = None) -> Any:
        if x.ndim == 0:
            raise NotImplementedError
        options: dict[str, Any] = {} if correction is None else {"ddof": correction}
        if widens and x.dtype.kind in "iu":
            options["dtype"] = np.int64
        return np.asarray(function(x, axis=axis, **options))

    return kernel


NUMPY: Kernels = {
    "sum": along(np.sum, widens=True),
    "mean": along(np.mean),
    "amax": along(np.amax),
    "amin": along(np.amin),
    "argmax": along(np.argmax),
    "var": along(np.var),
    "cumsum": along(np.cumsum, widens=True),
    "matmul": lambda a, b: np.asarray(a @ b),
}


def print_finding(job: dict[str, Any]) -> None:
    if job["verdict"] == "pass":
        peers.print_row(job, f"{job['stats']['limit_used']:.2f} of the limit")
    else:
        peers.print_row(job, (job["failures"] or [job])[0]["summary"])


def main() -> None:
    parser = peers.parser(__doc__)
    parser.add_argument("--tf32", action="store_true", help="lets matmul use it, and allows for it")
    parser.add_argument(
        "--wide-sums", action="store_true", help="keeps a 16-bit matmul's partial sums in float32"
    )
    options = parser.parse_args()
    matmul = torch.backends.cuda.matmul
    matmul.allow_tf32 = options.tf32
    matmul.allow_fp16_reduced_precision_reduction = not options.wide_sums
    matmul.allow_bf16_reduced_precision_reduction = not options.wide_sums
    peers.print_header("Largest error, or smallest failure")
    for op in options.ops or PYTORCH:
        for dtype in FLOATS + (INTEGERS if op in ON_INTEGERS else []):
            in_tf32 = options.tf32 and (op, dtype) == ("matmul", "float32")
            spec = {"tolerance": {"compute": "tf32"}} if in_tf32 else {}
            print_finding(peers.check(options, PYTORCH[op], op, getattr(torch, dtype), **spec))
            if options.device == "cpu" and op in NUMPY and dtype != "bfloat16":
                print_finding(peers.check(options, NUMPY[op], op, np.dtype(dtype)))


if __name__ == "__main__":
    main()
