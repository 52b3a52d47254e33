"""The judge's own costs: an exhaustive sweep beside a plain loop, memory, and the whole catalogue.

Needs `make plain-sweep`. Name some of: sweep memory catalogue.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "api"))

from harness import BUILD, Daemon

MIB = 1 << 20


@contextmanager
def serving(*flags):
    with tempfile.TemporaryDirectory() as folder, closing(Daemon(folder, *flags).start()) as daemon:
        yield daemon


def timed(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def plain_sweep():
    cores = os.cpu_count()
    commands = [[BUILD / "plain-sweep", str(part), str(cores)] for part in range(cores)]
    parts = [subprocess.Popen(command, stdout=subprocess.PIPE) for command in commands]
    return max(float(part.communicate()[0]) for part in parts)


def sweep():
    _, plain = timed(plain_sweep)
    with serving() as daemon:
        job, ours = timed(lambda: daemon.job(op="exp", inputs="exhaustive"))
    assert (job["verdict"], job["stats"]["elements"]) == ("pass", 1 << 32), job["summary"]
    print(f"| Sweep of exp | {ours:.1f} s | a plain loop, {plain:.1f} s | {plain / ours:.2f}x |")


def memory():
    for op, tensors in (("remainder", 3), ("exponential", 1)):
        for power in (24, 28):
            with serving() as daemon:
                job = daemon.job(op=op, shapes=[[1 << power]])
                status = Path(f"/proc/{daemon.process.pid}/status").read_text()
            assert job["verdict"] == "pass", job["summary"]
            peak = int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024
            held, each = tensors * (4 << power) / MIB, job["timing"]["total_ns"] / (1 << power)
            print(
                f"| Peak of {op} at 2^{power} | {peak:.0f} MiB, {each:.1f} ns per element "
                f"| its tensors, {held:.0f} MiB | {peak / held:.2f}x |"
            )


def catalogue():
    with serving() as daemon:
        run, seconds = timed(lambda: daemon.run(jobs=[{"op": "*"}]))
    assert run["verdict"] == "pass", run["counts"]
    print(f"| Every plan ({run['counts']['pass']}) | {seconds:.0f} s | | |")


if __name__ == "__main__":
    print("| Measure | kevald | Beside | Ratio |\n|---|---|---|---|")
    for name in sys.argv[1:] or ["sweep", "memory", "catalogue"]:
        {"sweep": sweep, "memory": memory, "catalogue": catalogue}[name]()
