"""The first five ops beside their peers. Needs PyTorch, NumPy and SciPy.

The kernel runs on one thread, beside the faster of PyTorch's and NumPy's. The whole job goes over
HTTP on every core, beside the usual test script, which draws inputs, runs the kernel, computes a
float64 reference and calls assert_close, or kstest for a sampler. Each figure is the best of five,
in ns per element.

The floor is the time that every core takes just to read as many bytes as the job's passes read or
write. The last column is a job's time on the default `mixed` inputs, beside that on uniform ones.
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
# An input is drawn, read by two calls, and checked after each. The output is poisoned, written and
# checked twice.
INPUT_PASSES, OUTPUT_PASSES = 5, 6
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


def job(daemon, op, dtype, ranges, mixed=False, **spec):
    spec |= {"inputs": [{"uniform": ends} for ends in ranges]} if ranges and not mixed else {}
    spec |= {"scalar": EXPONENT} if len(ranges) == 1 else {}
    result = daemon.job(op=op, dtype=dtype, shapes=[[ELEMENTS]], **spec)
    assert result["verdict"] == "pass", result["summary"]
    return result


def ns_per_byte():
    """To read, on every core, a tensor that no cache holds."""
    words = 32
    return best(torch.ones(words * ELEMENTS).sum) / (4 * words)


def measure(one_thread, every_core, op, dtype, ranges, in_torch, in_numpy):
    kind = getattr(torch, dtype)
    torch.set_num_threads(1)
    kernel = job(one_thread, op, dtype, ranges, repeat=5)["timing"]["kernel_ns"] / ELEMENTS
    peer = peer_kernel(kind, ranges, in_torch, in_numpy)
    torch.set_num_threads(os.cpu_count())
    whole, mixed = (best(job, every_core, op, dtype, ranges, mixed) for mixed in (False, True))
    usual = best(script, kind, ranges, in_torch)
    floor = kind.itemsize * (INPUT_PASSES * len(ranges) + OUTPUT_PASSES) * ns_per_byte()
    return {
        "Kernel's speed": peer / kernel,
        "Job": whole,
        "Floor": floor,
        "Script": usual,
        "Job's speed": usual / whole,
        "Mixed": mixed / whole,
    }


def print_row(name, figures):
    print(f"| {name} | {' | '.join(f'{figure:.1f}' for figure in figures)} |")


def main():
    with serving("--threads", "1") as one_thread, serving() as every_core:
        rows = [measure(one_thread, every_core, *case) for case in CASES]
    print(f"| Case | {' | '.join(rows[0])} |\n|---{'|--:' * len(rows[0])}|")
    for case, row in zip(CASES, rows, strict=True):
        print_row(f"{case[0]} {case[1]}", row.values())
    print_row(
        "Geometric mean", (statistics.geometric_mean(row[key] for row in rows) for key in rows[0])
    )


if __name__ == "__main__":
    main()
