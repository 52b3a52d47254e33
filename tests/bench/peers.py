"""What the *_peers.py scripts share: their options, and a check that returns failures too."""

import argparse
import warnings
from collections.abc import Callable
from typing import Any

import keval
import torch


def parser(description: str | None) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(
        description=description, epilog="Needs PyTorch and keval, and kevald on PATH."
    )
    options.add_argument("ops", nargs="*", help="by default, all")
    options.add_argument("--device", default="cpu", help="PyTorch's; NumPy is tried only with cpu")
    options.add_argument("--seed", type=int, default=1)
    return options


def check(
    options: argparse.Namespace, kernel: Callable[..., Any], op: str, dtype: Any, **spec: Any
) -> dict[str, Any]:
    """The job, whatever its verdict. The dtype says which library's it is."""
    torch.set_num_threads(1)
    name = "PyTorch" if isinstance(dtype, torch.dtype) else "NumPy"
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return keval.check(
                kernel, op, dtype, options.device, name=name, seed=options.seed, **spec
            )
    except keval.KernelFailure as failure:
        return failure.result


def print_header(last_column: str) -> None:
    print(f"| Library | Op | Dtype | Verdict | {last_column} |\n|---|---|---|---|---|")


def print_row(job: dict[str, Any], finding: str) -> None:
    spec = job["spec"]
    library = spec["backend"].removeprefix("external:")
    print(
        f"| {library} | {spec['op']} | {spec['dtype']} | {job['verdict']} | {finding} |", flush=True
    )
