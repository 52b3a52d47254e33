"""A user's expected values, rounded once to the dtype under test. Nothing else may be lost."""

import decimal
import numbers
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keval._arrays import Arrays, arrays_of, item_size
from keval._http import KevalError

# The tie between float8_e4m3fn's largest value and its NaN. It has no infinity.
_E4M3_OVERFLOW = 464


def real_values(value: Any, role: str) -> NDArray[Any]:
    """On the host, in one of NumPy's own dtypes or as Python's numbers."""
    if np.ma.is_masked(value):
        raise KevalError(f"{role} has masked elements: fill them, or leave them out")
    arrays = arrays_of(value)
    values = arrays.widened(arrays.adopt(value))
    if isinstance(value, list | tuple) and values.dtype == float and (abs(values) >= 2**53).any():
        values = np.array(value, object)  # integers among floats would have been rounded
    if values.dtype.kind == "c":
        if values.imag.any():
            raise KevalError(f"{role} is complex: compare the real and imaginary parts one by one")
        values = values.real
    real = numbers.Real | decimal.Decimal
    if values.dtype.kind not in "biuf" and not (
        values.dtype == object and all(isinstance(each, real) for each in values.flat)
    ):
        raise KevalError(f"{role} must hold real numbers, and its dtype is {values.dtype}")
    return values


def rounded(values: NDArray[Any], arrays: Arrays, dtype: str) -> Any:
    """Raises AssertionError where an integer dtype lacks one of the values."""
    with np.errstate(all="ignore"):
        if "float" not in dtype:
            return arrays.convert(_whole(values, dtype), dtype)
        if dtype == "float64":
            return arrays.convert(values.astype(np.float64), dtype)
        values = _to_odd(values, np.float64)
        values = _to_odd(values, np.float32) if item_size(dtype) < 4 else values
        if dtype == "float8_e4m3fn":  # PyTorch would saturate
            values = np.where(abs(values) > _E4M3_OVERFLOW, np.float32("nan"), values)
        return arrays.convert(values, dtype)


def _whole(values: NDArray[Any], dtype: str) -> NDArray[Any]:
    if np.dtype(dtype).kind not in "biu":
        raise KevalError(f"actual is {dtype}, which kevald doesn't judge")
    low, high = (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    ends = np.array([values.min(), values.max()] if values.size else [], values.dtype).tolist()
    if not ((values == values).all() and all(low <= end <= high for end in ends)) or (
        values.dtype.kind not in "biu" and (values % 1 != 0).any()
    ):
        raise AssertionError(f"actual is {dtype}, which can't hold the values of expected")
    return values.astype(dtype)


def _to_odd(values: NDArray[Any], narrower: Any) -> NDArray[Any]:
    """Libraries narrow in steps, which rounds twice unless each earlier rounding is to odd."""
    if values.dtype.kind in "iu" and values.itemsize == 8:
        is_large = abs(values.astype(np.float64)) >= 2**53
        values = values.astype(object if is_large.any() else np.float64)  # to compare exactly
    near = values.astype(narrower)
    is_odd = near.view(f"u{near.itemsize}") & 1 == 1
    is_right = (near == values) | is_odd | np.isnan(near)
    above = np.greater(values, near, where=~is_right, out=np.zeros(near.shape, bool))
    return np.where(
        is_right, near, np.nextafter(near, np.where(above, np.inf, -np.inf).astype(narrower))
    )
