"""A Python check of a catalogue op beside the same plan on a plugin. Needs `make tuned.so`.

The two take turns on one daemon, with the same seeds and one call for each probe, and each figure
is the median. Name some ops to run only
those.
"""

import statistics
import sys
from pathlib import Path

import numpy as np
import torch
from judging import BUILD, serving, timed

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "clients" / "python"))

import keval

ROUNDS = 5


def numpy_softmax(x):
    powers = np.exp(x.astype(np.float64) - x.max(-1, keepdims=True, initial=-np.inf))
    return (powers / powers.sum(-1, keepdims=True)).astype(x.dtype)


def numpy_normal(shape, seed):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def torch_normal(shape, seed):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


CASES = [
    ("sqrt", np.sqrt, torch.sqrt),
    ("add", np.add, torch.add),
    ("softmax", numpy_softmax, lambda x: torch.softmax(x, -1)),
    ("matmul", np.matmul, torch.matmul),
    ("normal", numpy_normal, torch_normal),
]


def measure(daemon, op, kernel, dtype):
    """Seconds for the plugin and for the check."""
    client, times = keval.Client(daemon.url), []
    for seed in range(ROUNDS):
        ours, checking = timed(lambda s=seed: keval.check(kernel, op, dtype, client=client, seed=s))
        spec = ours["spec"] | {"backend": "tuned"}
        theirs, judging = timed(lambda spec=spec: daemon.job(**spec))
        assert ours["probes"] == theirs["probes"], (ours["summary"], theirs["summary"])
        times.append((judging, checking))
    return [statistics.median(column) for column in zip(*times, strict=True)]


def main():
    print("| Plan | Plugin (ms) | Python (ms) | Ratio |\n|---|--:|--:|--:|")
    with serving("--plugin", BUILD / "tuned.so") as daemon:
        for op, in_numpy, in_torch in CASES:
            kinds = [("NumPy", in_numpy, np.float32), ("PyTorch", in_torch, torch.float32)]
            for library, kernel, dtype in kinds if op in (sys.argv[1:] or [op]) else []:
                plugin, check = measure(daemon, op, kernel, dtype)
                figures = f"{1000 * plugin:.0f} | {1000 * check:.0f} | {check / plugin:.1f}x"
                print(f"| {op}, {library} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
