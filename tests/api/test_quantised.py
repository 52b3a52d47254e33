"""The quantised formats, held to other libraries and tried on faulty kernels."""

import hashlib
import itertools
import subprocess

import gfloat
import ml_dtypes
import numpy as np
import pytest
from command_line import Keval
from gfloat import formats as gfloat_formats
from harness import ROOT
from quantisers import (
    E4M3,
    F32,
    FAULTY_DECODERS,
    FAULTY_QUANTISERS,
    FORMATS,
    RULES,
    fp8_unit_matmul,
)

pytestmark = pytest.mark.numerics

MX = [name for name in FORMATS if name.startswith("mx")]


def numpy_dtype(name):
    return np.dtype(getattr(ml_dtypes, name, name))


def shapes_for(daemon, op, name, **extents):
    """By default, two blocks each way."""
    form = FORMATS[name]
    extents = {"m": 5, "n": max(2 * form.rows, 24), "k": max(2 * form.block, 96)} | extents

    def extent(word):
        scaled, _, per = word.partition("/")
        axis, _, times = scaled.partition("*")
        return int(extents.get(axis, axis)) * int(times or 1) // int(per or 1)

    inputs = daemon.get(f"/v1/ops/{op}:{name}")["signature"]["inputs"]
    return [[extent(word) for word in each["shape"].split()] for each in inputs]


class Tensors:
    """Those of a job or a probe, as arrays."""

    def __init__(self, daemon, path, tensors):
        self.daemon, self.path = daemon, path
        self.outputs = tensors.get("outputs") or [tensors["output"]]
        self.inputs = [self.read(f"inputs/{k}", each) for k, each in enumerate(tensors["inputs"])]

    def read(self, name, tensor):
        data = self.daemon.get(f"{self.path}/{name}")
        return np.frombuffer(data, numpy_dtype(tensor["dtype"])).reshape(tensor["shape"])

    def expected(self):
        return [self.read(f"expected/{j}", each) for j, each in enumerate(self.outputs)]

    def upload(self, results):
        results = results if isinstance(results, tuple | list) else [results]
        for j, (result, tensor) in enumerate(zip(results, self.outputs, strict=True)):
            data = np.ascontiguousarray(result).astype(numpy_dtype(tensor["dtype"]))
            job = self.daemon.ok("PUT", f"{self.path}/outputs/{j}", data)
        return job


class Case(Tensors):
    def __init__(self, daemon, **spec):
        job = daemon.ok("POST", "/v1/jobs", {"backend": "external", "seed": 1} | spec)
        super().__init__(daemon, f"/v1/jobs/{job['id']}", job["tensors"])

    def judge(self, results):
        return self.daemon.finish("jobs", self.upload(results))

    def verdict(self, kernel):
        return self.judge(kernel(*self.inputs))["verdict"]


def case_of(daemon, op, name, extents=None, params=None, **spec):
    shapes = shapes_for(daemon, op, name, **(extents or {}))
    return Case(daemon, op=op, params={"format": name} | (params or {}), shapes=shapes, **spec)


def test_the_catalogue_lists_the_formats(shared_daemon):
    assert shared_daemon.get("/v1/ops/quantize")["formats"] == list(FORMATS)
    assert shared_daemon.get("/v1/ops/Dequantize:MXFP6")["name"] == "dequantize:mxfp6_e2m3"


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"op": "dequantize", "params": {"format": "q4_o"}}, 'did you mean "q4_0"'),
        ({"op": "dequantize:mxfp5"}, 'no format "mxfp5"'),
        ({"op": "dequantize", "params": {"format": [4]}}, "format must be"),
        ({"op": "dequantize:q4_0", "params": {"format": "q8_0"}}, "but the op is"),
        ({"op": "quantize:mxfp4", "params": {"scale_rule": "round"}}, "floor, ceil, even or rceil"),
        ({"op": "quantize:mxfp4", "params": {"scale_rule": 4}}, "floor, ceil, even or rceil"),
        ({"op": "quantize:q4_0", "shapes": [[2, 48]]}, "multiple of 32"),
        ({"op": "exp", "params": {"format": "q4_0"}}, "has no params"),
    ],
)
def test_a_mistake_is_named(shared_daemon, spec, words):
    status, problem = shared_daemon.request("POST", "/v1/jobs", spec)
    assert status == 422
    assert words in problem["detail"]


