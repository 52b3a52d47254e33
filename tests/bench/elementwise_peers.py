"""Runs PyTorch's and NumPy's elementwise ops through their plans, and lists what fails."""

from collections import Counter

import keval
import numpy as np
import peers
import torch
from torch.nn import functional


def torch_heaviside(x, values, propagate_nan):
    if propagate_nan:
        raise NotImplementedError
    return torch.heaviside(x, values)


def numpy_heaviside(x, values, propagate_nan):
    if not propagate_nan or x.dtype.kind != "f":
        raise NotImplementedError
    return np.heaviside(x, values)


def clamp_with(function):
    """Neither library takes an infinite bound on integers."""

    def kernel(x, **bounds):
        low, high = (None if np.isinf(bounds[end]) else bounds[end] for end in ("min", "max"))
        if low is None and high is None:
            raise NotImplementedError
        return function(x, *(b if b is None or b % 1 else int(b) for b in (low, high)))

    return kernel


def numpy_pow(base, exponent):
    if base.dtype.kind == "i" and (exponent < 0).any():
        raise NotImplementedError
    return np.power(base, exponent)


def numpy_true_divide(a, b):
    return np.true_divide(a, b, dtype=None if a.dtype.kind == "f" else np.float32)


PYTORCH = {
    "heaviside": torch_heaviside,
    "pow_scalar": torch.pow,
    "clamp": clamp_with(torch.clamp),
    "gelu_tanh": lambda x: functional.gelu(x, approximate="tanh"),
    "cast": lambda x, dtype: x.to(dtype),
}
NUMPY = {
    **dict(eq=np.equal, ne=np.not_equal, lt=np.less, le=np.less_equal),
    **dict(gt=np.greater, ge=np.greater_equal, neg=np.negative, sub=np.subtract, mul=np.multiply),
    **dict(pow=numpy_pow, pow_scalar=numpy_pow, true_divide=numpy_true_divide, round=np.rint),
    **dict(heaviside=numpy_heaviside, clamp=clamp_with(np.clip)),
    "cast": lambda x, dtype: x.astype(dtype),
}


def kernels(op, device):
    name = op["name"]
    module = functional if op["family"] == "activation" else torch
    for dtype in op["dtypes"]:
        yield getattr(torch, dtype), PYTORCH.get(name) or getattr(module, name)
        if device == "cpu" and hasattr(np, dtype) and (name in NUMPY or hasattr(np, name)):
            yield np.dtype(dtype), NUMPY.get(name) or getattr(np, name)


def main():
    options = peers.parser(__doc__).parse_args()
    client = keval.Client()
    ops = [client.op(name) for name in options.ops]
    verdicts = Counter()
    peers.print_header("Smallest failure")
    for op in ops or [op for op in client.ops() if op["kind"] == "elementwise"]:
        for dtype, kernel in kernels(op, options.device):
            job = peers.check(options, kernel, op["name"], dtype)
            if job["verdict"] != "pass":
                peers.print_row(job, job["summary"])
            verdicts[job["spec"]["backend"].removeprefix("external:"), job["verdict"]] += 1
    print(
        "\n" + ", ".join(f"{library}: {n} {verdict}" for (library, verdict), n in verdicts.items())
    )


if __name__ == "__main__":
    main()
