"""The daemon's tensors as NumPy arrays or PyTorch tensors, with their true strides."""

import functools
import importlib
import importlib.util
import sys
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from keval._http import Document, KevalError

Bytes = NDArray[np.uint8]

# A plan's offsets test misalignment, which means something only from an aligned start.
_ALIGNMENT = 64

_COMPARED_AT_ONCE = 64 << 10


@functools.cache
def item_size(dtype: str) -> int:
    return (
        2 if dtype == "bfloat16" else 1 if dtype.startswith("float8") else np.dtype(dtype).itemsize
    )


def aligned_bytes(size: int) -> Bytes:
    block = np.empty(size + _ALIGNMENT, np.uint8)
    start = -block.ctypes.data % _ALIGNMENT
    return block[start : start + size]


def same_bytes(a: Bytes, b: Bytes) -> bool:
    """Quicker than NumPy's comparison, which makes an array of answers."""
    for start in range(0, a.size, _COMPARED_AT_ONCE):
        piece = slice(start, start + _COMPARED_AT_ONCE)
        if not a[piece].tobytes().startswith(b[piece].data):
            return False
    return a.size == b.size


def _strided(storage: Bytes, layout: Document, dtype: Any) -> NDArray[Any]:
    size = item_size(layout["dtype"])
    if 0 in layout["shape"]:
        return np.empty(layout["shape"], dtype)
    strides = [stride * size for stride in layout["strides"]]
    return np.ndarray(layout["shape"], dtype, storage, layout["offset"] * size, strides)


def lay_out(elements: Bytes | int, layout: Document, onto: Bytes | None = None) -> Bytes:
    """A whole storage, from packed elements, which may be that already, or one byte to fill them
    with. Its padding is that of `onto`, or zero."""
    word = f"u{item_size(layout['dtype'])}"
    if (
        not isinstance(elements, int)
        and elements.size == layout["bytes"]
        and _strided(elements, layout, word).flags.c_contiguous
    ):
        return elements
    storage = np.zeros(layout["bytes"], np.uint8) if onto is None else onto.copy()
    view = _strided(storage, layout, word)
    if isinstance(elements, int):
        view[...] = int.from_bytes(bytes([elements]) * view.itemsize, "little")
    else:
        view[...] = elements.view(view.dtype).reshape(view.shape)
    return storage


class Arrays(Protocol):
    """One kind of array."""

    device: Any

    def description(self) -> str:
        """The library and the device, for the record."""

    def trouble(self) -> str | None:
        """Why the device can't be used, if it can't."""

    def call(self, fn: Callable[[], Any]) -> tuple[Any, list[Any]]:
        """Its result, and the canaries that were put after the arrays that it allocated."""

    def dtype(self, name: str) -> Any:
        """Raises NotImplementedError for one that the library lacks."""

    def place(self, data: Bytes, layout: Document) -> tuple[Any, Any]:
        """A storage on the device, which may be those very bytes, and its view."""

    def fetch(self, storage: Any) -> Bytes:
        """What such a storage holds now, which may not be a copy."""

    def ones(self, shape: list[int], dtype: str) -> Any:
        """An array on the device."""

    def adopt(self, value: Any) -> Any:
        """The value as this kind of array."""

    def name_of(self, array: Any) -> str:
        """Its dtype's canonical name."""

    def packed(self, array: Any) -> Bytes:
        """A copy of its elements in row-major order, on the host."""

    def widened(self, array: Any) -> NDArray[Any]:
        """Its values in a dtype that NumPy has, on the host."""

    def convert(self, values: NDArray[Any], dtype: str) -> Any:
        """The values in another dtype, rounded or wrapped as the library does."""


class NumpyArrays:
    device = None

    def description(self) -> str:
        return f"NumPy {np.__version__}"

    def trouble(self) -> str | None:
        return None

    def call(self, fn: Callable[[], Any]) -> tuple[Any, list[Any]]:
        return fn(), []

    def dtype(self, name: str) -> Any:
        if not _needs_extension(name):
            return np.dtype(name)
        if not importlib.util.find_spec("ml_dtypes"):
            raise NotImplementedError(f"NumPy has no {name} without the ml_dtypes package")
        return np.dtype(getattr(importlib.import_module("ml_dtypes"), name))

    def place(self, data: Bytes, layout: Document) -> tuple[Any, Any]:
        return data, _strided(data, layout, self.dtype(layout["dtype"]))

    def fetch(self, storage: Any) -> Bytes:
        return np.asarray(storage)

    def ones(self, shape: list[int], dtype: str) -> Any:
        return np.ones(shape, self.dtype(dtype))

    def adopt(self, value: Any) -> Any:
        return np.asarray(value)

    def name_of(self, array: Any) -> str:
        return _name_of(array.dtype)

    def packed(self, array: Any) -> Bytes:
        return np.array(array, array.dtype.newbyteorder("="), order="C").ravel().view(np.uint8)

    def widened(self, array: Any) -> NDArray[Any]:
        is_extension = array.dtype.type.__module__ == "ml_dtypes"
        if is_extension:
            array = array.astype(np.complex64 if "complex" in array.dtype.name else np.float32)
        return np.asarray(array)

    def convert(self, values: NDArray[Any], dtype: str) -> Any:
        return values.astype(self.dtype(dtype))


