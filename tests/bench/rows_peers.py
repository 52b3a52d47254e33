"""Runs PyTorch's and NumPy's row ops through their plans, and lists what fails.

Usage: rows_peers.py [SEED [OP...]], with PyTorch and keval importable and kevald on PATH.
"""

import sys
import warnings
from collections.abc import Callable
from typing import Any

import keval
import numpy as np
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


def row(library: str, op: str, dtype: Any, kernel: Callable[..., Any], seed: int) -> str:
    try:
        result = keval.check(kernel, op=op, dtype=dtype, seed=seed, name=library)
        finding = f"{result['stats']['limit_used']:.2f} of the limit"
    except keval.KernelFailure as failure:
        result = failure.result
        finding = (result["failures"] or [result])[0]["summary"]
    return f"| {library} | {op} | {result['spec']['dtype']} | {result['verdict']} | {finding} |"


def main() -> None:
    seed, ops = int(sys.argv[1]) if sys.argv[1:] else 1, sys.argv[2:] or list(PYTORCH)
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    print("| Library | Op | Dtype | Verdict | Largest error, or smallest failure |")
    print("|---|---|---|---|---|")
    for op in ops:
        for dtype in FLOATS + (INTEGERS if op in ON_INTEGERS else []):
            print(row("PyTorch", op, getattr(torch, dtype), PYTORCH[op], seed), flush=True)
            if op in NUMPY and dtype != "bfloat16":
                print(row("NumPy", op, np.dtype(dtype), NUMPY[op], seed), flush=True)


if __name__ == "__main__":
    main()
