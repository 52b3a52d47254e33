"""keval's options for what a kernel offers: bounds, layouts, mixed dtypes and several outputs."""

import re
import shlex

import numpy as np
import pytest
from command_line import EXAMPLE, Keval, replay_line

pytestmark = pytest.mark.numerics  # keval has one thread

COPY = "cp {dir}/input0.bin {dir}/output.bin"
ZEROS = "truncate -r {dir}/input0.bin {dir}/output.bin"


@pytest.fixture
def keval(tmp_path, shared_daemon):
    return Keval(tmp_path, shared_daemon.url)


def test_options_say_what_the_kernel_offers(keval):
    words = shlex.split(
        "matmul --dtype f16 --output-dtype f32 --bounds k:multiple-of=16,max=32 --bounds m=2,8 "
        "--bounds 'n:power_of_two, max=4' --layouts rows --rank 2,3 --min-coverage 0.5"
    )
    job = keval.json("submit", *words)
    assert job["spec"]["bounds"] == {
        "k": {"max": 32, "multiple_of": 16},
        "m": {"one_of": [2, 8]},
        "n": {"max": 4, "power_of_two": True},
    }
    offer = [job["spec"][field] for field in ("layouts", "rank", "min_coverage", "output")]
    assert offer == ["rows", [2, 3], 0.5, {"dtype": "float32"}]
    output = keval("check", *words).stdout
    assert len(job["untried"]) == 5 and all(output.count(text) == 1 for text in job["untried"])


def test_an_option_replaces_one_axis_of_a_spec_and_keeps_its_fills(keval):
    spec = {"op": "rms_norm", "bounds": {"n": 8, "batch": 2}, "inputs": ["typical", "wide"]}
    words = ["--dtype", "bf16", "--input-dtype", "-,f32", "--bounds", {"n": 4}]
    found = keval.json("submit", spec, *words)["spec"]
    assert found["bounds"] == {"batch": {"one_of": [2]}, "n": {"one_of": [4]}}
    assert found["inputs"] == [{"class": "typical"}, {"class": "wide", "dtype": "float32"}]


@pytest.mark.full
def test_a_pass_on_few_probes_warns_and_its_advice_gives_a_full_plan(keval):
    # The last extent is the last line of digits before "strides".
    length = """sed -n '/"strides"/q; s/^ *\\([0-9][0-9]*\\)$/\\1/p' {dir}/job.json | tail -n 1"""
    command = f"n=$({length}); [ $((${{n:-1}} % 128)) = 0 ] && [ $n != 0 ] || exit 77; {COPY}"
    words = ["abs", "--dtype", "u8", "--layouts", "contiguous", "--seed", 1, "--exec", command]
    output = keval("check", *words).stdout
    assert re.match(r"WARNING .* only \d+ of its \d+ probes", output.splitlines()[-1])
    advice = re.search(r"^  try +(.*)$", output, re.MULTILINE)[1]
    assert "n:" in advice and "multiple_of=128" in advice
    job = keval.json("submit", *words[:3], *words[5:], *advice.split(), "--min-coverage", 0.9)
    assert job["probes"]["skip"] == 0
    short = ["check", "*", *words[1:], "--min-coverage", 0.5]
    assert "min_coverage is 0.5" in keval(*short, status=2).stdout


@pytest.mark.heavy
def test_low_coverage_is_loud_in_a_run(keval):
    plan = {"op": "abs", "dtype": "u8", "layouts": "contiguous", "rank": 1}
    suite = {"bounds": {"n": {"max": 40}}, "jobs": [plan]}
    command = "[ $(wc -c <{dir}/input0.bin) = 1 ] || exit 77; " + COPY
    assert keval("run", suite, "--exec", command).stdout.splitlines()[-1].startswith("WARNING")


def test_min_coverage_spares_the_dtypes_that_a_kernel_does_not_offer(keval):
    words = ["check", "remainder", "--plugin", EXAMPLE, "--bounds", "n:max=9", "--rank", 1]
    keval(*words, "--min-coverage", 0.5)
    assert "no probe ran" in keval(*words, "--min-coverage", 0.5, "--dtype", "f16", status=2).stdout


def test_exec_takes_several_outputs(keval):
    case = ["submit", "max", "--dtype", "int32", "--shape", 9, "--inputs", "typical", "--seed", 1]
    first = "x = read(0); write(0, [max(x)]);"
    sound = keval.board(first + "write(1, [x.index(max(x))])")
    keval(*case, "--exec", sound)
    keval(*case, "--exec", sound + " && mv {dir}/output0.bin {dir}/output.bin")
    assert "no output1.bin" in keval(*case, "--exec", keval.board(first), status=1).stdout
    wrong = keval.board(first + "write(1, [x.index(min(x))])")
    output = keval(*case, "--exec", wrong, status=1).stdout
    assert re.search(r"values: 0 of 1 wrong.*\n +indices: 1 of 1 wrong", output)
    assert "wrong in  indices" in output
    keval("-c", replay_line(output), program="bash", status=1)


def test_exec_may_work_in_place(keval):
    assert keval.json("submit", "neg", "--in-place", "--bounds", "n=4")["spec"]["in_place"]
    strided = {"strides": [3], "offset": 2, "class": "typical"}
    spec = {"op": "neg", "shape": [4], "inputs": [strided], "output": {"alias": 0}}
    keval("submit", spec, "--exec", keval.board("write(0, [-x for x in read(0)])"))


def test_compare_takes_mixed_dtypes_and_several_outputs(keval):
    x = np.arange(12, dtype="float16").reshape(3, 4) % 5
    arrays = {"x": x, "t": x.T, "product": x.astype("float32") @ x.T, "max": x.max(1)}
    np.savez(keval.folder / "all.npz", **arrays, right=x.argmax(1), wrong=x.argmin(1))
    words = "compare --op matmul --input all.npz:x --input all.npz:t --output all.npz:product"
    assert keval.json(*words.split())["spec"]["output"] == {"dtype": "float32"}

    np.savez(keval.folder / "sum.npz", n=x.astype("int32"), y=2 * x)
    words = "compare --op add --input sum.npz:n --input all.npz:x --output sum.npz:y"
    spec = keval.json(*words.split())["spec"]
    assert (spec["dtype"], spec["inputs"][0]["dtype"]) == ("float16", "int32")
    assert "not float16" in keval.refusal(*words.split(), "--dtype", "f32")

    case = shlex.split("compare --op max --input all.npz:x --output all.npz:max")
    keval(*case, "--output", "all.npz:right")
    assert keval.json(*case, "--output", "all.npz:wrong", status=1)["shown_output"] == 1
    assert "2 outputs" in keval.refusal(*case)
    assert "one for each" in keval.refusal(
        *case, "--output", "all.npz:right", "--golden", "all.npz:x"
    )


def test_shrink_asks_the_daemon_what_a_command_should_try(keval):
    command = "head -c 40 {dir}/input0.bin >{dir}/output.bin; " + ZEROS
    spec = {"op": "abs", "dtype": "u8", "shape": [7, 100], "inputs": [{"integers": [1, 9]}]}
    job = keval.json("shrink", spec, "--exec", command, status=1)
    assert (job["spec"]["shapes"], job["spec"]["labels"]) == ([[41]], {"keval": "shrink"})
    words = ["--exec", command, "--bounds", "n:multiple_of=16"]
    job = keval.json("shrink", spec | {"shape": [256]}, *words, status=1)
    assert job["spec"]["shapes"] == [[48]]
