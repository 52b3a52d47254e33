"""Runs PyTorch's fused kernels through their plans, both ways, and lists how each fares."""

import sys
from pathlib import Path
from typing import Any

import peers
import rows_peers
import torch
import torch.nn.functional as F

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "api"))
from torch_models import MODELS, adamw, visible_keys


def attention(q: Any, k: Any, v: Any, **params: Any) -> Any:
    """The flash kernel alone, which has no softcap."""
    mask = visible_keys(q, k, None, None, params)
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.FLASH_ATTENTION):
        scale = params["scale"] or None
        return F.scaled_dot_product_attention(q, k, v, mask, scale=scale, enable_gqa=True)


KERNELS = {
    "attention": attention,
    "adamw": lambda *inputs, **params: adamw(*inputs, **params, fused=True),
    "layer_norm": rows_peers.PYTORCH["layer_norm"],
    "rms_norm": rows_peers.PYTORCH["rms_norm"],
}
# conv2d is last, since it can crash the process in bfloat16.
for name in ("cross_entropy", "group_norm", "batch_norm", "conv_transpose2d", "conv2d"):
    KERNELS[name] = MODELS[name][0]
OFFERS = {
    "attention": {"inputs": [{}] * 3, "params": {"softcap": 0}, "layouts": "rows"},
    "adamw": {"layouts": "contiguous"},
}


def main() -> None:
    parser = peers.parser(__doc__)
    parser.add_argument("--dtype", nargs="+", default=["float32", "bfloat16"])
    options = parser.parse_args()
    peers.print_header("Largest error, or smallest failure")
    for op in options.ops or KERNELS:
        for dtype in options.dtype:
            for fields in [{}] if op == "adamw" else [{}, {"grad": True, "backward": True}]:
                spec = OFFERS.get(op, {}) | fields
                rows_peers.print_finding(
                    peers.check(options, KERNELS[op], op, getattr(torch, dtype), **spec)
                )


if __name__ == "__main__":
    main()
