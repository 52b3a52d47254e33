"""Runs PyTorch's and NumPy's samplers through their plans, and lists how each fares."""

import math

import keval
import numpy as np
import peers
import torch

NUMPY = {
    "exponential": lambda rng, shape, dtype, rate: rng.standard_exponential(shape, dtype) / rate,
    "uniform": lambda rng, shape, dtype, low, high: rng.uniform(low, high, shape),
    "normal": lambda rng, shape, dtype, mean, std: mean + std * rng.standard_normal(shape, dtype),
    "log_normal": lambda rng, shape, dtype, mean, std: rng.lognormal(mean, std, shape),
    "cauchy": lambda rng, shape, dtype, median, sigma: median + sigma * rng.standard_cauchy(shape),
    "bernoulli": lambda rng, shape, dtype, p: rng.binomial(1, p, shape),
    "randint": lambda rng, shape, dtype, low, high: rng.integers(low, high, shape, dtype),
    "geometric": lambda rng, shape, dtype, p: rng.geometric(p, shape),
}
NUMPY_DTYPES = {
    "exponential": ["float64", "float32"],
    "normal": ["float64", "float32"],
    "bernoulli": ["int64"],
    "randint": ["int64", "int32", "int16", "int8", "uint8"],
    "geometric": ["int64"],
}


def in_numpy(op):
    def draw(shape, seed, dtype, **params):
        return np.asarray(NUMPY[op](np.random.default_rng(seed), shape, dtype, *params.values()))

    return draw


def in_torch(op, device):
    def draw(shape, seed, dtype, **params):
        out = torch.empty(shape, dtype=dtype, device=device)
        method = getattr(out, "random_" if op == "randint" else f"{op}_")
        return method(*params.values(), generator=torch.Generator(device).manual_seed(seed))

    return draw


def try_sampler(options, draw, op, dtype):
    def limited(shape, seed, dtype, **params):
        if math.prod(shape) > options.most_draws:
            raise NotImplementedError("too many draws")
        return draw(shape, seed, dtype, **params)

    job = peers.check(options, limited, op, dtype)
    peers.print_row(job, job["summary"])


def main():
    parser = peers.parser(__doc__)
    parser.add_argument("--most-draws", type=int, default=1 << 24, help="skips larger probes")
    options = parser.parse_args()
    peers.print_header("Summary")
    for op in options.ops or NUMPY:
        for dtype in keval.Client().op(op)["dtypes"]:
            try_sampler(options, in_torch(op, options.device), op, getattr(torch, dtype))
        for dtype in NUMPY_DTYPES.get(op, ["float64"]) if options.device == "cpu" else []:
            try_sampler(options, in_numpy(op), op, np.dtype(dtype))


if __name__ == "__main__":
    main()
