"""Eager PyTorch passes against itself in bfloat16, on inputs where its roundings are hardest to
foresee. A faulty twin of each shows that the limits still mean something there."""

import keval
import pytest
import torch
import torch.nn.functional as F


def unstable_norm(x, bias):
    """The bias leaves x a few bits, and the relu hides that from most draws."""
    return F.relu(F.layer_norm(x + bias, [8]) - 1)


CASES = {
    "stored powers": (lambda x, bias: x.softmax(0), [[6, 2047], [1]], [0, 0.125], [0, 1]),
    "16-bit sum": (lambda x, bias: x.log_softmax(1), [[8, 3072], [1]], [0.5, 0.25], [0, 1]),
    "hidden noise": (unstable_norm, [[2048, 8], [2048, 1]], [0, 0.25], [50, 4]),
}


@pytest.mark.parametrize("case", CASES)
def test_eager_passes_and_a_scaled_copy_fails(case):
    reference, shapes, *normals = CASES[case]
    call = {
        "reference": reference,
        "example": [torch.zeros(shape, dtype=torch.bfloat16) for shape in shapes],
        "shapes": shapes,
        "inputs": [{"normal": each} for each in normals],
        "seed": 1,
    }
    keval.check(reference, **call)
    factor = 8 if reference is unstable_norm else 1.02
    with pytest.raises(keval.KernelFailure):
        keval.check(lambda x, bias: reference(x, bias) * factor, **call)


def test_the_terms_of_a_product_may_underflow():
    def term_by_term(a, b):
        return (a[:, :, None] * b).sum(1)

    shapes = [[32, 64], [64, 32]]
    call = {"reference": torch.mm, "example": [torch.zeros(each) for each in shapes], "seed": 1}
    keval.check(term_by_term, shapes=shapes, inputs=[{"normal": [0, 2.0**-75]}] * 2, **call)
    with pytest.raises(keval.KernelFailure):
        small = [{"normal": [0, 2.0**-50]}] * 2
        keval.check(lambda a, b: a @ b * 1.001, shapes=shapes, inputs=small, **call)


def test_a_reference_that_lacks_the_dtype_still_judges_a_batch_of_one():
    def pool(x):
        return F.avg_pool3d(x, 2)

    example = torch.zeros(2, 1, 4, 4, 4, dtype=torch.bfloat16)
    call = {"reference": pool, "example": example, "axes": ["b 1 4 4 4"], "seed": 1}
    result = keval.check(lambda x: pool(x.float()).bfloat16(), shapes=[[1, 1, 4, 4, 4]], **call)
    assert result["verdict"] == "pass"