@pytest.mark.sampled(1)
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("name", FORMATS)
def test_decoding_is_exact(shared_daemon, name, dtype):
    case = case_of(shared_daemon, "dequantize", name, dtype=dtype, inputs="typical")
    (expected,) = case.expected()
    theirs = FORMATS[name].decode(*case.inputs).astype(expected.dtype)
    assert np.isfinite(theirs.astype(F32)).all()
    if name == "nvfp4":  # its two scales may be applied in either order
        assert case.judge(theirs)["verdict"] == "pass"
        return
    assert expected.tobytes() == theirs.tobytes()
    theirs = np.ascontiguousarray(theirs)
    theirs.view(f"u{theirs.itemsize}")[1, 1] ^= 1
    assert case.judge(theirs)["verdict"] == "fail"


@pytest.mark.parametrize(
    ("name", "count"), [("fp8", 254), ("mxfp8_e5m2", 248), ("mxfp6_e3m2", 64), ("mxfp4", 256)]
)
def test_generated_inputs_hold_every_finite_code(shared_daemon, name, count):
    w = case_of(shared_daemon, "dequantize", name, {"k": 1024}).inputs[0]
    assert len(np.unique(w.view(np.uint8))) == count


def test_generator_1_keeps_each_formats_bytes(shared_daemon):
    """A failure means that stored jobs would replay with other inputs."""
    digest = hashlib.sha256()
    for name in ("int8", "fp8_group", "mxfp4", "nvfp4", "q4_0", "q8_0", "q4_k", "gptq", "awq"):
        for array in case_of(shared_daemon, "quantized_matmul", name, generator=1).inputs:
            digest.update(array.tobytes())
    assert digest.hexdigest()[:16] == "c079b0c0c71d2ffe"


@pytest.mark.sampled(1)
@pytest.mark.parametrize("name", FORMATS)
def test_the_expected_bytes_are_the_librarys(shared_daemon, name):
    case = case_of(shared_daemon, "quantize", name, {"k": 256}, inputs="typical")
    for ours, theirs in zip(case.expected(), FORMATS[name].encode(*case.inputs), strict=True):
        assert ours.tobytes() == theirs.tobytes()


@pytest.mark.sampled(1)
@pytest.mark.parametrize("name", FORMATS)
def test_a_sound_quantiser_passes_among_ties_and_zeros(shared_daemon, name):
    case = case_of(shared_daemon, "quantize", name, dtype="bfloat16", inputs="special")
    job = case.judge(FORMATS[name].encode(*case.inputs))
    assert job["verdict"] == "pass", job["summary"]


@pytest.mark.parametrize(
    ("name", "theirs"),
    list(
        zip(MX, ["mxfp8_e4m3", "mxfp8_e5m2", "mxfp6_e2m3", "mxfp6_e3m2", "mxfp4_e2m1"], strict=True)
    ),
)
def test_the_floor_rule_is_gfloats(shared_daemon, name, theirs):
    case = case_of(shared_daemon, "quantize", name, {"n": 8, "k": 32}, inputs="wide")
    info = getattr(gfloat_formats, f"format_info_{theirs}")
    rows = case.inputs[0].astype(float)
    values = [gfloat.quantize_block(info, row, gfloat.compute_scale_amax) for row in rows]
    assert np.array_equal(FORMATS[name].decode(*case.expected()), values)


