"""The first five ops beside their peers. Needs PyTorch, NumPy and SciPy.

The kernel runs on one thread, beside the faster of PyTorch's and NumPy's. The whole job goes over
HTTP on every core, beside the usual test script, which draws inputs, runs the kernel, computes a
float64 reference and calls assert_close, or kstest for a sampler. Each figure is the best of five,
in ns per element.
"""

import os
import statistics
import timeit
from functools import partial

import numpy as np
import scipy.stats
import torch
from judging import serving

ELEMENTS = 1 << 22
EXPONENT = 1.75
DIVISION = [[-10000, 10000], [1, 100]]
STEP = [[-1, 1], [0, 1]]
# NumPy has no bfloat16, and divides integers into float64.
CASES = [
    ("remainder", "float32", DIVISION, torch.remainder, np.remainder),
    ("remainder", "int32", DIVISION, torch.remainder, np.remainder),
    ("true_divide", "int32", DIVISION, torch.true_divide, None),
    ("heaviside", "float32", STEP, torch.heaviside, np.heaviside),
    ("heaviside", "bfloat16", STEP, torch.heaviside, None),
    ("pow_scalar", "float32", [[0.5, 3]], torch.pow, np.power),
    ("pow_scalar", "float16", [[0.5, 3]], torch.pow, np.power),
    ("exponential", "float32", [], None, None),
]


def best(*call, **options):
    return min(timeit.repeat(partial(*call, **options), number=1, repeat=5)) * 1e9 / ELEMENTS


def draw(dtype, ranges):
    """The tensors, and the scalar that follows a lone one."""
    fill = torch.Tensor.uniform_ if dtype.is_floating_point else torch.Tensor.random_
    tensors = [fill(torch.empty(ELEMENTS, dtype=dtype), *ends) for ends in ranges]
    return tensors, [EXPONENT] * (len(tensors) == 1)


def script(dtype, ranges, kernel):
    if not kernel:
        return scipy.stats.kstest(torch.empty(ELEMENTS).exponential_().numpy(), "expon")
    tensors, scalar = draw(dtype, ranges)
    output = kernel(*tensors, *scalar)
    reference = kernel(*(x.double() for x in tensors), *scalar)
    return torch.testing.assert_close(output, reference.to(output.dtype))


def peer_kernel(dtype, ranges, in_torch, in_numpy):
    if not in_torch:
        out, sample = torch.empty(ELEMENTS), np.random.default_rng().standard_exponential
        return min(best(out.exponential_), best(sample, dtype=np.float32, out=out.numpy()))
    tensors, scalar = draw(dtype, ranges)
    out = in_torch(*tensors, *scalar)
    times = [best(in_torch, *tensors, *scalar, out=out)]
    if in_numpy:
        times.append(best(in_numpy, *(x.numpy() for x in tensors), *scalar, out=out.numpy()))
    return min(times)


def job(daemon, op, dtype, ranges, **spec):
    spec |= {"inputs": [{"uniform": ends} for ends in ranges]} if ranges else {}
    spec |= {"scalar": EXPONENT} if len(ranges) == 1 else {}
    result = daemon.job(op=op, dtype=dtype, shapes=[[ELEMENTS]], **spec)
    assert result["verdict"] == "pass", result["summary"]
    return result


def measure(one_thread, every_core, op, dtype, ranges, in_torch, in_numpy):
    """Ours and theirs, for the kernel and for the whole job."""
    kind = getattr(torch, dtype)
    torch.set_num_threads(1)
    kernel = job(one_thread, op, dtype, ranges, repeat=5)["timing"]["kernel_ns"] / ELEMENTS
    kernels = kernel, peer_kernel(kind, ranges, in_torch, in_numpy)
    torch.set_num_threads(os.cpu_count())
    return kernels, (best(job, every_core, op, dtype, ranges), best(script, kind, ranges, in_torch))


def main():
    ratios = []
    print("| Case | Kernel | Peer | Ratio | Whole job | Script | Ratio |\n|---" + "|--:" * 6 + "|")
    with serving("--threads", "1") as one_thread, serving() as every_core:
        for case in CASES:
            pairs = measure(one_thread, every_core, *case)
            ratios.append([theirs / ours for ours, theirs in pairs])
            cells = (f"{ours:.1f} | {theirs:.1f} | {theirs / ours:.1f}x" for ours, theirs in pairs)
            print(f"| {case[0]} {case[1]} | {' | '.join(cells)} |")
    means = (
        f"| | {statistics.geometric_mean(column):.1f}x" for column in zip(*ratios, strict=True)
    )
    print(f"| Geometric mean | {' | '.join(means)} |")


if __name__ == "__main__":
    main()