class TorchArrays:
    def __init__(self, device: Any = None) -> None:
        try:
            self._torch = importlib.import_module("torch")
        except ImportError as error:
            raise KevalError(
                "this dtype or device needs PyTorch (for bfloat16 in NumPy, install ml_dtypes)"
            ) from error
        self.device = self._torch.device("cpu" if device is None else device)

    def __reduce__(self) -> tuple[Any, ...]:
        """For a child that is spawned. The module that it holds wouldn't pickle."""
        return TorchArrays, (self.device,)

    def description(self) -> str:
        is_cuda = self.device.type == "cuda"
        name = self._torch.cuda.get_device_name(self.device) if is_cuda else self.device
        return f"PyTorch {self._torch.__version__} on {name}"

    def trouble(self) -> str | None:
        try:
            self._torch.ones(1, device=self.device).item()
        except (RuntimeError, AssertionError, ImportError) as error:
            return f"PyTorch can't use the device {self.device}: {error}"
        return None

    def call(self, fn: Callable[[], Any]) -> tuple[Any, list[Any]]:
        outcome = self._call_guarded(fn)
        if self.device.type != "cpu":
            self._torch.ones(1, device=self.device).item()  # waits for what it launched
        return outcome

    @functools.cached_property
    def _guard(self) -> Any:
        if self._torch.__version__ < "2.6":  # whose torch.compile can't trace through the guard
            return None
        from keval._allocations import GuardedAllocations

        return GuardedAllocations

    def _call_guarded(self, fn: Callable[[], Any]) -> tuple[Any, list[Any]]:
        if self._guard is None:
            return fn(), []
        with self._guard(self.device) as allocations:
            result = fn()
        return result, allocations.tails()

    def dtype(self, name: str) -> Any:
        if not hasattr(self._torch, name):
            raise NotImplementedError(f"this PyTorch has no {name}")
        return getattr(self._torch, name)

    def place(self, data: Bytes, layout: Document) -> tuple[Any, Any]:
        dtype = self.dtype(layout["dtype"])
        if self.device.type == "cpu" and data.size:
            storage = self._torch.frombuffer(data, dtype=dtype)
        else:
            count = data.size // item_size(layout["dtype"])
            storage = self._torch.empty(count, dtype=dtype, device=self.device)
            storage.view(self._torch.uint8).copy_(self._torch.from_numpy(data))
        return storage, storage.as_strided(layout["shape"], layout["strides"], layout["offset"])

    def fetch(self, storage: Any) -> Bytes:
        if self.device.type != "cpu":
            return self.packed(storage)
        return np.asarray(storage.view(self._torch.uint8).numpy())

    def ones(self, shape: list[int], dtype: str) -> Any:
        return self._torch.ones(shape, dtype=self.dtype(dtype), device=self.device)

    def adopt(self, value: Any) -> Any:
        return value.detach()

    def name_of(self, array: Any) -> str:
        return str(array.dtype).removeprefix("torch.")

    def packed(self, array: Any) -> Bytes:
        if array.dtype == self._torch.bool:  # a copy would turn its canaries into ones
            array = array.view(self._torch.uint8)
        flat = self._torch.empty(array.numel(), dtype=array.dtype, device="cpu")
        flat.view(array.shape).copy_(array)
        return np.asarray(flat.view(self._torch.uint8).numpy() if flat.numel() else [], np.uint8)

    def widened(self, array: Any) -> NDArray[Any]:
        wide = array.float() if _needs_extension(self.name_of(array)) else array
        return np.asarray((wide.cdouble() if wide.is_complex() else wide).numpy(force=True))

    def convert(self, values: NDArray[Any], dtype: str) -> Any:
        return self._torch.tensor(values.copy()).to(self.dtype(dtype))


@functools.cache
def _name_of(dtype: np.dtype[Any]) -> str:
    return dtype.name  # which NumPy works out anew each time


@functools.cache
def _needs_extension(name: str) -> bool:
    return any(mark in name.lower() for mark in ("bf", "float8", "fp8", "e4m3", "e5m2"))


def arrays_of(value: Any) -> Arrays:
    """The kind that a value is of. What isn't a PyTorch tensor goes through numpy.asarray."""
    torch = sys.modules.get("torch")
    return TorchArrays(value.device) if torch and torch.is_tensor(value) else NumpyArrays()


def arrays_for(dtype: Any, device: Any) -> tuple[Arrays, str | None]:
    """The kind of array that a dtype and a device imply, and the dtype's name."""
    wants_torch = device is not None
    if dtype is None or isinstance(dtype, str):
        name = dtype
        lacking = _needs_extension(name or "") and not importlib.util.find_spec("ml_dtypes")
        wants_torch |= lacking or (name or "").startswith("torch.")
    elif type(dtype).__module__.split(".")[0] in ("torch", "triton"):
        name, wants_torch = str(dtype), True
    else:
        name, wants_torch = np.dtype(dtype).name, device is not None and str(device) != "cpu"
    return (TorchArrays(device) if wants_torch else NumpyArrays()), name
