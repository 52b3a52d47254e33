"""A PyTorch reference as a definition."""

import importlib.util
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from keval._http import Document, KevalError

if TYPE_CHECKING:
    from keval._trace.definition import Definition


def define(
    reference: Callable[..., Any],
    example: Any,
    axes: Sequence[str | None] | None = None,
    *,
    bounds: Mapping[str, Any] | None = None,
    domains: Mapping[int | str, Any] | None = None,
    index_ranges: Mapping[int | str, Any] | None = None,
) -> Document:
    """A job's `definition`, traced from a function or an nn.Module. It needs no daemon.

    `example` has its arguments, whose tensors give the dtypes and the everyday values. `axes`
    names each tensor's axes, as in ["rows d", "d"]; without it, the shapes are fixed. By position
    or by name, `domains` has "positive" or [low, high], and `index_ranges` has [low, high or an
    axis], without high itself. `bounds` is the job's.

    Raises KevalError if the reference can't be traced, or has an op that can't be translated.
    """
    return traced(reference, example, axes, bounds, domains, index_ranges).document


def traced(*arguments: Any) -> "Definition":
    """Only now is PyTorch needed."""
    if not importlib.util.find_spec("torch"):
        raise KevalError("a reference is traced with PyTorch, which isn't installed")
    from keval._trace.definition import Definition

    definition = Definition(*arguments)
    for caveat in definition.caveats:
        warnings.warn(caveat, stacklevel=3)
    return definition
