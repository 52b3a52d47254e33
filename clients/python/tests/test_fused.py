"""A check against an eager reference passes each sound fused kernel, and fails each faulty one."""

import pytest
import torch
from fused import FAMILIES

QUICK = {
    ("add_rms_norm", "same_roundings", "bfloat16"),
    ("adamw", "eps_inside_root", "bfloat16"),
    ("scatter_add", "lost_updates", "float32"),
}


def kernels(faulty):
    return [
        pytest.param(*case, marks=() if case in QUICK else pytest.mark.full)
        for name, family in FAMILIES.items()
        for dtype in family.dtypes
        for variant in family.variants(dtype)
        if (variant in family.faults) == faulty
        for case in [(name, variant, dtype)]
    ]


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.mark.parametrize(("family", "variant", "dtype"), kernels(faulty=False))
def test_a_sound_kernel_passes(family, variant, dtype):
    result = FAMILIES[family].check(variant, dtype, seed=1, shrink=False)
    assert result["verdict"] == "pass", result["summary"]


@pytest.mark.parametrize(("family", "variant", "dtype"), kernels(faulty=True))
def test_a_faulty_kernel_fails(family, variant, dtype):
    result = FAMILIES[family].check(variant, dtype, seed=1, shrink=False)
    assert result["verdict"] == "fail", result["summary"]
