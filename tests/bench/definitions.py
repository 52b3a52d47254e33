"""Defined ops and matmul: large cases beside PyTorch's float64 reference, a plan, and peak memory.

A case's time is the daemon's whole job on an uploaded output: drawing the inputs, the reference,
its limits and the comparison. PyTorch's is its float64 reference alone, on inputs that it already
has. Both use every core, and each is the best of three.

To hold both to AVX2, configure kevald --without-avx512, and set ATEN_CPU_CAPABILITY=avx2 and
MKL_ENABLE_INSTRUCTIONS=AVX2.
"""

import argparse
import re
import time
from pathlib import Path

import torch
import torch.nn.functional as F
from judging import serving, timed


def definition(steps, **shapes):
    inputs = [{"name": name, "shape": shape} for name, shape in shapes.items()]
    return {"inputs": inputs, "steps": steps, "outputs": ["y"]}


def attention(q, k, v):
    hidden = torch.ones(q.shape[-2], k.shape[-2], dtype=torch.bool).triu(1)
    return (q @ k.mT / 8).masked_fill(hidden, -torch.inf).softmax(-1) @ v


def norm_gate(x, w, g):
    return x * torch.rsqrt((x * x).mean(-1, keepdim=True) + 1e-5) * w * F.silu(g)


ATTENTION = definition(
    [
        "s = float32(q) @ float32(k).mT / 8",
        "y = softmax(where(arange(m) <= arange(n)[:, None], s, -inf)) @ v",
    ],
    q="b h n 64",
    k="b h m 64",
    v="b h m 64",
)
CASES = {
    "causal attention": (ATTENTION, attention, [[1, 8, 1024, 64]] * 3),
    "norm and gate": (
        definition(
            ["y = x * rsqrt(mean(x * x, -1, true) + 1e-5) * w * silu(g)"], x="t d", w="d", g="t d"
        ),
        norm_gate,
        [[1024, 4096], [4096], [1024, 4096]],
    ),
    "linear and gelu": (
        definition(["y = gelu(linear(x, w, b))"], x="t d", w="o d", b="o"),
        lambda x, w, b: F.gelu(F.linear(x, w, b)),
        [[1024, 2048], [2048, 2048], [2048]],
    ),
    "conv2d and relu": (
        definition(["y = relu(conv2d(x, w, padding=1))"], x="b c h w2", w="o c 3 3"),
        lambda x, w: F.conv2d(x, w, padding=1).relu(),
        [[8, 64, 56, 56], [64, 64, 3, 3]],
    ),
}
PARTS = [*CASES, "matmul", "plan", "memory"]


def inputs_of(daemon, path, tensors, dtype):
    fetched = (bytearray(daemon.get(f"{path}/inputs/{k}")) for k in range(len(tensors["inputs"])))
    return [
        torch.frombuffer(data, dtype=dtype).reshape(tensor["shape"])
        for data, tensor in zip(fetched, tensors["inputs"], strict=True)
    ]


def as_bytes(tensor):
    return tensor.contiguous().view(torch.uint8).numpy().tobytes()


def judge_case(daemon, spec, reference):
    """The job's seconds, and the reference's."""
    job = daemon.post("jobs", {"backend": "external", "seed": 1, "inputs": "typical"} | spec)
    path, kind = f"/v1/jobs/{job['id']}", getattr(torch, spec["dtype"])
    inputs = [x.double() for x in inputs_of(daemon, path, job["tensors"], kind)]
    output, theirs = timed(lambda: reference(*inputs))
    result = daemon.finish("jobs", daemon.ok("PUT", f"{path}/output", as_bytes(output.to(kind))))
    assert result["verdict"] == "pass", result["summary"]
    return result["timing"]["total_ns"] / 1e9, theirs


def compare(daemon, name, spec, reference, rounds):
    runs = [judge_case(daemon, spec, reference) for _ in range(rounds)]
    ours, theirs = map(min, zip(*runs, strict=True))
    print(f"| {name} | {ours * 1e3:.0f} | {theirs * 1e3:.0f} | {ours / theirs:.1f} |", flush=True)


def compare_cases(daemon, wanted, options):
    print("| Case | kevald, ms | PyTorch, ms | Times as long |\n|---|--:|--:|--:|")
    for name, (steps, reference, shapes) in CASES.items():
        for dtype in options.dtypes if name in wanted else []:
            spec = {"op": "custom:bench", "definition": steps, "dtype": dtype, "shapes": shapes}
            compare(daemon, f"{name}, {dtype}", spec, reference, options.rounds)
    for inputs in ("typical", "mixed") if "matmul" in wanted else ():
        shapes = [[options.side, options.side]] * 2
        spec = {"op": "matmul", "dtype": "float16", "shapes": shapes, "inputs": inputs}
        name = f"matmul of {options.side}, float16, {inputs} inputs"
        compare(daemon, name, spec, torch.matmul, options.rounds)


def time_plan(daemon):
    began = time.monotonic()
    spec = {
        "op": "custom:bench",
        "definition": ATTENTION,
        "dtype": "bfloat16",
        "layouts": "contiguous",
    }
    job = daemon.post("jobs", spec)
    for number, probe in enumerate(daemon.get(f"/v1/jobs/{job['id']}/probes")["items"]):
        path = f"/v1/jobs/{job['id']}/probes/{number}"
        inputs = inputs_of(daemon, path, probe["tensors"], torch.bfloat16)
        output = attention(*(x.float() for x in inputs)).bfloat16()
        job = daemon.ok("PUT", f"{path}/output", as_bytes(output))
    result = daemon.finish("jobs", job)
    assert result["verdict"] == "pass", result["summary"]
    print(
        f"\nThe plan for causal attention, {result['probes']['total']} probes: "
        f"{time.monotonic() - began:.1f} s, "
        f"of which {result['timing']['total_ns'] / 1e9:.1f} s judging"
    )


def peak_bytes(daemon):
    status = Path(f"/proc/{daemon.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) << 10


def measure_memory():
    """A daemon with too little memory says what the case would reserve."""
    shapes = [[10, 8, 1024, 64]] * 3
    spec = {"op": "custom:bench", "definition": ATTENTION, "dtype": "bfloat16", "shapes": shapes}
    with serving("--memory-limit", "64M") as small:
        print(small.request("POST", "/v1/jobs", spec)[1]["detail"])
    with serving() as daemon:
        idle = peak_bytes(daemon)
        judge_case(daemon, spec, attention)
        print(f"Its peak was {(peak_bytes(daemon) - idle) >> 20} MiB above the idle daemon's")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS, nargs="+")
    parser.add_argument("--dtypes", nargs="+", default=["float32", "bfloat16"])
    parser.add_argument("--side", type=int, default=4096, help="of the matmul's matrices")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    wanted = options.only or PARTS
    with serving() as daemon:
        compare_cases(daemon, wanted, options)
        if "plan" in wanted:
            time_plan(daemon)
    if "memory" in wanted:
        measure_memory()


if __name__ == "__main__":
    main()
