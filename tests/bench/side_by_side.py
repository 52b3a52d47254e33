"""What the kernels' benchmarks share: a built-in kernel and its peers, timed in one process.

They take turns on the same tensors, so each finds the caches as the others do. The built-in
kernels come from `make tuned.so`. Import this before NumPy and PyTorch, which read their limits
as they load.
"""

import argparse
import ctypes
import functools
import os
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_uint64, c_void_p
from pathlib import Path
from typing import Any

PEERS_ON_AVX2 = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "OPENBLAS_CORETYPE": "Haswell",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
}
DLPACK_CODES = {"int": 0, "uint": 1, "float": 2, "bfloat": 4, "bool": 6}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=sys.modules["__main__"].__doc__)
    parser.add_argument("ops", nargs="*", help="by default, all")
    parser.add_argument("--dtype", action="append", help="by default, float32 and bfloat16")
    parser.add_argument("--avx2", action="store_true", help="hold every library to AVX2")
    options = parser.parse_args()
    options.dtype = options.dtype or ["float32", "bfloat16"]
    return options


def keep_freed_memory() -> None:
    """Otherwise a peer that allocates its result pays for page faults on each call."""
    trim_threshold, mmap_max = -1, -4  # from malloc.h
    libc = ctypes.CDLL(None)
    libc.mallopt(trim_threshold, 1 << 30)
    libc.mallopt(mmap_max, 0)


OPTIONS = parse_options()
os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
os.environ |= PEERS_ON_AVX2 if OPTIONS.avx2 else {}
keep_freed_memory()
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "api"))

from harness import BUILD, Daemon  # noqa: E402 (it loads NumPy)


class DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p), ("device", c_int32 * 2), ("ndim", c_int32),
        ("code", ctypes.c_uint8), ("bits", ctypes.c_uint8), ("lanes", ctypes.c_uint16),
        ("shape", POINTER(c_int64)), ("strides", POINTER(c_int64)), ("byte_offset", c_uint64),
    )  # fmt: skip


class Param(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("value", ctypes.c_double), ("integer", c_int64))


class Call(ctypes.Structure):
    """A keval_call, as far as the built-in kernels read it."""

    _fields_ = (
        ("size", ctypes.c_uint32), ("counts", c_int32 * 3), ("op", c_char_p),
        ("argument", c_char_p), ("inputs", POINTER(DLTensor)), ("outputs", POINTER(DLTensor)),
        ("params", POINTER(Param)), ("spans", c_void_p * 2), ("seed", c_uint64),
    )  # fmt: skip


def array(kind: Any, items: Sequence[Any]) -> Any:
    return (kind * len(items))(*items)


def describe(tensor: Any) -> DLTensor:
    code = DLPACK_CODES[str(tensor.dtype).removeprefix("torch.").rstrip("0123456789")]
    axes = array(c_int64, tensor.shape), array(c_int64, tensor.stride())
    return DLTensor(tensor.data_ptr(), (1, 0), tensor.ndim, code, 8 * tensor.itemsize, 1, *axes)


@functools.cache
def catalogue() -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        daemon = Daemon(folder).start()
        try:
            return {op["name"]: op for op in daemon.get("/v1/ops")["items"]}
        finally:
            daemon.close()


def builtin(
    op: str, inputs: Sequence[Any], outputs: Sequence[Any], params: dict[str, float]
) -> Callable[[], None]:
    """A function that runs the kernel on these PyTorch tensors."""
    defaults = {name: param["default"] for name, param in catalogue()[op]["params"].items()}
    listed = [Param(name.encode(), v, int(v)) for name, v in (defaults | params).items()]
    call = Call(
        ctypes.sizeof(Call),
        (len(inputs), len(outputs), len(listed)),
        op.encode(),
        b"avx2" if OPTIONS.avx2 else b"",
        array(DLTensor, [*map(describe, inputs)]),
        array(DLTensor, [*map(describe, outputs)]),
        array(Param, listed),
    )
    run, address = ctypes.CDLL(str(BUILD / "tuned.so")).keval_run_v1, ctypes.byref(call)

    def kernel() -> None:
        code = run(address)
        assert code == 0, f"{op} gave code {code}"

    return kernel


def best_times(functions: Sequence[Callable[[], Any]], rounds: int) -> list[int]:
    """Each one's least time in ns. One that takes thrice the quickest's time drops out."""
    best = [sys.maxsize] * len(functions)
    for number in range(rounds):
        for i, function in enumerate(functions):
            if number < 2 or best[i] < 3 * min(best):
                start = time.perf_counter_ns()
                function()
                best[i] = min(best[i], time.perf_counter_ns() - start)
    return best
