"""Check NumPy, PyTorch and Triton kernels against kevald's exact references.

keval.check(torch.nn.functional.gelu, op="gelu", dtype=torch.bfloat16, device="cuda")
keval.check(fused, reference=eager, example=(q, k, v), axes=["b h n 64", "b h m 64", "b h m 64"])
keval.bench(fused, reference=eager, example=(q, k, v))["timing"]["speedup"]
"""

from keval._bench import bench
from keval._check import check
from keval._client import Client
from keval._compare import assert_close
from keval._define import define
from keval._http import KevalError
from keval._verdict import KernelFailure, LowCoverageWarning

__all__ = [
    "Client",
    "KernelFailure",
    "KevalError",
    "LowCoverageWarning",
    "assert_close",
    "bench",
    "check",
    "define",
]
