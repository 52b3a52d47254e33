"""Tensors in files: .npz and safetensors, scalars, and suites whose entries name files."""

import json
import random
import shlex
import struct
import zipfile
from xml.etree import ElementTree

import ml_dtypes
import numpy as np
import pytest
from command_line import Keval, mutant
from harness import pack

pytestmark = pytest.mark.numerics  # keval has one thread

SAFETENSORS_NAMES = {
    "float64": "F64",
    "float32": "F32",
    "float16": "F16",
    "bfloat16": "BF16",
    "float8_e4m3fn": "F8_E4M3",
    "float8_e5m2": "F8_E5M2",
    "bool": "BOOL",
} | {f"{u}int{n}": f"{'U' if u else 'I'}{n}" for u in ("", "u") for n in (8, 16, 32, 64)}

X = np.arange(-3, 3, dtype="float32").reshape(2, 3)


def safetensors(arrays, **changes):
    header, data = {"__metadata__": {"format": "pt"}}, b""
    for name, array in arrays.items():
        header[name] = {
            "dtype": SAFETENSORS_NAMES[array.dtype.name],
            "shape": array.shape,
            "data_offsets": [len(data), len(data) + array.nbytes],
        } | changes
        data += array.tobytes()
    text = json.dumps(header).encode() + b"  "
    return struct.pack("<Q", len(text)) + text + data


@pytest.fixture
def keval(tmp_path, shared_daemon):
    return Keval(tmp_path, shared_daemon.url)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_compare_reads_npz(keval, save):
    big = np.arange(60000, dtype=">f4").reshape(200, 300)
    save(keval.folder / "a:b.npz", **{"x": np.asfortranarray(big), "layer:0/y": -big})
    save(keval.folder / "one.npz", -big)
    case = ["compare", "--op", "neg", "--input", "a:b.npz:x", "--output"]
    assert keval.json(*case, "a:b.npz:layer:0/y")["spec"]["shapes"] == [[200, 300]]
    keval(*case, "one.npz")
    keval(*case, "a:b.npz:x", status=1)
    assert "FILE:NAME to choose among x, layer:0/y" in keval.refusal(*case, "a:b.npz")
    assert 'no tensor "y", only x' in keval.refusal(*case, "a:b.npz:y")


def test_compare_reads_every_dtype_of_safetensors(keval):
    arrays = {n: abs(X).astype(getattr(ml_dtypes, n, n)) for n in SAFETENSORS_NAMES}
    keval.write("all.st", safetensors(arrays))
    for name, array in arrays.items():
        words = ["--golden", f"all.st:{name}", "--output", keval.write("y.bin", array.tobytes())]
        spec = keval.json("compare", *words, "--tolerance", "exact")["spec"]
        assert (spec["dtype"], spec["shapes"]) == (name, [[2, 3]])
    words = ["--golden", "all.st:float8_e4m3fn", "--output", "all.st:float8_e5m2"]
    assert "float8_e5m2" in keval.refusal("compare", *words)


@pytest.mark.parametrize(
    ("name", "content", "hint"),
    [
        ("y.safetensors", safetensors({"y": X})[:-1], "cut off"),
        ("y.safetensors", safetensors({"y": X})[:20], "whole safetensors header"),
        ("y.safetensors", safetensors({}), "no tensors"),
        ("y.safetensors", safetensors({"y": X}, dtype="F4"), '"F4"'),
        ("y.safetensors", safetensors({"y": X}, shape=[2, -3]), "no shape"),
        ("y.safetensors", safetensors({"y": X}, shape=[2**62, 2**62]), "data_offsets"),
        ("y.safetensors", safetensors({"y": X}, data_offsets=[-24, 0]), "data_offsets"),
        ("y.npz", b"version https://git-lfs.github.com/spec/v1\n", "whole .npz"),
        ("y.npy", b"\x93NUMPY\x01\x00\xff\x00{'descr'", "cut off"),
    ],
    ids=range(9),
)
def test_a_damaged_file_is_named_with_its_fault(keval, name, content, hint):
    message = keval.refusal("compare", "--golden", keval.write(name, content), "--output", name)
    assert name in message and hint in message


