"""python -m keval, on a task and solutions in KernelBench's form."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from keval.__main__ import main
from keval._task import Task

TASK = """
import torch
from torch import nn

class Model(nn.Module):
    def __init__(self, features, bias_shape):
        super().__init__()
        self.linear = nn.Linear(features, features, bias=False)
        self.bias = nn.Parameter(torch.zeros(bias_shape))
        self.dropout = nn.Dropout(0.5)

    def forward(self, x):
        return self.dropout(self.linear(x) + self.bias).relu()

batch_size, features = 4096, 2048 * 32
bias_shape = (features,)

def get_inputs():
    return [torch.rand(batch_size, features)]

def get_init_inputs():
    return [features, bias_shape]
"""

SOLUTION = """
import torch
from torch import nn

print("compiling")
features = 2048 * 32

class ModelNew(nn.Module):
    def __init__(self, _, bias_shape):
        super().__init__()
        self.weight = nn.Parameter(torch.empty(features, features))
        self.bias = nn.Parameter(torch.empty(bias_shape))

    def forward(self, x):
        return torch.addmm(self.bias, x, self.weight.T).clamp(min=0)
"""


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))

    def write(solution=SOLUTION, task=TASK):
        (tmp_path / "task.py").write_text(task)
        (tmp_path / "solution.py").write_text(solution)
        return [
            str(tmp_path / "task.py"),
            str(tmp_path / "solution.py"),
            "--elements=256",
            "--seed=1",
            "--device=cpu",
        ]

    return write


def test_a_sound_solution_passes_at_reduced_sizes(files):
    command = [sys.executable, "-m", "keval", *files(), "--json"]
    report = json.loads(subprocess.check_output(command, timeout=300))
    assert report["verdict"] == "pass" and "eval mode" in report["warnings"][0]
    assert report["reduced"] == {"batch_size": [4096, 4], "features": [65536, 16]}
    assert report["result"]["spec"]["bounds"] == {"batch_size": {"max": 4}}


def test_a_solution_that_ignores_a_bias_of_zeros_fails(files, capfd):
    assert main(files(SOLUTION.replace("addmm(self.bias, ", "mm("))) == 1
    text = capfd.readouterr().out
    assert text.startswith("FAIL: ") and "features from 65536 to 16" in text and "--seed 1" in text


@pytest.mark.parametrize(
    "change",
    [("self.linear(x)", "self.linear(x.view(batch_size, -1))"), ("+ self.bias", "+ x.T")],
    ids=["written in", "equal to another size"],
)
def test_a_batch_that_cannot_vary_is_kept(files, change):
    task = Task(Path(files(task=TASK.replace("4096, 2048 * 32", "8, 8").replace(*change))[0]), None)
    assert task.batch_fields(task.example(torch.float32, "cpu")) == {}


@pytest.mark.parametrize(
    ("change", "status", "words"),
    [
        ({"solution": SOLUTION + "\n1 / 0"}, 1, "can't be built: ZeroDivisionError"),
        ({"solution": SOLUTION + "\n)"}, 1, "can't be built: SyntaxError"),
        ({"solution": TASK}, 1, "doesn't define ModelNew"),
        ({"task": SOLUTION}, 2, "doesn't define Model"),
        ({"task": TASK.replace(".relu()", ".lgamma()")}, 2, "aten.lgamma"),
    ],
    ids=range(5),
)
def test_a_broken_solution_fails_and_a_broken_task_is_an_error(files, capfd, change, status, words):
    assert main([*files(**change), "--json"]) == status
    assert words in json.loads(capfd.readouterr().out)["summary"]


def test_a_missing_file_is_an_error(files, capfd):
    assert main([files()[0], "absent.py"]) == 2
    assert "absent.py" in capfd.readouterr().out


def test_a_solution_is_loaded_in_a_child_that_may_die(files, capfd):
    assert main(files(SOLUTION + "\nimport os; os._exit(0)")) == 1
    assert "can't be built: it exited with status 0" in capfd.readouterr().out
    assert main(files(SOLUTION + "\nimport time; time.perf_counter = float")) == 1
    assert "it replaced time.perf_counter" in capfd.readouterr().out


@pytest.mark.full
def test_a_solution_passes_in_a_child_that_is_spawned_as_for_a_gpu(files, monkeypatch):
    monkeypatch.setattr("keval._isolation.can_fork", lambda device: False)
    assert main(files()) == 0
