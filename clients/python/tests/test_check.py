"""keval.check and keval.assert_close on NumPy."""

import pickle

import keval
import numpy as np
import pytest


def test_a_sound_kernel_passes_and_meets_true_strides():
    seen = []

    def divide(a, b):
        seen.append(a)
        return a / b

    result = keval.check(divide, op="div", dtype=np.float16, repeat=1)
    assert result["probes"]["pass"] == result["probes"]["total"] == len(seen)
    assert {array.dtype for array in seen} == {np.dtype("float16")}
    assert any(not array.flags.c_contiguous for array in seen)
    assert any(array.size and array.ctypes.data % 64 for array in seen)
    assert result["spec"]["backend"].endswith(".divide")
    assert result["env"]["device"].startswith("NumPy")


def test_a_failure_shows_its_smallest_case_and_how_to_replay_it():
    def unstable(a, b):
        return a - np.floor(a / b) * b

    with pytest.raises(AssertionError) as caught:
        keval.check(unstable, op="remainder", dtype="float32")
    message, result = str(caught.value), caught.value.result
    assert message.startswith(result["summary"])
    assert f"at {result['failures'][0]['worst'][0]['index']}: inputs" in message
    assert pickle.loads(pickle.dumps(caught.value)).result == result

    keywords = eval(f"dict({message.split('add to the call: ')[1]})")
    with pytest.raises(AssertionError) as again:
        keval.check(unstable, op="remainder", dtype="float32", **keywords)
    assert again.value.result["worst"] == result["failures"][0]["worst"]


def test_ignoring_strides_fails():
    def in_memory_order(x):
        return -x.ravel(order="K").reshape(x.shape)

    with pytest.raises(keval.KernelFailure):
        keval.check(in_memory_order, op="neg", dtype=np.int8)


def test_params_come_as_keywords_in_the_spelling_that_the_function_has():
    axes = set()

    def amax(x, *, dim):
        axes.add(dim)
        return x.max(dim)

    keval.check(amax, op="amax", dtype=np.int16)
    assert len(axes) > 1


def test_a_param_that_the_function_lacks_keeps_its_default():
    result = keval.check(lambda x: x.max(-1), op="amax", dtype=np.int16)
    assert (result["spec"]["params"], result["probes"]["skip"]) == ({"axis": -1}, 0)


def test_a_function_without_a_signature_is_told_only_what_it_takes():
    def hidden(*arguments, **keywords):
        return np.heaviside(*arguments, **keywords)

    one = {"op": "heaviside", "shapes": [[64]], "inputs": "special"}
    assert keval.check(hidden, params={"propagate_nan": True}, **one)["verdict"] == "pass"


def test_infinite_bounds_stay_within_an_integer_dtype():
    result = keval.check(lambda x, min, max: np.clip(x, min, max), "clamp", np.int64, shapes=[9])
    assert result["verdict"] == "pass"


def test_a_cast_is_told_its_dtype():
    result = keval.check(
        lambda x, dtype: x.astype(dtype), "cast", np.int32, shape=[9], output={"dtype": np.int8}
    )
    assert result["spec"]["output"] == {"dtype": "int8"}


def test_a_sampler_gets_a_shape():
    def sample(shape, seed, dtype, lambda_):
        return (np.random.default_rng(seed).exponential(size=shape) / lambda_).astype(dtype)

    one = {"op": "exponential", "shapes": [[20000]], "params": {"lambda": 4}, "seed": 1}
    assert keval.check(sample, **one)["checks"]["ks"] == "pass"
    with pytest.raises(keval.KernelFailure):
        keval.check(lambda shape, seed, dtype: sample(shape, seed, dtype, 1), **one)


def test_a_kernel_that_writes_to_out_has_its_bounds_checked():
    def into_padding(x, out):
        np.negative(x, out=out)
        np.lib.stride_tricks.as_strided(out, (3,))[2] = 1

    one = {"op": "neg", "shapes": [[2]], "inputs": "typical", "output": {"storage": [4]}}
    assert keval.check(lambda x, out: np.negative(x, out=out), **one)["verdict"] == "pass"
    with pytest.raises(keval.KernelFailure) as caught:
        keval.check(into_padding, **one)
    assert caught.value.result["checks"]["bounds"] == "fail"