@pytest.mark.parametrize(("asked", "used"), list(itertools.product(RULES, RULES)))
def test_only_the_stated_scale_rule_passes(shared_daemon, asked, used):
    case = case_of(shared_daemon, "quantize", "mxfp4", params={"scale_rule": asked})
    verdict = case.verdict(lambda x: FORMATS["mxfp4"].encode(x, RULES.index(used)))
    assert verdict == ("pass" if asked == used else "fail")


@pytest.mark.parametrize(
    ("scale", "byte", "verdict"),
    [
        (127, 0x22, "pass"),  # both ties go to the even code, 1.0
        (127, 0x13, "pass"),  # or both the other way
        (127, 0x12, "pass"),
        (127, 0x21, "fail"),  # a byte between those that pass
        (127, 0x14, "fail"),
        (127, 0x32, "fail"),
        (126, 0x22, "fail"),  # a power of two is no tie for the floor rule
    ],
)
def test_either_side_of_a_tie_passes_and_nothing_else(shared_daemon, scale, byte, verdict):
    inputs = [{"values": [1.25, 0.75] + [4] * 30}]
    case = Case(shared_daemon, op="quantize:mxfp4", shapes=[[1, 32]], inputs=inputs)
    assert case.judge([[byte] + [0x66] * 15, [scale]])["verdict"] == verdict


@pytest.mark.parametrize(
    ("scale", "code", "verdict"), [(1.0, 7, "pass"), (1.125, 7, "pass"), (1.25, 7, "fail")]
)
@pytest.mark.parametrize("follows", [True, False])
def test_the_codes_follow_the_scale_that_the_kernel_chose(
    shared_daemon, scale, code, verdict, follows
):
    """6.375 / 6 lies midway between two scales, and 5.25 is nearer 6 under one and 4 under both."""
    inputs = [{"values": [6.375] * 2 + [5.25] * 14}, {"values": [1]}]
    case = Case(shared_daemon, op="quantize:nvfp4", shapes=[[1, 16], [1]], inputs=inputs)
    rest = 0x77 if (scale == 1) == follows else 0x66
    job = case.judge([[code * 17] + [rest] * 7, [scale]])
    assert job["verdict"] == (verdict if follows else "fail")


@pytest.mark.parametrize(
    ("span", "verdict"), [(1, "pass"), (0.9, "pass"), (1.5, "pass"), (0.5, "fail"), (3, "fail")]
)
def test_q4_k_takes_any_scales_that_keep_its_error_small(shared_daemon, span, verdict):
    case = case_of(shared_daemon, "quantize", "q4_k", inputs="typical")
    assert case.verdict(lambda x: FORMATS["q4_k"].encode(x, span=span)) == verdict


@pytest.mark.parametrize("byte", [0, 0xFF])
def test_q4_k_fails_scales_that_are_zero_or_nan(shared_daemon, byte):
    case = case_of(shared_daemon, "quantize", "q4_k", inputs="typical")
    assert case.judge(np.full(case.outputs[0]["shape"], byte))["verdict"] == "fail"


@pytest.mark.sampled(1)
@pytest.mark.parametrize("name", FORMATS)
def test_a_sound_matmul_passes(shared_daemon, name):
    dtype = ["float32", "bfloat16"][len(name) % 2]
    case = case_of(shared_daemon, "quantized_matmul", name, dtype=dtype)
    job = case.judge(FORMATS[name].matmul(*case.inputs))
    assert job["verdict"] == "pass", job["summary"]


@pytest.mark.parametrize("quantize_x", [True, False])
def test_a_gguf_matmul_says_whether_it_quantises_x(shared_daemon, quantize_x):
    case = case_of(shared_daemon, "quantized_matmul", "q4_0", params={"quantize_x": quantize_x})
    verdict = case.verdict(lambda x, w: x @ FORMATS["q4_0"].decode(w).T)
    assert verdict == ("fail" if quantize_x else "pass")


