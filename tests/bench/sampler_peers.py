"""PyTorch's and NumPy's samplers through every plan. Needs both."""

import argparse
import math
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "api"))
sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "clients" / "python"))

import keval
from harness import Daemon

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


def in_torch(op):
    def draw(shape, seed, dtype, **params):
        method = getattr(
            torch.empty(shape, dtype=dtype), "random_" if op == "randint" else f"{op}_"
        )
        return method(*params.values(), generator=torch.Generator().manual_seed(seed))

    return draw


def outcome(client, draw, op, dtype, most_draws):
    def limited(shape, seed, dtype, **params):
        if math.prod(shape) > most_draws:
            raise NotImplementedError("too many draws")
        return draw(shape, seed, dtype, **params)

    try:
        return keval.check(limited, op, dtype, name="peer", client=client, seed=1)["verdict"]
    except keval.KernelFailure as failure:
        return str(failure).splitlines()[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ops", nargs="*", default=list(NUMPY))
    parser.add_argument("--most-draws", type=int, default=1 << 24, help="skips larger probes")
    options = parser.parse_args()
    print("| Library | Op | Dtype | Result |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        daemon = Daemon(folder).start()
        try:
            client = keval.Client(daemon.url)
            for op in options.ops:
                for dtype in daemon.get(f"/v1/ops/{op}")["dtypes"]:
                    result = outcome(
                        client, in_torch(op), op, getattr(torch, dtype), options.most_draws
                    )
                    print(f"| PyTorch | {op} | {dtype} | {result} |", flush=True)
                for dtype in NUMPY_DTYPES.get(op, ["float64"]):
                    result = outcome(client, in_numpy(op), op, np.dtype(dtype), options.most_draws)
                    print(f"| NumPy | {op} | {dtype} | {result} |", flush=True)
        finally:
            daemon.close()


if __name__ == "__main__":
    main()