def test_a_zip_file_is_checked(keval):
    with zipfile.ZipFile(keval.folder / "model.pt", "w") as archive:
        archive.writestr("model/data.pkl", "")
    assert "torch.save" in keval.refusal("compare", "--golden", "model.pt", "--output", "model.pt")
    np.savez(keval.folder / "y.npz", np.full(9999, 7, "int8"))
    keval.write("y.npz", (keval.folder / "y.npz").read_bytes().replace(b"\7" * 9, b"\6" * 9, 1))
    assert "CRC" in keval.refusal("compare", "--golden", "y.npz", "--output", "y.npz")


def test_no_damage_to_an_archive_passes_for_other_values_or_crashes(keval):
    np.save(keval.folder / "y.npy", X)
    np.savez_compressed(keval.folder / "whole.npz", x=X)
    archives = {
        "npz": (keval.folder / "whole.npz").read_bytes(),
        "safetensors": safetensors({"x": X}),
    }
    draw = random.Random(1)
    for suffix, whole in list(archives.items()) * 15:
        data = bytearray(whole)
        data[draw.randrange(len(data) - X.nbytes)] ^= 1 << draw.randrange(8)
        name = keval.write(f"x.{suffix}", bytes(data))
        with keval.start("compare", "--golden", name, "--output", "y.npy") as process:
            stderr = process.communicate()[1]
        assert process.returncode in (0, 2) and "Sanitizer" not in stderr, (data, stderr)


def test_a_file_of_one_element_is_a_scalar(keval):
    keval.write("x.bin", pack("float32", [1, 2, 3, 4]))
    keval.write("y.bin", pack("float32", [1, 4, 9, 16]))
    keval.write("two.bin", pack("float32", [2]))
    np.save(keval.folder / "two.npy", np.array([2], "float32"))
    np.save(keval.folder / "x.npy", np.array([[1, 2], [3, 4]], "float32"))
    for op in "TPOWS", "pow":
        case = shlex.split(
            f"compare --op {op} --output y.bin --input x.bin --dtype f32 --shape 2,2"
        )
        for option, name in ("--input", "two.bin"), ("--scalar", "two.bin"), ("--input", "two.npy"):
            assert keval.json(*case, option, name)["spec"]["shapes"] == [[2, 2], []]
        keval(*case[:5], "--input", "x.npy", "--input", "two.bin")
        keval(*case[:5], "--input", "x.npy", "--scalar", "two.npy")
    keval(*case, "--input", keval.write("three.bin", pack("float32", [3])), status=1)
    assert "one element" in keval.refusal(*case, "--scalar", "x.bin")
    assert "absent.bin" in keval.refusal(*case, "--scalar", "absent.bin")


def test_named_goldens_are_separate_cases(keval, daemon):
    np.savez(keval.folder / "y.npz", a=X, b=-X)
    for name, status in ("a", 0), ("b", 1):
        words = ["--name", name, "--backend", "board", "--label", "commit=c1", "--junit", "out.xml"]
        words += ["--local", "--push", daemon.url, "--golden", "y.npz:a"]
        keval("compare", *words, "--output", f"y.npz:{name}", status=status)
    cases = [(c["name"], c["status"], c["backend"]) for c in daemon.items("/v1/cases")]
    assert cases == [("b", "failing", "external:board"), ("a", "passing", "external:board")]
    (test,) = ElementTree.parse(keval.folder / "out.xml").iter("testcase")
    assert test.get("name").startswith("b: custom:golden") and test[0].tag == "failure"


@pytest.fixture
def suites(tmp_path, daemon):
    """keval, with a suite's files in a folder other than the working one."""
    (tmp_path / "cases").mkdir()
    np.savez(tmp_path / "cases/t.npz", x=np.asfortranarray(X), y=-X)
    (tmp_path / "cases/y.bin").write_bytes((-X).tobytes())
    (tmp_path / "cases/short.bin").write_bytes(b"1234")
    return Keval(tmp_path, daemon.url)


def verdicts(daemon, run):
    jobs = daemon.items(f"/v1/jobs?run={run['id']}")
    return {job["spec"].get("name"): job["verdict"] for job in jobs}


