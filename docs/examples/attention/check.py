"""Judges attention.py, forward and backward, against PyTorch's own attention."""

import argparse
import os

import keval
import torch
from attention import Attention


def attention(q, k, v):
    return torch.nn.functional.scaled_dot_product_attention(q, k, v)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--one-case", action="store_true", help="judge the example's shapes alone")
options = parser.parse_args()

if os.environ.get("TRITON_INTERPRET") == "1":  # which is slow, so keep to two tiles each way
    device, most = "cpu", {"b": 2, "h": 2, "n": 100, "m": 100}
else:
    device, most = "cuda", {"b": 16, "h": 64}  # a grid's second axis has only 16 bits

q = torch.randn(2, 2, 70, 32, dtype=torch.float16, device=device)
k, v = torch.randn(2, 2, 2, 100, 32, dtype=torch.float16, device=device)
one_case = {"shapes": [list(x.shape) for x in (q, k, v)]} if options.one_case else {}

result = keval.check(
    Attention.apply,
    reference=attention,
    example=(q, k, v),
    axes=["b h n 32", "b h m 32", "b h m 32"],
    bounds={axis: {"max": extent} for axis, extent in most.items()},
    grad=True,
    seed=1,
    name="triton",
    **one_case,
)
print(result["forward"]["summary"])
print(result["summary"])
