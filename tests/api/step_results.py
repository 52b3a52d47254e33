"""Holds what a step gives, and its gradients, to an oracle's results in float64."""

import io
from typing import Any

import numpy as np
import torch
from harness import Daemon


def normal(*shape: int) -> torch.Tensor:
    return torch.from_numpy(np.random.default_rng(shape).standard_normal(shape)).requires_grad_()


def plain(value: Any) -> np.ndarray:
    return np.asarray(value.detach() if torch.is_tensor(value) else value)


def spec_of(value: str, inputs: dict[str, Any], count: int) -> dict[str, Any]:
    arrays = {name: plain(array) for name, array in inputs.items()} or {"_": np.zeros(())}
    outputs = [f"y{j}" for j in range(count)]
    definition = {
        "inputs": [{"name": k, "shape": a.shape, "dtype": a.dtype.name} for k, a in arrays.items()],
        "steps": [f"{', '.join(outputs)} = {value}"],
        "outputs": outputs,
    }
    spec = {"op": "custom:step", "dtype": "float64", "definition": definition}
    return spec | holding(list(arrays.values()))


def holding(arrays: list[Any]) -> dict[str, Any]:
    return {
        "shapes": [array.shape for array in arrays],
        "inputs": [{"values": array.ravel().tolist() or [0]} for array in arrays],
    }


def compare(daemon: Daemon, spec: dict[str, Any], results: Any, story: str) -> None:
    """Floats are compared in float64, and any other result must have the oracle's dtype."""
    status, job = daemon.request("POST", "/v1/jobs", spec)
    assert status == 202, f"{story}: {job}"
    for j, result in enumerate(map(plain, results)):
        found = np.load(io.BytesIO(daemon.get(f"/v1/jobs/{job['id']}/expected/{j}.npy")))
        if result.dtype.kind == "f":
            right = result.astype("float64")
            np.testing.assert_allclose(found, right, 1e-12, 1e-13, err_msg=story, strict=True)
        else:
            np.testing.assert_array_equal(found, result, err_msg=story, strict=True)


def tracked(values: Any) -> dict[int, torch.Tensor]:
    return {k: each for k, each in enumerate(values) if getattr(each, "requires_grad", False)}


def check(daemon: Daemon, value: str, inputs: dict[str, Any], wanted: Any) -> None:
    """The backward pass is checked too, over the results that autograd has recorded."""
    results = list(wanted) if isinstance(wanted, tuple | list) else [wanted]
    story = f"{value} on { ({name: tuple(array.shape) for name, array in inputs.items()}) }"
    spec = spec_of(value, inputs, len(results))
    compare(daemon, spec, results, story)
    if not (outputs := tracked(results)):
        return
    seeds = [normal(j + 1, *y.shape).detach()[j] for j, y in outputs.items()]
    leaves = list(tracked(inputs.values()).values())
    gradients = torch.autograd.grad(
        list(outputs.values()), leaves, seeds, retain_graph=True, materialize_grads=True
    )
    spec["definition"]["outputs"] = [f"y{j}" for j in outputs]
    spec |= {"backward": True} | holding([*inputs.values(), *seeds])
    compare(daemon, spec, gradients, f"the gradients of {story}")
