"""assert_close rounds a golden once, and loses nothing else of it."""

from decimal import Decimal
from fractions import Fraction

import keval
import ml_dtypes
import numpy as np
import pytest
import torch

FLOATS = ["float32", "float16", "bfloat16", "float8_e4m3fn", "float8_e5m2"]


def array(values, dtype):
    return np.array(values, getattr(ml_dtypes, dtype, dtype))


def tensor(values, dtype):
    return torch.from_numpy(array(values, dtype).view(np.uint8)).view(getattr(torch, dtype))


in_each_library = pytest.mark.parametrize("make", [array, tensor])


@in_each_library
@pytest.mark.parametrize(
    "expected",
    [
        np.ones(2) + 5j,
        torch.ones(2) + 5j,
        [1, complex(1, np.nan)],
        ["1", "1"],
        [1, None],
        np.ones(2, "timedelta64[s]"),
        np.ma.array([1, 1], mask=[0, 1]),
    ],
    ids=range(7),
)
def test_what_is_not_real_numbers_is_refused(make, expected):
    with pytest.raises(keval.KevalError, match="expected"):
        keval.assert_close(make([1, 1], "float32"), expected)


@pytest.mark.parametrize(
    "actual",
    [np.ones(1, "c8"), np.ones(1, ml_dtypes.float8_e4m3), np.ones(1, ml_dtypes.float8_e4m3fnuz)],
    ids=["complex", "e4m3", "fnuz"],
)
def test_a_dtype_that_the_daemon_lacks_is_refused(actual):
    with pytest.raises(keval.KevalError):
        keval.assert_close(actual, [1])


@in_each_library
@pytest.mark.parametrize("dtype", FLOATS)
def test_the_largest_value_is_not_an_overflow(make, dtype):
    largest = float(ml_dtypes.finfo(array([], dtype).dtype).max)
    keval.assert_close(make([largest], dtype), [largest * (1 + 2.0**-30)], tolerance="exact")
    for expected in (np.inf, 2 * largest):
        with pytest.raises(keval.KernelFailure):
            keval.assert_close(make([largest], dtype), [expected], tolerance="exact")


@in_each_library
@pytest.mark.parametrize("dtype", FLOATS)
def test_values_beside_ties_round_to_the_nearer(make, dtype):
    bits = np.dtype(f"u{array([], dtype).itemsize}")
    largest = array([ml_dtypes.finfo(array([], dtype).dtype).max], dtype).view(bits)[0]
    codes = np.random.default_rng(1).integers(0, largest, 200).astype(bits)
    low, high = (c.view(array([], dtype).dtype).astype(float) for c in (codes, codes + 1))
    ties = [(Fraction(a) + Fraction(b)) / 2 for a, b in zip(low, high, strict=True)]
    for nearer, side in ((low, -1), (high, 1)):
        beside = [tie * (1 + Fraction(side, 2**80)) for tie in ties]
        keval.assert_close(make(nearer, dtype), beside, tolerance="exact")
        doubles = np.nextafter(np.array(ties, float), side * np.inf)
        keval.assert_close(make(-nearer, dtype), -doubles, tolerance="exact")


@in_each_library
@pytest.mark.parametrize(
    ("value", "dtype", "expected"),
    [
        (2.0**60 + 2.0**53, "bfloat16", np.array([2**60 + 2**52 + 1])),
        (1, "float32", np.ones(1, np.longdouble)),
        (1, "float32", [1 + 0j]),
        (0.1, "float32", [Decimal("0.1")]),
        (np.nan, "float16", [Decimal("nan")]),
        (np.inf, "float16", [np.inf]),
        (2, "int8", np.array([2], ml_dtypes.int4)),
        (2**63 - 1, "int64", np.array([2**63 - 1], np.uint64)),
        (True, "bool", [1.0]),
    ],
    ids=range(9),
)
def test_a_golden_may_be_of_any_real_type(make, value, dtype, expected):
    assert (
        keval.assert_close(make([value], dtype), expected, tolerance="exact")["verdict"] == "pass"
    )


@in_each_library
@pytest.mark.parametrize(
    ("value", "dtype", "expected"),
    [
        (2**63 - 1, "int64", 2.0**63),
        (-1, "int64", 2**64 - 1),
        (2**53, "int64", 2**53 + 1),
        (0, "int32", np.nan),
        (1, "uint8", 1.5),
        (True, "bool", 2),
    ],
)
def test_an_integer_golden_is_never_rounded(make, value, dtype, expected):
    with pytest.raises(AssertionError):
        keval.assert_close(make([value, 1], dtype), [expected, 1.0])
