"""Poison and canaries for the tensors that a function allocates for itself, as the launcher of a
Triton kernel does its output. PyTorch's allocator would otherwise hide a store past their end."""

import importlib
from collections.abc import Callable
from typing import Any

from keval._canaries import CANARY_BYTES, OUTPUT_CANARY, POISON

torch = importlib.import_module("torch")

_UNWRITTEN = ("empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided")
_ZEROED = ("zeros", "zeros_like", "new_zeros")

# Guarded tensors are held until the call ends, and an autotuner allocates gigabytes in passing.
_MOST_BYTES_HELD = 128 << 20


class GuardedAllocations(torch.overrides.TorchFunctionMode):  # type: ignore[name-defined,misc]
    """A context for one call. `tails` then has the canaries of each tensor."""

    def __init__(self, device: Any) -> None:
        super().__init__()
        self._device = device
        self._guarded: list[tuple[Any, Any, Any]] = []  # a tensor, its first shape, its canaries
        self._room = _MOST_BYTES_HELD

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = function(*args, **(kwargs or {}))
        if torch.compiler.is_compiling() or (kwargs and "out" in kwargs):
            return result
        name = getattr(function, "__name__", "")
        if name in _UNWRITTEN + _ZEROED and self._can_guard(result):
            self._guard(result, poison=name in _UNWRITTEN)
        return result

    def _can_guard(self, tensor: Any) -> bool:
        return (
            type(tensor) is torch.Tensor
            and tensor.device.type == self._device.type
            and tensor.layout == torch.strided
            and torch._C._has_storage(tensor)  # not so inside vmap
            and not (tensor.is_cuda and torch.cuda.is_current_stream_capturing())
            and tensor.untyped_storage().nbytes() + CANARY_BYTES <= self._room
        )

    def _guard(self, tensor: Any, poison: bool) -> None:
        storage = tensor.untyped_storage()
        size = storage.nbytes()
        storage.resize_(size + CANARY_BYTES)
        self._room -= storage.nbytes()
        whole = torch.empty(0, dtype=torch.uint8, device=tensor.device).set_(storage)
        if poison:
            whole[:size] = POISON
        whole[size:] = OUTPUT_CANARY
        whole[-1].item()  # waits, or a kernel on another stream could overtake the poison
        self._guarded.append((tensor, tensor.shape, whole[size:]))

    def tails(self) -> list[Any]:
        """A tensor that was resized has grown into its canaries by right."""
        return [tail for tensor, shape, tail in self._guarded if tensor.shape == shape]
