"""The shipped plugins, called straight through the ABI with lists of tensors that no op has."""

import ctypes as c
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
from harness import BUILD

pytestmark = pytest.mark.release_only  # a sanitized plugin can't be loaded into Python

OK, UNSUPPORTED = 0, 1
DLPACK_CODES = {"i": 0, "u": 1, "f": 2, "b": 6}


class Tensor(c.Structure):
    _fields_ = [
        ("data", c.c_void_p),
        ("device", c.c_int32 * 2),
        ("ndim", c.c_int32),
        ("code", c.c_uint8),
        ("bits", c.c_uint8),
        ("lanes", c.c_uint16),
        ("shape", c.POINTER(c.c_int64)),
        ("strides", c.POINTER(c.c_int64)),
        ("byte_offset", c.c_uint64),
    ]


class Param(c.Structure):
    _fields_ = [("name", c.c_char_p), ("value", c.c_double), ("integer", c.c_int64)]


class Span(c.Structure):
    _fields_ = [("base", c.c_void_p), ("bytes", c.c_uint64)]


class Call(c.Structure):
    _fields_ = [
        ("size", c.c_uint32),
        ("counts", c.c_int32 * 3),
        ("op", c.c_char_p),
        ("argument", c.c_char_p),
        ("tensors", c.POINTER(Tensor) * 2),
        ("params", c.POINTER(Param)),
        ("spans", c.POINTER(Span) * 2),
        ("seed", c.c_uint64),
        ("device_ns", c.c_uint64),
        ("unguarded", c.c_int32),
        ("message", c.c_char * 256),
    ]


