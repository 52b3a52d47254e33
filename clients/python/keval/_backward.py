"""The backward pass of a PyTorch function, as autograd runs it."""

import functools
import importlib
from typing import Any

from keval._case_data import CaseData
from keval._http import Document
from keval._kernel import Kernel, WrongResultError, outputs_of
from keval._watch import Watch

torch = importlib.import_module("torch")

_PREFIX = "grad_"


class BackwardKernel(Kernel):
    """A case has `forward`'s first `required` inputs, `gradients` gradients, then other inputs.
    If `forward` works in place, it may write over any input that has a gradient."""

    def __init__(self, forward: Kernel, required: int, gradients: int, watch: Watch) -> None:
        super().__init__(forward.arrays, watch)
        self._forward, self._given = forward, slice(required, required + gradients)

    def admit(self, case: Document, data: CaseData) -> None:
        self._forward.admit_backward(case, data)

    def overwritten(self, case: Document) -> set[int]:
        wanted = {each["name"] for each in outputs_of(case["tensors"])}
        names = enumerate(each["name"] for each in case["tensors"]["inputs"])
        return {k for k, name in names if self._forward.in_place and _PREFIX + name in wanted}

    def call(self, case: Document, inputs: list[Any], out: list[Any]) -> list[Any]:
        layouts = case["tensors"]["inputs"]
        names, arguments = [each["name"] for each in layouts], list(inputs)
        del names[self._given], arguments[self._given]
        wanted = [
            names.index(each["name"].removeprefix(_PREFIX)) for each in outputs_of(case["tensors"])
        ]
        for k in wanted:
            arguments[k] = arguments[k].detach().requires_grad_()
        tensors = {"inputs": layouts, "outputs": layouts[self._given]}
        with torch.enable_grad():
            results = self._forward.call_recorded(case | {"tensors": tensors}, arguments)
        leaves = [self._forward.leaves(arguments)[k] for k in wanted]
        seed = int(case["spec"]["seed"])
        gradients = [_laid_out_anew(each, seed) for each in inputs[self._given]]
        call = functools.partial(_differentiate, results, leaves, gradients)
        return list(self._guarded(call, case["spec"]["timeout_s"]))


def _differentiate(results: list[Any], leaves: list[Any], gradients: list[Any]) -> list[Any]:
    """A leaf that gets no gradient has zeros."""
    floats = [each for each in results if each.is_floating_point() and each.element_size() > 1]
    pairs = [(y, g) for y, g in zip(floats, gradients, strict=False) if y.requires_grad]
    if not pairs:
        raise WrongResultError("autograd knows no backward pass for its result")
    tracked = [each for each in leaves if each.requires_grad]
    outputs, seeds = zip(*pairs, strict=True)
    found = iter(torch.autograd.grad(outputs, tracked, seeds, allow_unused=True))
    gradients = [next(found) if each.requires_grad else None for each in leaves]
    return [
        torch.zeros_like(x) if g is None else g.detach().to_dense()
        for g, x in zip(gradients, leaves, strict=True)
    ]


def _laid_out_anew(gradient: Any, seed: int) -> Any:
    """Autograd hands on any layout, whatever the inputs' are: sum() gives an expanded gradient, and
    a transpose a strided one. It is a copy, as a backward pass may write over it."""
    flat = gradient.flatten()
    if len(flat) > 1 and bool((flat == flat[0]).all()):
        return flat[0].clone().expand(gradient.shape)
    if seed % 4 == 0 and gradient.ndim > 1:
        return gradient.mT.contiguous().mT.clone(memory_format=torch.preserve_format)
    if seed % 4 == 1 and gradient.ndim > 0:
        return torch.stack([gradient, torch.full_like(gradient, torch.nan)], -1)[..., 0]
    return gradient.clone()