def overrun(array):
    np.lib.stride_tricks.as_strided(array, (9,))[8] = 0


@pytest.mark.parametrize(
    ("fn", "words"),
    [
        (lambda x: None, "returned None"),
        (lambda x: -x.astype(np.float64), "float64, not float32"),
        (lambda x: -x[1:], r"shape \[7\], not \[8\]"),
        (lambda x: np.negative(x, out=x), "changed input 0"),
        (lambda x: overrun(x), "4 bytes past the end of input 0"),
        (lambda x, out: overrun(out), "4 bytes past the end of the output"),
    ],
)
def test_a_result_that_cannot_be_judged_fails(fn, words):
    with pytest.raises(keval.KernelFailure, match=words):
        keval.check(fn, op="neg", shapes=[[8]])


def test_an_exception_is_recorded_and_chained():
    def broken(x):
        raise ValueError("no\0 tile \udc80fits")

    with pytest.raises(AssertionError, match="ValueError: no  tile") as caught:
        keval.check(broken, op="neg", shapes=[[8]])
    assert isinstance(caught.value.__cause__, ValueError)
    assert "ValueError" in keval.Client().job(caught.value.result)["summary"]


def test_a_lost_device_fails_one_probe_and_no_later_kernel(monkeypatch):
    def lose_the_device(x):
        if x.size > 100:
            monkeypatch.setattr("keval._arrays.NumpyArrays.trouble", lambda _: "it is gone")
            raise RuntimeError("CUDA error: an illegal memory access\nFor debugging consider...")
        return -x

    with pytest.raises(keval.KernelFailure, match=r"illegal memory access\n") as caught:
        keval.check(lose_the_device, op="neg")
    probes = caught.value.result["probes"]
    assert probes["fail"] == 1 and probes["pass"] and probes["skip"]
    with pytest.raises(keval.KevalError, match="it is gone"):
        keval.check(np.negative, op="neg")


def test_not_implemented_is_a_skip():
    def flat_only(x):
        if x.ndim != 1:
            raise NotImplementedError
        return -x

    probes = keval.check(flat_only, op="neg", dtype=np.int8)["probes"]
    assert probes["pass"] and probes["skip"]
    with pytest.warns(UserWarning, match="nothing was judged"):
        assert keval.check(flat_only, op="neg", shapes=[[2, 2]])["verdict"] == "skip"


def test_a_known_failure_is_quiet_until_it_passes():
    one = {"op": "neg", "shapes": [[8]], "expect": "fail"}
    assert keval.check(np.abs, **one)["counts_as"] == "xfail"
    with pytest.raises(AssertionError, match="expected to fail"):
        keval.check(np.negative, **one)


def test_an_interrupted_check_cancels_its_job():
    def interrupted(x):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        keval.check(interrupted, op="neg", name="interrupted")
    assert [job["state"] for job in keval.Client().jobs(backend="external:interrupted")] == [
        "cancelled"
    ]


def test_a_mistake_in_the_call_is_not_a_kernel_failure():
    with pytest.raises(keval.KevalError, match='"remainder"'):
        keval.check(np.remainder, op="remaindr")
    with pytest.raises(keval.KevalError, match='"tolerance"') as caught:
        keval.check(np.exp, op="exp", tolerence=1)
    assert (caught.value.status, caught.value.pointer) == (422, "/tolerence")


def test_assert_close():
    golden = np.linspace(1, 2, 12).reshape(3, 4)
    actual = np.asfortranarray(golden, np.float32)
    assert keval.assert_close(actual, golden, op="rope", ulp=0)["spec"]["op"] == "custom:rope"
    actual[1, 2] += 1e-3
    keval.assert_close(actual, golden, atol=2e-3)
    with pytest.raises(AssertionError, match=r"at \[1, 2\]"):
        keval.assert_close(actual, golden)
    with pytest.raises(AssertionError, match="shape"):
        keval.assert_close(actual, golden.T)
    with pytest.raises(AssertionError, match="can't hold"):
        keval.assert_close(np.array([1], np.int8), [257])


def test_a_golden_is_rounded_once():
    above_a_tie = 1 + 2.0**-11 + 2.0**-40
    keval.assert_close(np.float16(1 + 2.0**-10), above_a_tie, tolerance="exact")