@pytest.mark.parametrize(("error", "verdict"), [(2.0**-24, "pass"), (2.0**-16, "fail")])
@pytest.mark.parametrize(
    ("name", "k", "weights"),
    [
        ("q4_k", 256, [[0, 0x3C] * 2 + [1] * 8 + [0x11] * 132]),
        ("awq_32", 32, [[0x11111111], [1], [0x11111111]]),
    ],
)
def test_a_matmul_may_add_up_the_offsets_apart(shared_daemon, name, k, weights, error, verdict):
    """Each weight is 1 - 1, so each output is the difference of two sums of about k."""
    inputs = [{"values": values} for values in [[1], *weights]]
    case = case_of(shared_daemon, "quantized_matmul", name, {"m": 1, "n": 8, "k": k}, inputs=inputs)
    assert not case.expected()[0].any()
    assert case.judge(np.resize([k * error, -k * error], 8))["verdict"] == verdict


def on_fp8_units(kept_bits):
    return lambda x, x_scales, w, scales: (
        fp8_unit_matmul(x, w, kept_bits) * x_scales[:, None] * scales
    )


@pytest.mark.parametrize(
    ("compute", "kept_bits", "verdict"),
    [("fast", 13, "pass"), (None, 13, "fail"), ("fast", 8, "fail")],
)
def test_fp8_units_pass_where_the_job_admits_them(shared_daemon, compute, kept_bits, verdict):
    tolerance = {"compute": compute} if compute else {}
    case = case_of(shared_daemon, "quantized_matmul", "fp8", {"k": 1024}, tolerance=tolerance)
    assert case.verdict(on_fp8_units(kept_bits)) == verdict


def faulty_kernel(op, fault):
    """The format, and the kernel."""
    if op != "quantized_matmul":
        return (FAULTY_QUANTISERS if op == "quantize" else FAULTY_DECODERS)[fault]
    name, decode = FAULTY_DECODERS[fault]
    form = FORMATS[name]

    def matmul(*tensors):
        count = len(tensors) // 2 if form.x_format else 1
        w = decode(*tensors[count:])
        return form.factor(*tensors[:count]) @ (w if form.is_transposed else w.T)

    return name, matmul


FAULTS = [("quantize", fault) for fault in FAULTY_QUANTISERS]
FAULTS += itertools.product(["dequantize", "quantized_matmul"], FAULTY_DECODERS)


@pytest.mark.sampled(1)
@pytest.mark.parametrize(("op", "fault"), FAULTS)
def test_a_faulty_kernel_fails(shared_daemon, op, fault):
    name, kernel = faulty_kernel(op, fault)
    case = case_of(shared_daemon, op, name, dtype="bfloat16", inputs="typical")
    assert case.verdict(kernel) == "fail"


def defined(daemon, inputs, steps, outputs, **spec):
    outputs = [{"name": name} for name in outputs]
    definition = {"inputs": inputs, "steps": steps, "outputs": outputs}
    return Case(daemon, op="custom:fused", definition=definition, dtype="bfloat16", **spec)


def test_a_definition_decodes_blocks_that_are_made_for_it(shared_daemon):
    inputs = [{"name": "x", "shape": "m k"}, {"name": "w", "shape": "n k*18/32", "dtype": "uint8"}]
    steps = ["y = relu(x @ dequantize(w, format='q4_0').T)"]
    case = defined(shared_daemon, inputs, steps, "y", shapes=[[7, 256], [40, 144]])
    x, w = case.inputs
    w = FORMATS["q4_0"].decode(w)
    assert np.abs(w).max() < 1
    assert case.judge(np.maximum(x.astype(F32) @ w.T, 0))["verdict"] == "pass"


@pytest.mark.parametrize(("truncates", "verdict"), [(False, "pass"), (True, "fail")])
@pytest.mark.parametrize("name", ["fp8", "mxfp4"])
def test_a_definition_quantises_what_it_computed(shared_daemon, name, truncates, verdict):
    steps = [f"w, scales = quantize(rms_norm(x), format='{name}')"]
    inputs = [{"name": "x", "shape": "n k"}]
    case = defined(shared_daemon, inputs, steps, ["w", "scales"], shapes=[[30, 128]])
    x = case.inputs[0].astype(F32)
    x = (x / np.sqrt((x * x).mean(-1, keepdims=True) + F32(1e-6))).astype(ml_dtypes.bfloat16)
    assert case.judge(FORMATS[name].encode(x, truncates=truncates))["verdict"] == verdict