def test_a_suite_judges_the_files_that_a_board_left(suites, daemon):
    entries = [
        {"op": "neg", "files": {"inputs": ["t.npz:x"], "output": "t.npz:y"}},
        {"Name": "raw", "FILES": {"Golden": "t.npz:y", "output": "y.bin"}},
        {"name": "wrong", "files": {"golden": "t.npz:x", "output": "y.bin"}},
        {"files": {"golden": "t.npz:x", "output": "absent.bin"}},
        {"files": {"golden": "t.npz:x", "output": "short.bin"}},
    ]
    suite = suites.write("cases/suite.json", {"jobs": entries})
    run = suites.json("run", suite, "--backend", "board", status=1)
    assert run["backend"] == "external:board"
    passed = {"t.npz:y": "pass", "raw": "pass"}
    assert verdicts(daemon, run) == passed | dict.fromkeys(
        ["wrong", "absent.bin", "short.bin"], "fail"
    )
    run = suites.json("run", suite, "--shard", "1/2", "--retry-failed", 2, status=1)
    assert run["total"] == 2 and verdicts(daemon, run) == {"raw": "pass", "absent.bin": "fail"}


def test_a_suite_gives_its_input_files_to_the_kernel(suites, daemon):
    entries = [
        {"op": "custom:copy", "name": "same", "files": {"input": "t.npz:x", "golden": "t.npz:x"}},
        {"op": "custom:copy", "name": "other", "files": {"input": "t.npz:x", "golden": "t.npz:y"}},
        {"op": "abs", "dtype": "u8", "shape": [4], "files": {"input": "short.bin"}},
        {"op": "abs", "dtype": "u8", "shape": [4]},
    ]
    suite = suites.write("cases/suite.json", {"jobs": entries})
    command = "cp {dir}/input0.bin {dir}/output.bin; cp -n {dir}/job.json . || true"
    run = suites.json("run", suite, "--exec", command, "--retry-failed", 1, status=1)
    assert verdicts(daemon, run) == {
        "same": "pass",
        "other": "fail",
        "short.bin": "pass",
        None: "pass",
    }
    assert run["counts"]["fail"] == 2
    given = json.loads((suites.folder / "job.json").read_text())["tensors"]["inputs"]
    assert given == [{"dtype": "float32", "shape": [2, 3], "bytes": 24}]


def test_a_suite_gives_its_files_to_a_plugin(suites):
    a, b = np.array([-7, 7], "int32"), np.array([3], "int32")
    np.savez(suites.folder / "r.npz", a=a, b=b, truncated=np.fmod(a, b))
    files, kernel = {"inputs": ["r.npz:a", "r.npz:b"]}, ["--plugin", mutant("fmod_for_remainder")]
    suites("run", {"jobs": [{"op": "remainder", "files": files}]}, *kernel, status=1)
    files["golden"] = "r.npz:truncated"
    suites("run", {"jobs": [{"op": "remainder", "files": files}]}, *kernel)


@pytest.mark.parametrize(
    ("entry", "hint"),
    [
        ({"files": "y.bin"}, "must be an object"),
        ({"files": {"gold": "y.bin"}}, '"gold"'),
        ({"files": {"golden": 3}}, "in quotes"),
        ({"files": {"golden": "absent.npy", "output": "y.bin"}}, "cases/absent.npy"),
        ({"files": {"golden": "t.npz", "output": "y.bin"}}, "FILE:NAME"),
        ({"files": {"output": "t.npz:y"}}, '"golden"'),
        ({"files": {"golden": "y.bin", "output": "y.bin"}}, '"dtype"'),
        ({"files": {"golden": "y.bin", "output": "y.bin"}, "dtype": "f32"}, '"shape"'),
        ({"files": {"golden": "t.npz:y", "output": "y.bin"}, "dtype": ["f32"]}, "single name"),
        ({"files": {"golden": "t.npz:y"}, "op": "neg"}, '"inputs"'),
        ({"files": {"golden": "t.npz:y"}, "backend": "external"}, "--exec"),
        ({"files": {"golden": "t.npz:x", "output": "t.npz:x"}}, 'its own "name"'),
        ({"op": "neg", "name": "t.npz:x"}, 'its own "name"'),
    ],
)
def test_a_mistake_in_an_entrys_files_is_refused_before_anything_runs(suites, daemon, entry, hint):
    first = {"files": {"golden": "t.npz:y", "output": "t.npz:x"}}
    message = suites.refusal("run", suites.write("cases/suite.json", {"jobs": [first, entry]}))
    assert "jobs[1]" in message and hint in message
    assert daemon.items("/v1/runs") == []
