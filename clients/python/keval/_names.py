"""What history calls a function."""

import functools
import inspect
import re
from typing import Any

import numpy as np

from keval._torch_ops import operator_name


def name_of(fn: Any) -> str:
    """A backend's name for a function, so that each has its own history."""
    name = _full_name(fn).replace(".<locals>", "")
    return re.sub(r"[^\w.]", "", name, flags=re.ASCII)[-60:] or "python"


def _full_name(fn: Any) -> str:
    if isinstance(fn, functools.partial):
        return _full_name(fn.func)
    if operator := operator_name(fn):
        return operator
    if hasattr(fn, "_orig_mod"):  # a module under torch.compile
        return _full_name(fn._orig_mod)
    owner = getattr(fn, "__self__", None)
    if isinstance(owner, np.ufunc):
        return f"{_full_name(owner)}.{fn.__name__}"
    # An inherited method, such as autograd's `apply`, would be named for its base class.
    if inspect.ismethod(fn) or isinstance(owner, type):
        return f"{_full_name(owner if isinstance(owner, type) else type(owner))}.{fn.__name__}"
    name = getattr(fn, "__qualname__", None) or getattr(fn, "__name__", type(fn).__name__)
    if inspect.isbuiltin(fn):
        name = fn.__name__
    module = getattr(fn, "__module__", None) or ""
    return ".".join([*(part for part in module.split(".") if part and part[0] != "_"), name])