@pytest.mark.parametrize(("rule", "verdict"), [("rceil", "pass"), ("floor", "fail")])
def test_a_definition_quantises_and_decodes_again(shared_daemon, rule, verdict):
    steps = [
        "w, s = quantize(x, format='mxfp4', scale_rule='rceil')",
        "y = dequantize(w, s, format='mxfp4')",
    ]
    case = defined(shared_daemon, [{"name": "x", "shape": "n k"}], steps, "y", shapes=[[30, 128]])
    form = FORMATS["mxfp4"]
    assert case.verdict(lambda x: form.decode(*form.encode(x, RULES.index(rule)))) == verdict


Q4_0_PLUGIN = """
#include <keval/plugin.h>
#include <string.h>
int keval_run_v1(keval_call *call) {
    if (strcmp(call->op, "dequantize:q4_0"))
        return KEVAL_UNSUPPORTED;
    const uint8_t *block = call->inputs->data;
    float *y = call->outputs->data, *end = y + call->outputs->shape[0] * call->outputs->shape[1];
    for (int swaps = !strcmp(call->argument, "swaps"); y < end; y += 32, block += 18)
        for (int i = 0; i < 32; i++)
            y[i] = *(_Float16 *)block * ((block[2 + i % 16] >> 4 * (i / 16 ^ swaps) & 15) - 8.0f);
    return KEVAL_OK;
}
"""
Q8_0_PROGRAM = """
data = open(folder + "/input0.bin", "rb").read()
blocks = struct.iter_unpack("<e32b", data)
write(0, [scale * (code - ZERO_POINT) for scale, *codes in blocks for code in codes])
"""
SMALL_PLAN = ["--dtype", "f32", "--layouts", "contiguous", "--bounds", "n=2", "--bounds", "k=64"]


@pytest.mark.release_only
def test_a_plugin_is_told_the_format_in_the_ops_name(shared_daemon, tmp_path):
    keval = Keval(tmp_path, shared_daemon.url)
    command = ["cc", "-shared", "-fPIC", f"-I{ROOT}/kernels/abi", "-xc", "-", "-o", "q.so"]
    subprocess.run(command, input=Q4_0_PLUGIN, text=True, cwd=tmp_path, check=True)
    keval("check", "dequantize", "--param", "format=q4_0", *SMALL_PLAN, "--plugin", "./q.so")
    keval("check", "dequantize:q4_0", *SMALL_PLAN, "--plugin", "./q.so,swaps", status=1)
    assert "q8_0 q4_k gptq" in keval("ops", "dequantize").stdout


@pytest.mark.release_only
@pytest.mark.parametrize("zero_point", [0, 1])
def test_a_program_gets_the_packed_bytes(shared_daemon, tmp_path, zero_point):
    keval = Keval(tmp_path, shared_daemon.url)
    program = keval.board(Q8_0_PROGRAM.replace("ZERO_POINT", str(zero_point)))
    case = ["dequantize:q8_0", "--dtype", "f32", "--shape", "3,68"]
    keval("check", *case, "--exec", program, status=zero_point)


def as_torch(array):
    import torch

    dtype = getattr(torch, array.dtype.name)
    return torch.from_numpy(array.view(np.uint8).copy()).view(dtype)


def bytes_of(tensor):
    import torch

    return tensor.contiguous().view(torch.uint8).numpy().tobytes()