def describe(storage: np.ndarray) -> Tensor:
    """The tensor is the storage's odd elements."""
    size, kind = storage.itemsize, DLPACK_CODES[storage.dtype.kind]
    shape, strides = (c.c_int64 * 1)(storage.size // 2), (c.c_int64 * 1)(2)
    return Tensor(storage.ctypes.data + size, (1, 0), 1, kind, 8 * size, 1, shape, strides)


def call_here(plugin, argument, op, inputs, outputs, param_count):
    sides = (inputs, outputs)
    tensors = [(Tensor * len(side))(*map(describe, side)) for side in sides]
    spans = [(Span * len(side))(*[(s.ctypes.data, s.nbytes) for s in side]) for side in sides]
    params = (Param * param_count)(*[(b"p", i, i) for i in range(param_count)])
    counts = (len(inputs), len(outputs), param_count)
    names = (op.encode(), argument.encode())
    call = Call(c.sizeof(Call), counts, *names, tuple(tensors), params, tuple(spans))
    code = c.CDLL(str(BUILD / plugin)).keval_run_v1(c.byref(call))
    return code, call.message.decode(), [storage[1::2].tolist() for storage in outputs]


MANY = f"""
__kernel void many_int32_to_int32(
    {"".join(f"__global int *x{k}, " for k in range(32))}
    {"".join(f"__global int *y{k}, " for k in range(16))} __constant keval_args *a) {{
    __global int *y[] = {{{", ".join(f"y{k}" for k in range(16))}}};
    long i = get_global_id(0);
    for (int k = 0; k < a->output_count; k++)
        if (i < keval_elements(keval_tensor(a, a->input_count + k)))
            y[k][keval_nth_output(a, k, i)] = x31[a->inputs[31].offset] + a->integer_params[k];
}}
"""
FEW = """
__kernel void cumsum_uint64(__global ulong *x, __global ulong *y, __constant keval_args *a) {
    if (get_global_id(0) == 0)
        for (long i = 0, sum = 0; i < a->count; i++)
            y[keval_output(a, i)] = sum += x[keval_input(a, 0, i)];
}
__kernel void neg_float32(__global float *x, __global float *y, __constant keval_args *a) {
    long i = get_global_id(0);
    if (i < a->count)
        y[keval_output(a, i)] = x == y ? -x[keval_input(a, 0, i)] : 0;
}
__kernel void add_int8_float32_to_float32(__global char *x, __global float *w, __global float *y,
                                          __constant keval_args *a) {
    long i = get_global_id(0);
    if (i < a->count)
        y[keval_output(a, i)] = x[keval_input(a, 0, i)] + w[keval_input(a, 1, i)];
}
"""


@pytest.fixture(scope="module")
def call(tmp_path_factory):
    """Calls a plugin in a child, which keeps the drivers out of pytest's process."""
    path = tmp_path_factory.mktemp("kernels") / "lists.cl"
    path.write_text(MANY + FEW)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as child:

        def call(plugin, op, inputs, outputs, param_count=0):
            if not (BUILD / plugin).exists():
                pytest.skip(f"built without {plugin}")
            arguments = (plugin, str(path), op, inputs, outputs, param_count)
            return child.submit(call_here, *arguments).result()

        yield call


def storage(dtype, values=(1, 2, 3)):
    return np.repeat(np.array(values, dtype), 2)


def test_opencl_carries_the_longest_lists(call):
    inputs = [storage("i4", [100 * k]) for k in range(32)]
    outputs = [storage("i4", [0] * (1 + 9 * k)) for k in range(16)]
    expected = [[3100 + k] * (1 + 9 * k) for k in range(16)]
    assert call("opencl.so", "many", inputs, outputs, 16) == (OK, "", expected)
    for counts in [(33, 1, 0), (1, 17, 0), (1, 1, 17)]:
        lists = [[storage("i4")] * count for count in counts[:2]]
        code, message, _ = call("opencl.so", "many", *lists, counts[2])
        assert code == UNSUPPORTED
        assert "at most 32 inputs, 16 outputs and 16 parameters" in message


def test_opencl_gives_an_output_in_place_its_inputs_buffer(call):
    x = storage("f4")
    assert call("opencl.so", "neg", [x], [x]) == (OK, "", [[-1, -2, -3]])
    assert call("opencl.so", "neg", [x], [x.copy()]) == (OK, "", [[0, 0, 0]])


def test_opencl_gives_a_wide_unsigned_dtype_only_to_a_file_that_mentions_it(call):
    assert call("opencl.so", "cumsum", [storage("u8")], [storage("u8")]) == (OK, "", [[1, 3, 6]])
    code, message, _ = call("opencl.so", "neg", [storage("u2")], [storage("u2")])
    assert code == UNSUPPORTED
    assert "doesn't mention uint16" in message


def test_opencl_finds_a_mixed_kernel_by_all_its_dtypes(call):
    inputs = [storage("i1"), storage("f4", [0.5, 0.5, 0.5])]
    assert call("opencl.so", "add", inputs, [storage("f4")]) == (OK, "", [[1.5, 2.5, 3.5]])


@pytest.mark.parametrize(
    ("op", "inputs", "outputs", "name"),
    [
        ("neg", "f4", "f8", "neg_float32_to_float64"),
        ("neg", "f4", "f4 i8", "neg_float32_to_float32_int64"),
        ("matmul", "f2 f2", "f4", "matmul_float16_to_float32"),
        ("sum", "i4", "i4", "sum_int32_to_int32"),
        ("sum", "i4", "i8", "sum_int32"),
        ("sum", "f4", "f4", "sum_float32"),
        ("argmax", "f4", "i8", "argmax_float32"),
        ("lt", "f4 f4", "?", "lt_float32"),
        ("true_divide", "i4 i4", "f4", "true_divide_int32"),
        ("where", "? f4 f4", "f4", "where_float32"),
        ("cast", "f4", "i1", "cast_to_int8_float32"),
    ],
)
def test_opencl_keeps_short_names_for_plain_calls(call, op, inputs, outputs, name):
    lists = [[storage(dtype) for dtype in side.split()] for side in (inputs, outputs)]
    code, message, _ = call("opencl.so", op, *lists)
    assert (code, message.split()[-1]) == (UNSUPPORTED, name)


@pytest.mark.parametrize("plugin", ["example.so", "cuda.so"])
@pytest.mark.parametrize("dtypes", ["f2 f4 f4", "f4 f2 f4", "f4 f4 f8", "f4 f4 f4 f4"])
def test_the_examples_decline_mixed_dtypes_and_more_outputs(call, plugin, dtypes):
    tensors = [storage(dtype) for dtype in dtypes.split()]
    assert call(plugin, "remainder", tensors[:2], tensors[2:])[0] == UNSUPPORTED
