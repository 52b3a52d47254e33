"""keval on ops that the user defines."""

import json
import shlex
import subprocess

import numpy as np
import pytest
from command_line import Keval, replay_line
from harness import ROOT

pytestmark = pytest.mark.numerics  # keval has one thread

NORM_GATE = {
    "inputs": [
        {"name": "x", "shape": "rows d"},
        {"name": "w", "shape": "d"},
        {"name": "g", "shape": "rows d"},
    ],
    "params": {"eps": 1e-5},
    "steps": [
        "scale = rsqrt(mean(x * x, axis=-1, keepdims=true) + eps)",
        "y = x * scale * w * silu(g)",
    ],
    "outputs": [{"name": "y"}],
}
OFFER = ["--layouts", "contiguous", "--bounds", "d:max=200", "--bounds", "rows:max=3"]

# Its sum of squares stops after TILE elements.
PLUGIN = """
#include <keval/plugin.h>
#include <math.h>
#include <string.h>

int keval_run_v1(keval_call *call) {
    const DLTensor *in = call->inputs, *out = call->outputs;
    if (strcmp(call->op, "custom:norm_gate") != 0 || out->dtype.bits != 32)
        return KEVAL_UNSUPPORTED;
    float *x = in[0].data, *w = in[1].data, *g = in[2].data, *y = out->data;
    int64_t d = out->shape[1];
    for (int64_t row = 0; row < out->shape[0]; row++, x += d, g += d, y += d) {
        double squares = 0;
        for (int64_t i = 0; i < d && i < TILE; i++)
            squares += (double)x[i] * x[i];
        double scale = 1 / sqrt(squares / d + call->params[0].value);
        for (int64_t i = 0; i < d; i++)
            y[i] = x[i] * scale * w[i] * g[i] / (1 + exp(-g[i]));
    }
    return KEVAL_OK;
}
"""

BOARD = """
x, w, g = read(0), read(1), read(2)
scale = (sum(v * v for v in x[:TILE]) / len(x) + job["params"]["eps"]) ** -0.5
write(0, [a * scale * b * c / (1 + math.exp(-c)) for a, b, c in zip(x, w, g)])
"""


@pytest.fixture
def keval(tmp_path, shared_daemon):
    made = Keval(tmp_path, shared_daemon.url)
    made.write("norm_gate.json", NORM_GATE)
    return made


