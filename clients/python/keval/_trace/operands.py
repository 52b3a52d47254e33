"""What an entry of the table is given. Each operand prints as its text in a step."""

from dataclasses import dataclass, field
from typing import Any


class UntranslatableError(Exception):
    """An op is in the table, but not with these arguments."""


@dataclass(repr=False)
class Operand:
    """A tensor, or a number that depends on the axes and so has no dtype."""

    text: str
    dtype: str = ""
    shape: list[Any] = field(default_factory=list)
    is_on_cpu: bool = True

    def __repr__(self) -> str:
        return self.text

    @property
    def ndim(self) -> int:
        return len(self.shape)


def cast(x: Operand, dtype: str) -> Operand:
    return x if x.dtype == dtype else Operand(cast_text(x.text, dtype), dtype, x.shape)


def cast_text(text: str, dtype: str) -> str:
    has_function = dtype in ("float64", "float32", "float16", "bfloat16", "int64", "int32")
    return f"{dtype}({text})" if has_function else f"cast({text}, {dtype})"


def widened(x: Operand) -> Operand:
    """As PyTorch holds a 16-bit value within an op."""
    return cast(x, "float64" if x.dtype == "float64" else "float32")


def at(x: Operand, axis: int, subscript: Any) -> str:
    """x with a subscript on one axis."""
    axis %= x.ndim
    is_last = axis == x.ndim - 1 and axis > 0
    return f"{x}[{'..., ' if is_last else ':, ' * axis}{subscript}]"


def span(start: Any, end: Any, step: Any = 1) -> str:
    """PyTorch writes "to the end" as the largest int64."""
    is_open = end is None or (isinstance(end, int) and end >= 2**62)
    return f"{start or ''}:{'' if is_open else end}{'' if step == 1 else f':{step}'}"