@pytest.mark.full
@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("name", MX)
def test_the_mx_formats_are_torchaos(shared_daemon, name, rule):
    import torch
    from torchao.prototype.mx_formats import mx_tensor

    elements = [torch.float8_e4m3fn, torch.float8_e5m2, "fp6_e2m3", "fp6_e3m2"]
    element = [*elements, torch.float4_e2m1fn_x2][MX.index(name)]
    case = case_of(
        shared_daemon, "quantize", name, {"k": 2048}, {"scale_rule": rule}, inputs="wide"
    )
    mode = mx_tensor.ScaleCalculationMode[rule.upper()]
    scales, w = mx_tensor.to_mx(as_torch(case.inputs[0]), element, 32, mode)
    assert [each.tobytes() for each in case.expected()] == [bytes_of(w), bytes_of(scales)]
    case = case_of(shared_daemon, "dequantize", name)
    y = mx_tensor.to_dtype(*map(as_torch, case.inputs), element, 32, torch.float32)
    assert case.expected()[0].tobytes() == bytes_of(y)


@pytest.mark.full
def test_nvfp4_is_torchaos(shared_daemon):
    from torchao.prototype.mx_formats.nvfp4_tensor import nvfp4_quantize

    params = {"min_scale": float(ml_dtypes.finfo(E4M3).tiny)}
    case = case_of(shared_daemon, "quantize", "nvfp4", {"k": 1024}, params, inputs="wide")
    x, tensor_scale = map(as_torch, case.inputs)
    scales, w = nvfp4_quantize(x, 16, tensor_scale[0])
    assert [each.tobytes() for each in case.expected()] == [bytes_of(w), bytes_of(scales)]


@pytest.mark.full
@pytest.mark.parametrize("name", [name for name in FORMATS if name.startswith(("int8", "fp8"))])
def test_int8_and_fp8_are_torchaos(shared_daemon, name):
    import torch
    from torchao.quantization import quant_primitives as ao

    case, form = case_of(shared_daemon, "quantize", name, inputs="typical"), FORMATS[name]
    x = as_torch(case.inputs[0])
    tile = [form.rows_per_scale or len(x), form.columns_per_scale or x.shape[1]]
    if name.startswith("int8"):
        limits = (torch.int8, -127, 127)
        scales, zeros = ao.choose_qparams_affine(x, ao.MappingType.SYMMETRIC, tile, *limits)
        w = ao.quantize_affine(x, tile, scales, zeros, *limits)
        y = ao.dequantize_affine(w, tile, scales, zeros, *limits)
    else:
        scales = ao._choose_scale_float8(x, tile)
        w = ao._quantize_affine_float8(x, scales)
        y = ao._dequantize_affine_float8(w, scales)
    assert [each.tobytes() for each in case.expected()] == [bytes_of(w), bytes_of(scales.flatten())]
    inputs = [{"values": each.float().flatten().tolist()} for each in (w, scales)]
    assert case_of(shared_daemon, "dequantize", name, inputs=inputs).expected()[
        0
    ].tobytes() == bytes_of(y)


def as_gptq(w, scales, zeros, name):
    """The tensors in the first version of GPTQ's layout, which neural-compressor reads."""
    from neural_compressor.torch.algorithms.weight_only.utility import repack_awq_to_optimum_format

    if name.startswith("awq"):
        w, zeros, _ = repack_awq_to_optimum_format(w, zeros, scales, 4, FORMATS[name].block)
    return w, zeros