@pytest.fixture(scope="module")
def plugins(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugins")
    for name, tile in ("sound", 10**9), ("tiled", 64):
        command = ["cc", "-shared", "-fPIC", f"-I{ROOT}/kernels/abi", f"-DTILE={tile}", "-xc", "-"]
        subprocess.run(
            [*command, "-o", folder / f"{name}.so", "-lm"], input=PLUGIN.encode(), check=True
        )
    return folder


@pytest.mark.heavy
def test_check_judges_a_plugin_by_a_definition(keval, plugins):
    words = ["check", "--definition", "norm_gate.json", *OFFER, "--seed", 1, "--plugin"]
    jobs = keval.json(*words, plugins / "sound.so")["items"]
    assert [job["spec"]["dtype"] for job in jobs if job["verdict"] == "pass"] == ["float32"]

    line = replay_line(keval(*words, plugins / "tiled.so", status=1).stdout)
    assert "--definition norm_gate.json" in line and "steps" not in line
    job = json.loads(keval("-c", line + " --json", program="bash", status=1).stdout)
    assert job["spec"]["shapes"][1] == [65]
    keval("-c", line.replace("tiled.so", "sound.so"), program="bash")


def test_a_command_is_judged_and_shrunk_by_a_definition(keval):
    case = ["--definition", "norm_gate.json", "--shape", "1,12", "--inputs", "typical", "--seed", 1]
    job = keval.json("submit", "mine", *case, "--exec", keval.board("TILE = 99" + BOARD))
    assert (job["spec"]["op"], job["spec"]["shapes"]) == ("custom:mine", [[1, 12], [12], [1, 12]])
    tiled = ["--exec", keval.board("TILE = 4" + BOARD)]
    assert keval.json("shrink", job["id"], *tiled, status=1)["spec"]["shapes"][1] == [5]
    del job["spec"]["definition"]
    keval("shrink", job["spec"], *case[:2], *tiled, status=1)


def test_compare_judges_files_by_a_definition(keval):
    x, g = np.random.default_rng(1).normal(size=(2, 5, 40)).astype("float16")
    w = np.linspace(1, 2, 40, dtype="float32")
    wide = x.astype("float64")
    normed = wide / np.sqrt((wide**2).mean(1, keepdims=True) + 1e-5) * w
    y = normed * g / (1 + np.exp(-g.astype("float64")))
    np.savez(
        keval.folder / "t.npz",
        x=x,
        w=w,
        g=g,
        y=y.astype("float16"),
        ungated=normed.astype("float16"),
    )
    case = shlex.split("compare --definition norm_gate.json --input t.npz:x --input t.npz:w")
    assert "needs 3 --input" in keval.refusal(*case, "--shape", "5,40", "--output", "t.npz:y")
    job = keval.json(*case, "--input", "t.npz:g", "--output", "t.npz:y")
    keval(*case, "--input", "t.npz:g", "--output", "t.npz:ungated", status=1)
    keval("replay", job["id"], "--exec", "head -c 400 /dev/zero >{dir}/output.bin", status=1)


@pytest.mark.heavy
def test_a_suite_holds_a_definition_or_names_its_file(keval, plugins):
    (keval.folder / "ops").mkdir()
    (keval.folder / "norm_gate.json").rename(keval.folder / "ops/norm_gate.json")
    fixed = NORM_GATE | {"inputs": [each | {"dtype": "f32"} for each in NORM_GATE["inputs"]]}
    entries = [{"definition": "norm_gate.json"}, {"op": "custom:norm_gate", "definition": fixed}]
    words = ["run", keval.write("ops/suite.json", {"seed": 1, "jobs": entries}), *OFFER, "--plugin"]
    counts = keval.json(*words, plugins / "sound.so")["counts"]
    assert (counts["pass"], counts["skip"]) == (2, 3)
    line = replay_line(keval(*words, plugins / "tiled.so", status=1).stdout)
    keval("-c", line, program="bash", status=1)


@pytest.mark.parametrize(
    ("step", "culprit"),
    [
        ("y = x * silo(g)", "silo"),
        ("y = x * (g", ""),
        ("y =\tx * \x1b[2J", "?[2J"),
        ("y = " + "x + " * 30 + "z" + " + x" * 30, "z + x"),
    ],
    ids=range(4),
)
def test_an_error_in_a_step_is_shown_under_a_caret(keval, step, culprit):
    keval.write("bad.json", NORM_GATE | {"steps": ["t = x", step]})
    suite = {"jobs": [{"op": "exp"}, {"definition": "bad.json"}]}
    for words in ["check", "--definition", "bad.json"], ["run", suite]:
        message, text, caret = keval.refusal(*words, "--exec", "true").splitlines()
        assert "steps[1]" in message and caret.strip() == "^" and text.isprintable()
        assert len(text) <= 80 and (text + " ")[len(caret) - 1 :].startswith(culprit or " ")


def test_mistakes_with_a_definition_are_named(keval):
    job = keval.write("job.json", {"op": "custom:a", "definition": NORM_GATE})
    assert "keval submit" in keval.refusal("check", "--definition", job)
    assert "--definition" in keval.refusal("submit", "norm_gate.json")
    assert "--plugin" in keval.refusal("check", "--definition", "norm_gate.json")
    assert "one name" in keval.refusal("check", "a", "b", "--definition", "norm_gate.json")
    assert "jobs[0]" in keval.refusal("run", {"jobs": [{"definition": "absent.json"}]})
