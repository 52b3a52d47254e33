"""Whether a function leaves all its arithmetic to PyTorch's own ops, and so has no kernel."""

import importlib
import sys
from collections.abc import Callable
from typing import Any

from keval._canaries import POISON
from keval._trace.example import module_of, state_of

torch = importlib.import_module("torch")
pytree = importlib.import_module("torch.utils._pytree")
dispatch = importlib.import_module("torch.utils._python_dispatch")

_MOST_NAMES = 6


class _Ledger(dispatch.TorchDispatchMode):  # type: ignore[name-defined,misc]
    """Keeps a copy of each storage as an op left it. A Triton kernel or an extension writes past
    the dispatcher, so the next reader finds something else there."""

    def __init__(self) -> None:
        super().__init__()
        self.ops: dict[str, None] = {}
        self.is_foreign = False
        self._copies: dict[int, tuple[Any, Any]] = {}

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or PyTorch would take a second to import it

    def record(self, values: Any) -> None:
        for held in _storages(values):
            self._copies[held.data_ptr()] = (held, held.clone())

    def verify(self, values: Any) -> None:
        for held in _storages(values):
            known = self._copies.get(held.data_ptr())
            self.is_foreign |= known is None or not torch.equal(held, known[1])

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = op.overloadpacket.__name__
        if name != "lift_fresh" or args[0].ndim:  # a scalar may come from anywhere
            self.verify((args, kwargs))
        self.is_foreign |= op.namespace not in ("aten", "prims")
        result = op(*args, **(kwargs or {}))
        if "empty" in name:  # or it may hold the last call's result already
            for held in _storages(result):
                held.fill_(POISON)
        elif not op.is_view:
            self.ops[name.strip("_")] = None
        self.record(result)
        return result


def _storages(values: Any) -> list[Any]:
    """Bare ones count too: Triton's interpreter hands its results back that way."""
    leaves = pytree.tree_leaves(values)
    found = [each.untyped_storage() for each in leaves if torch.is_tensor(each) and each.numel()]
    found += [each for each in leaves if torch.is_storage(each) and each.nbytes()]
    return [torch.empty(0, dtype=torch.uint8, device=each.device).set_(each) for each in found]


def can_tell() -> bool:
    """Under a dispatch mode, torch.compile would fall back on the function as it was written."""
    compiler = sys.modules.get("torch._dynamo.utils")
    return not (compiler and compiler.counters["stats"]["unique_graphs"])


def call_watched(call: Callable[[], Any]) -> tuple[Any, str]:
    """The result, and what to say of it: nothing, if some kernel of its own had a part."""
    ledger = _Ledger()
    given = [getattr(call, "args", ()), getattr(call, "keywords", {})]
    ledger.record([given, state_of(module_of(getattr(call, "func", None)))])
    with ledger:
        result = call()
    ledger.verify([given, result])
    if ledger.is_foreign or not ledger.ops:
        return result, ""
    names = [*ledger.ops][:_MOST_NAMES] + ["..."] * (len(ledger.ops) > _MOST_NAMES)
    return result, f"it only calls PyTorch's own ops ({', '.join(names)})"
