"""A Python check of a catalogue op beside the same plan on a plugin. Needs `make tuned.so`.

The two take turns on one daemon, with the same spec, and each figure is the median. The last two
columns are parts of the check: the processor time of Python's thread, and the daemon's judging once
it has every output. Name some ops to run only those.
"""

import sys
import time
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


def one_round(daemon, client, op, kernel, dtype, seed):
    """Seconds for each column."""
    began = time.thread_time()
    ours, checking = timed(lambda: keval.check(kernel, op, dtype, client=client, seed=seed))
    in_python = time.thread_time() - began
    theirs, on_plugin = timed(lambda: daemon.job(**ours["spec"] | {"backend": "tuned"}))
    assert ours["probes"] == theirs["probes"], (ours["summary"], theirs["summary"])
    return on_plugin, checking, in_python, ours["timing"]["total_ns"] / 1e9


def main():
    print("| Plan | Plugin (ms) | Check (ms) | Ratio | In Python (ms) | Judging (ms) |")
    print("|---" + "|--:" * 5 + "|")
    with serving("--plugin", BUILD / "tuned.so") as daemon:
        client = keval.Client(daemon.url)
        for op, in_numpy, in_torch in CASES:
            kinds = [("NumPy", in_numpy, np.float32), ("PyTorch", in_torch, torch.float32)]
            for library, *kernel in kinds if op in (sys.argv[1:] or [op]) else []:
                rounds = [one_round(daemon, client, op, *kernel, seed) for seed in range(ROUNDS)]
                plugin, check, in_python, judging = 1000 * np.median(rounds, axis=0)
                print(
                    f"| {op}, {library} | {plugin:.0f} | {check:.0f} | {check / plugin:.1f}x "
                    f"| {in_python:.0f} | {judging:.0f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
