"""How fast a function is, provided that it is right."""

from collections.abc import Callable
from typing import Any

from keval._check import check
from keval._http import Document


def bench(
    fn: Callable[..., Any],
    op: str | None = None,
    dtype: Any = None,
    device: Any = None,
    *,
    baseline: Callable[..., Any] | None = None,
    budget_s: float | None = None,
    caches: str = "cold",
    **arguments: Any,
) -> Document:
    """Times `fn` on one case, in turns with a baseline, and returns the result with its `timing`.

    The case has the shapes of `example`, beside a `reference`; or `shapes`, beside an `op`. The
    baseline is by default the reference, or the array library's function of the op's name. Other
    arguments are those of `check`.

    Each call has fresh inputs, and some of the timed outputs are judged. Raises KernelFailure if
    any is wrong, and KevalError if it couldn't be judged or timed.
    """
    __tracebackhide__ = True
    settings = {"budget_s": budget_s, "caches": caches}
    return check(fn, op, dtype, device, bench=settings, baseline=baseline, **arguments)
