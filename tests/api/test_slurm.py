"""Two nights of keval-farm on a real Slurm cluster: two nodes on loopback, all in one folder."""

import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import pytest
from command_line import SOUND, children_of, mutant, user_environment
from harness import BUILD, PATIENCE_S, eventually

ENVIRONMENT = user_environment()
ENVIRONMENT["PATH"] += ":/usr/sbin"
PROGRAMS = ["munged", "slurmctld", "slurmd", "sbatch"]

pytestmark = [
    pytest.mark.release_only,
    pytest.mark.skipif(os.geteuid() != 0, reason="slurmd needs root"),
    pytest.mark.skipif(
        not all(shutil.which(name, path=ENVIRONMENT["PATH"]) for name in PROGRAMS),
        reason="needs slurmctld, slurmd, slurm-client and munge",
    ),
]

SUITE = {
    "name": "nightly",
    "jobs": [{"op": ["remainder", "add", "mul"], "dtype": ["float32", "int32"], "shapes": [[999]]}],
}

# A requeued job is held back for cred_expire seconds, whose least is 5.
CONFIGURATION = """
ClusterName=keval
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmUser=root
AuthInfo=socket={folder}/munge.socket,cred_expire=5
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerType=sched/builtin
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
SlurmdParameters=config_overrides
ReturnToService=2
NodeName=n1 NodeHostname={host} NodeAddr=127.0.0.1 Port={ports[1]} CPUs=2 Features=big
NodeName=n2 NodeHostname={host} NodeAddr=127.0.0.1 Port={ports[2]} CPUs=2 Features=small
PartitionName=all Nodes=n1,n2 Default=YES
"""


# keval, except that one task's first attempt hangs in a kernel, so that it can be killed at work.
STALLING_KEVAL = """#!/bin/sh
if [ "$SLURMD_NODENAME/$SLURM_ARRAY_TASK_ID" = n1/1 ] && [ ! -e victim ]; then
    echo $$ >victim
    exec {keval} "$@" --plugin hung={unruly},load:hang --backend hung
fi
exec {keval} "$@"
"""


def free_ports(count):
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in held]


class Cluster:
    def __init__(self, stack):
        self.stack = stack
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm-")))
        keval = self.folder / "keval"
        keval.write_text(STALLING_KEVAL.format(keval=BUILD / "keval", unruly=BUILD / "unruly.so"))
        keval.chmod(0o755)
        self.env = ENVIRONMENT | {
            "PATH": f"{self.folder}:{ENVIRONMENT['PATH']}",
            "SLURM_CONF": str(self.folder / "slurm.conf"),
            "TMPDIR": str(self.folder),
        }

    def start(self):
        folder, host = self.folder, socket.gethostname().split(".")[0]
        text = CONFIGURATION.format(folder=folder, host=host, ports=free_ports(3))
        (folder / "slurm.conf").write_text(text)
        (folder / "munge.key").write_bytes(os.urandom(128))
        (folder / "munge.key").chmod(0o600)
        folder.chmod(0o755)
        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "log", "pid", "seed")]
        self.serve("munged", "--foreground", f"--socket={folder}/munge.socket", *files)
        eventually((folder / "munge.socket").exists)
        self.serve("slurmctld", "-D")
        for node in ("n1", "n2"):
            self.serve("slurmd", "-D", "-N", node)
        eventually(lambda: self.run("sinfo", "-hNo", "%t").split() == ["idle", "idle"])
        self.stack.callback(self.drain)

    def serve(self, *command):
        with (self.folder / "servers.log").open("ab") as log:
            process = subprocess.Popen(command, env=self.env, stdout=log, stderr=log)
        self.stack.callback(process.wait, PATIENCE_S)
        self.stack.callback(process.terminate)

    def run(self, *command, status=0):
        done = subprocess.run(
            command,
            env=self.env,
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=PATIENCE_S,
        )
        assert done.returncode == status, done.stderr
        return done.stdout if status == 0 else done.stderr

    def queue(self):
        return self.run("squeue", "-hro", "%j").split()

    def drain(self):
        """Leaves no job running, and prints the logs, which pytest shows after a failure."""
        self.run("scancel", "--partition=all")
        eventually(lambda: not self.queue())
        for log in sorted(self.folder.rglob("*.log")):
            print(f"== {log}\n{log.read_text(errors='replace')[-3000:]}")

    def night(self, central, key, kernel):
        (self.folder / "suite.json").write_text(json.dumps(SUITE))
        classes = ["--class", "big:2", "--class", "tiny=small:2"]
        options = ["--central", central.url, "--run-key", key, "--retry", "0", *classes]
        options += ["--sbatch", "--cpus-per-task=1", "--sbatch=--partition=all"]
        self.run("keval-farm", *options, "suite.json", "--", "--plugin", kernel)


@pytest.fixture
def cluster():
    with ExitStack() as stack:
        made = Cluster(stack)
        made.start()
        yield made


def runs_by_target(central, key):
    return {run["env"]["target"]: run for run in central.get(f"/v1/runs?run_key={key}")["items"]}


def test_two_nights(cluster, daemon):
    farm = ["keval-farm", "--central", daemon.url, "--class", "big", "slurm.conf"]
    assert "absent" in cluster.run(*farm, "--class", "absent", status=2)
    assert "--plugin" in cluster.run(*farm, "--", "--plugn", "mine.so", status=2)
    assert "twice" in cluster.run(*farm, "--", "--target", "mine", status=2)
    assert cluster.queue() == []

    daemon.stop()
    cluster.night(daemon, "monday", SOUND)
    victim = cluster.folder / "victim"
    pid = int(eventually(lambda: victim.exists() and victim.read_text()))
    eventually(lambda: any(map(children_of, children_of(pid))))  # its daemon has a runner
    os.kill(pid, signal.SIGKILL)
    eventually(lambda: len(list(cluster.folder.glob("keval-farm/unsent/*.jsonl"))) >= 3)
    daemon.start(same_port=True)
    eventually(lambda: not cluster.queue())

    runs = runs_by_target(daemon, "monday")
    assert {target: (run["state"], run["verdict"]) for target, run in runs.items()} == {
        "big": ("done", "pass"),
        "tiny": ("done", "pass"),
    }
    jobs = daemon.get("/v1/jobs")["items"]
    assert Counter((job["env"]["target"], job["env"]["host"]) for job in jobs) == {
        ("big", "n1"): 6,
        ("tiny", "n2"): 6,
    }
    assert len({(job["env"]["target"], job["case"]) for job in jobs}) == 12
    assert list(cluster.folder.glob("keval-farm/unsent/*")) == []

    cluster.night(daemon, "tuesday", mutant("nan_lost"))
    eventually(lambda: not cluster.queue())
    for target, run in runs_by_target(daemon, "tuesday").items():
        changes = daemon.get(f"/v1/runs/{run['id']}/changes")
        assert changes["baseline"] == runs.pop(target)["id"]
        regressed = sorted((case["op"], case["dtype"]) for case in changes["regressed"])
        assert regressed == [(op, "float32") for op in ("add", "mul", "remainder")]
        assert changes["fixed"] == changes["new"] == changes["missing"] == []
    assert runs == {}
