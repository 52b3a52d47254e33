"""What keval-farm asks of Slurm and of keval, with stand-ins for set-ups that need a real farm."""

import pytest
from command_line import Keval
from harness import ROOT

pytestmark = pytest.mark.release_only

FARM = ROOT / "deploy/slurm/keval-farm"

# Numbers its jobs, and under --clusters places each class on the cluster of its name.
SBATCH = """#!/bin/bash
[[ $1 == --test-only ]] && exit
echo "$*" >>submitted
id=$(wc -l <submitted)
[[ $* =~ --constraint=([a-z]+).*--clusters= ]] && id+=";${BASH_REMATCH[1]}"
echo "$id"
"""


@pytest.fixture
def shell(tmp_path):
    made = Keval(tmp_path, "http://127.0.0.1:1")
    (tmp_path / made.write("sbatch", SBATCH)).chmod(0o755)
    made.env["PATH"] = f"{tmp_path}:{made.env['PATH']}"
    return made


@pytest.mark.parametrize(
    ("granted", "limit"),
    [
        ({}, []),
        ({"MEM_PER_NODE": 0}, []),
        ({"MEM_PER_NODE": 1000, "CPUS_ON_NODE": 4}, ["--memory-limit", "512000K"]),
        ({"MEM_PER_CPU": 1000, "CPUS_ON_NODE": 4}, ["--memory-limit", "2048000K"]),
        ({"MEM_PER_GPU": 1000, "GPUS_ON_NODE": 2}, ["--memory-limit", "1024000K"]),
    ],
)
def test_a_task_takes_half_of_the_memory_granted(shell, granted, limit):
    env = {f"SLURM_{name}": str(value) for name, value in granted.items()}
    env |= {"SLURM_ARRAY_TASK_ID": "0", "SLURMD_NODENAME": "n1"}
    words = shell("--task", 2, "echo", program=FARM, env=env).stdout.split()
    assert words == ["--shard", "0/2", "--host-name", "n1", *limit]


def last_jobs(shell, *options):
    classes = ["--class", "east", "--class", "west", "--class", "other=west"]
    sbatch = [f"--sbatch={option}" for option in options]
    shell(*classes, *sbatch, shell.write("suite.json", {}), program=FARM)
    return [set(line.split()) for line in (shell.folder / "submitted").read_text().splitlines()[3:]]


def test_the_last_job_gets_a_place_in_the_queue_but_no_hardware(shell):
    place = {"--account=a", "-pgpu", "--qos=low", "--reservation=night", "--time=2:00:00"}
    hardware = {"--gres=gpu:1", "--mem-per-gpu=8G"}
    (last,) = last_jobs(shell, *place, *hardware)
    assert last >= place | {"--dependency=afterany:1:2:3"}
    assert not last & hardware


def test_each_cluster_gets_a_last_job_that_follows_its_own_arrays(shell):
    east, west = sorted(
        last_jobs(shell, "--clusters=east,west"), key=lambda words: "--clusters=west" in words
    )
    assert east >= {"--clusters=east", "--dependency=afterany:1"}
    assert west >= {"--clusters=west", "--dependency=afterany:2:3"}
