"""A family is one eager reference, and the variants of one kernel that claim to compute it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import keval
import torch
from torch import Tensor

Dtypes = tuple[str, ...]

# Where a fault exceeds what the reference's own roundings explain.
WIDE: Dtypes = ("float32",)
NARROW: Dtypes = ("bfloat16", "float16")
ANY: Dtypes = WIDE + NARROW


@dataclass(frozen=True)
class Family:
    """`kernel` takes a variant's name, then the reference's arguments.

    `sizes` gives the example's extent on each axis. Inputs have the dtype under test, save those
    in `index_ranges` and `fixed_dtypes`.
    """

    name: str
    reference: Callable[..., Any]
    kernel: Callable[..., Any]
    axes: list[str]
    sizes: dict[str, int]
    bounds: dict[str, dict[str, int]]
    sound: list[str]
    faults: dict[str, Dtypes]
    domains: dict[int, Any] = field(default_factory=dict)
    index_ranges: dict[int, list[int | str]] = field(default_factory=dict)
    fixed_dtypes: dict[int, torch.dtype] = field(default_factory=dict)
    dtypes: Dtypes = ("float32", "bfloat16")

    def variants(self, dtype: str) -> list[str]:
        if dtype not in self.dtypes:
            return []
        return self.sound + [fault for fault, dtypes in self.faults.items() if dtype in dtypes]

    def example(self, dtype: str) -> tuple[Tensor, ...]:
        random = torch.Generator().manual_seed(0)
        return tuple(self._input(at, getattr(torch, dtype), random) for at in range(len(self.axes)))

    def check(self, variant: str, dtype: str, **options: Any) -> dict[str, Any]:
        """The job's result, whether it passed or failed."""
        try:
            return keval.check(
                partial(self.kernel, variant),
                reference=self.reference,
                example=self.example(dtype),
                axes=self.axes,
                bounds=self.bounds,
                domains=self.domains,
                index_ranges=self.index_ranges,
                name=f"{self.name}.{variant}",
                progress=False,
                **options,
            )
        except keval.KernelFailure as failure:
            return failure.result

    def side_by_side(self) -> "Family":
        """Its one kernel, "all", gives each sound kernel's outputs in turn. Those are judged apart,
        but the inputs and the reference are worked out only once."""

        def reference(*inputs: Tensor) -> list[Any]:
            return [self.reference(*inputs)] * len(self.sound)

        def kernel(_: str, *inputs: Tensor) -> list[Any]:
            return [self.kernel(variant, *inputs) for variant in self.sound]

        return replace(self, reference=reference, kernel=kernel, sound=["all"], faults={})

    def _extent(self, axis: int | str) -> int:
        return self.sizes[axis] if axis in self.sizes else int(axis)

    def _input(self, at: int, dtype: torch.dtype, random: torch.Generator) -> Tensor:
        shape = [self._extent(axis) for axis in self.axes[at].split()]
        dtype = self.fixed_dtypes.get(at, dtype)
        if at in self.index_ranges:
            return torch.randint(*map(self._extent, self.index_ranges[at]), shape, generator=random)
        if dtype == torch.bool:
            return torch.rand(shape, generator=random) < 0.7
        if at in self.domains:
            low, high = (0.5, 2) if self.domains[at] == "positive" else self.domains[at]
            return torch.empty(shape).uniform_(low, high, generator=random).to(dtype)
        return torch.randn(shape, generator=random).to(dtype)


def up_to(**most: int) -> dict[str, dict[str, int]]:
    return {axis: {"min": 1, "max": extent} for axis, extent in most.items()}
