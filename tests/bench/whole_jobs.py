"""A whole job over HTTP beside the usual test script, on every core. Needs PyTorch and SciPy.

The script draws inputs, runs the kernel, computes a float64 reference and calls assert_close, or
kstest for a sampler. Each figure is the best of five, in ns per element.
"""

import statistics
import timeit
from functools import partial

import scipy.stats
import torch
from judging import serving

ELEMENTS = 1 << 22
DIVISION = [[-10000, 10000], [1, 100]]
CASES = [
    ("remainder", "float32", DIVISION, torch.remainder),
    ("remainder", "int32", DIVISION, torch.remainder),
    ("true_divide", "int32", DIVISION, torch.true_divide),
    ("heaviside", "float32", [[-1, 1], [0, 1]], torch.heaviside),
    ("heaviside", "bfloat16", [[-1, 1], [0, 1]], torch.heaviside),
    ("pow_scalar", "float32", [[0.5, 3]], partial(torch.pow, exponent=1.75)),
    ("pow_scalar", "float16", [[0.5, 3]], partial(torch.pow, exponent=1.75)),
    ("exponential", "float32", [], None),
]


def script(dtype, ranges, kernel):
    if not kernel:
        return scipy.stats.kstest(torch.empty(ELEMENTS).exponential_().numpy(), "expon")
    draw = torch.Tensor.uniform_ if dtype.is_floating_point else torch.Tensor.random_
    inputs = [draw(torch.empty(ELEMENTS, dtype=dtype), *ends) for ends in ranges]
    output = kernel(*inputs)
    return torch.testing.assert_close(
        output, kernel(*(x.double() for x in inputs)).to(output.dtype)
    )


def job(daemon, op, dtype, ranges):
    spec = {"op": op, "dtype": dtype, "shapes": [[ELEMENTS]]}
    spec |= {"inputs": [{"uniform": ends} for ends in ranges]} if ranges else {}
    spec |= {"scalar": 1.75} if op == "pow_scalar" else {}
    assert daemon.job(**spec)["verdict"] == "pass"


def best(*call):
    return min(timeit.repeat(partial(*call), number=1, repeat=5)) * 1e9 / ELEMENTS


def main():
    ratios = []
    print("| Job | kevald | The script | Ratio |\n|---|--:|--:|--:|")
    with serving() as daemon:
        for op, dtype, ranges, kernel in CASES:
            theirs = best(script, getattr(torch, dtype), ranges, kernel)
            ours = best(job, daemon, op, dtype, ranges)
            ratios.append(theirs / ours)
            print(f"| {op} {dtype} | {ours:.1f} | {theirs:.1f} | {ratios[-1]:.1f}x |")
    print(f"| Geometric mean | | | {statistics.geometric_mean(ratios):.1f}x |")


if __name__ == "__main__":
    main()
