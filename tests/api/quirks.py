"""The kernels of tests/mutants/signatures.c, and helpers for the tests of what a kernel takes."""

import ml_dtypes
import numpy as np
from harness import BUILD

SHORT_ROWS = {"bounds": {"batch": {"max": 3}, "n": {"max": 40}}, "params": {"axis": -1}}


def plugins(*quirks):
    """The daemon's flags for those kernels."""
    return [f"--plugin={quirk}={BUILD}/signatures.so,{quirk}" for quirk in quirks]


def numpy_type(name):
    return np.dtype(getattr(ml_dtypes, name, name))


def typed(*dtypes):
    return [{"dtype": dtype} for dtype in dtypes]


def kinds(job):
    return [cause["kind"] for cause in job["diagnosis"]]


def upload(daemon, kernel, **spec):
    """Judges one contiguous case. The kernel takes float64 arrays, and gives a list of outputs."""
    job = daemon.post("jobs", {"seed": 1, **spec, "backend": "external"})
    path, tensors = f"/v1/jobs/{job['id']}", job["tensors"]
    inputs = [
        np.frombuffer(daemon.get(f"{path}/inputs/{k}"), numpy_type(tensor["dtype"]))
        .reshape(tensor["shape"])
        .astype(np.float64)
        for k, tensor in enumerate(tensors["inputs"])
    ]
    for j, (tensor, values) in enumerate(zip(tensors["outputs"], kernel(*inputs), strict=True)):
        assert job["state"] == "awaiting_upload"
        output = np.asarray(values).astype(numpy_type(tensor["dtype"]))
        job = daemon.ok("PUT", f"{path}/outputs/{j}", output)
    return daemon.finish("jobs", job)


def probes_of(daemon, **spec):
    job = daemon.post("jobs", {"seed": 1, **spec, "backend": "external"})
    return daemon.get(f"/v1/jobs/{job['id']}/probes")["items"]