@pytest.mark.full
@pytest.mark.parametrize("name", [name for name in FORMATS if name.startswith(("gptq", "awq"))])
def test_the_int4_formats_are_neural_compressors(shared_daemon, name):
    import torch
    from neural_compressor.torch.algorithms.weight_only.modules import INCWeightOnlyLinear
    from neural_compressor.torch.algorithms.weight_only.utility import quant_weight_w_scale

    def read(w, scales, zeros):
        """Its layer, with those tensors. It adds one to each zero point, which v2 doesn't."""
        layer = INCWeightOnlyLinear(len(scales) * group, scales.shape[1], group_size=group, zp=True)
        layer.scales, (layer.qweight, layer.qzeros) = scales, as_gptq(w, scales, zeros, name)
        if "v2" in name:
            own = layer.unpack()
            layer.pack(own["int_weight"], own["scales"], (own["zp"] - 1) % 16, None)
        return layer

    group, extents = FORMATS[name].block, {"n": 128}  # it reads AWQ only if the group divides n
    case = case_of(shared_daemon, "dequantize", name, extents, dtype="float16", inputs="typical")
    assert case.expected()[0].tobytes() == bytes_of(read(*map(as_torch, case.inputs)).recover().T)

    case = case_of(shared_daemon, "quantize", name, extents, dtype="float16", inputs="typical")
    x, scales, zeros = map(as_torch, case.inputs)
    ours = read(as_torch(case.expected()[0]), scales, zeros).unpack()
    codes = quant_weight_w_scale(x.T.double(), ours["scales"].double(), None, ours["zp"], group)
    assert torch.equal(ours["int_weight"].double(), codes.clamp(0, 15).double())


def probes(daemon, op, name, **spec):
    """A plan's job, and its probes as cases."""
    spec = {"op": f"{op}:{name}", "backend": "external", "layouts": "contiguous", "seed": 1} | spec
    job = daemon.ok("POST", "/v1/jobs", spec)
    path = f"/v1/jobs/{job['id']}/probes"
    items = daemon.get(path)["items"]
    return job, (Tensors(daemon, f"{path}/{item['probe']}", item["tensors"]) for item in items)


def judge_plan(daemon, kernel, op, name, **spec):
    job, cases = probes(daemon, op, name, **spec)
    with np.errstate(all="ignore"):
        for case in cases:
            case.upload(kernel(*case.inputs))
    return daemon.finish("jobs", job | {"state": "running"})


SOUND = [("quantize", "encode", name) for name in FORMATS]
SOUND += [("dequantize", "decode", name) for name in FORMATS]
SOUND += [("quantized_matmul", "matmul", name) for name in FORMATS]


@pytest.mark.full
@pytest.mark.parametrize(
    ("op", "method", "name"),
    [each for each in SOUND if not each[2].endswith(("_64", "v2", "v2_32"))],
)
def test_a_sound_kernel_passes_its_plan(shared_daemon, op, method, name):
    dtype = ["float32", "bfloat16", "float16"][(len(name) + len(op)) % 3]
    job = judge_plan(shared_daemon, getattr(FORMATS[name], method), op, name, dtype=dtype)
    assert job["verdict"] == "pass", job["summary"]


@pytest.mark.full
def test_fp8_units_pass_their_plan(shared_daemon):
    options = {"tolerance": {"compute": "fast"}}
    job = judge_plan(shared_daemon, on_fp8_units(13), "quantized_matmul", "fp8", **options)
    assert job["verdict"] == "pass", job["summary"]


@pytest.mark.full
@pytest.mark.parametrize(("op", "fault"), FAULTS)
def test_a_faulty_kernel_fails_its_plan(shared_daemon, op, fault):
    name, kernel = faulty_kernel(op, fault)
    assert judge_plan(shared_daemon, kernel, op, name, dtype="bfloat16")["verdict"] == "fail"


@pytest.mark.full
@pytest.mark.parametrize(("rule", "verdict"), [("rceil", "pass"), ("floor", "fail")])
def test_a_definitions_plan_keeps_to_whole_blocks(shared_daemon, rule, verdict):
    definition = {
        "inputs": [{"name": "x", "shape": "n k"}],
        "steps": ["w, scales = quantize(rms_norm(x), format='mxfp4', scale_rule='rceil')"],
        "outputs": ["w", "scales"],
    }

    def kernel(x):
        normalised = x / np.sqrt((x * x).mean(-1, keepdims=True) + F32(1e-6))
        return FORMATS["mxfp4"].encode(normalised, RULES.index(rule))

    job = judge_plan(shared_daemon, kernel, "custom", "norm", definition=definition)
    assert job["verdict"] == verdict, job["summary"]
