"""Plugins as programs: loading, rebuilding, and every way of misbehaving."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, ROOT, SMALL, eventually

UNRULY = BUILD / "unruly.so"
PROVOKE = {**SMALL, "op": "neg"}  # the only op on which unruly.so misbehaves

# argument: (verdict, part of the summary)
ACTS = {
    "hang": ("fail", "timed out after 0.2 s"),
    "hang_unkindly": ("fail", "timed out"),
    "stop": ("fail", "timed out"),
    "flood": ("fail", "timed out"),
    "follow_null": ("fail", "SIGSEGV (a write to address 0x10)"),
    "overflow_stack": ("fail", "SIGSEGV"),
    "abort": ("fail", "SIGABRT"),
    "kill_self": ("fail", "SIGKILL"),
    "exit_well": ("fail", "exited with status 0"),
    "exit_leaving_child": ("fail", "exited with status 3"),
    "close_descriptors": ("fail", "closed or replaced descriptor 3"),
    "scribble": ("fail", "wrote to descriptor 3"),
    "return:1": ("skip", "out of cheese"),
    "return:2": ("fail", "out of cheese"),
    "return:3": ("error", "out of cheese"),
    "return:-7": ("fail", "unknown code -7"),
    "fork_and_return_twice": ("pass", ""),
    "leave_writer": ("pass", ""),
    "need_helper": ("pass", ""),
    "chatter": ("pass", ""),
    "close_output": ("pass", ""),
    "truncate_descriptors": ("pass", ""),
}
OTHERS = ["print_environment", "print_pid", "unguarded", "load:abort", "load:exit_well"]
OTHERS += ["leave_writer_and_abort", "load:need_helper"]


def name_of(argument):
    return argument.replace(":", "_")


def unruly_flags(*arguments):
    return [f"--plugin={name_of(argument)}={UNRULY},{argument}" for argument in arguments]


def living():
    """(pid, parent, process group) of each process that hasn't ended."""
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            state, parent, group = stat.read_text().rpartition(")")[2].split()[:3]
        except OSError:
            continue
        if state != "Z":
            yield int(stat.parent.name), int(parent), int(group)


def group_size(group):
    return sum(member == group for _, _, member in living())


def start_hanging(start_daemon):
    """A daemon, its job, and the group of a runner that hangs with a child."""
    daemon = start_daemon(*unruly_flags("hang_unkindly"))
    job = daemon.ok("POST", "/v1/jobs?wait=0", {**PROVOKE, "backend": "hang_unkindly"})
    (runner,) = eventually(lambda: [p for p, parent, _ in living() if parent == daemon.process.pid])
    eventually(lambda: group_size(runner) == 2)
    return daemon, job, runner


def compile_c(output, *arguments):
    command = ["cc", "-shared", "-fPIC", f"-I{ROOT}/kernels/abi", "-o", output, *arguments]
    subprocess.run(command, check=True)


@pytest.fixture(scope="module")
def unruly(start_module_daemon):
    secrets = {"KEVAL_TOKEN": "hunter2", "KEVAL_VISIBLE": "yes"}
    return start_module_daemon(*unruly_flags(*ACTS, *OTHERS), env=secrets)


@pytest.mark.parametrize("act", ACTS)
def test_misbehaviour_gets_its_verdict_and_the_next_job_runs(unruly, act):
    verdict, words = ACTS[act]
    backend = name_of(act)
    job = unruly.job(**PROVOKE, backend=backend, timeout_s=0.2 if "timed" in words else 30)
    assert (job["verdict"], words in job["summary"]) == (verdict, True), job["summary"]
    if verdict == "fail":
        assert job["checks"]["completed"] == "fail"
        assert job["checks"]["values"] != "pass"
    assert unruly.job(**SMALL, backend=backend)["verdict"] == "pass"


@pytest.mark.parametrize("act", ["leave_writer", "need_helper"])
def test_the_processes_that_a_call_starts_end_with_it(unruly, act):
    started = {int(pid) for pid in unruly.job(**PROVOKE, backend=act)["log"].split()}
    assert started
    assert not started & {pid for pid, _, _ in living()}


def test_a_process_that_outlives_a_crash_cannot_reach_later_jobs(unruly):
    backend = "leave_writer_and_abort"
    writer = int(unruly.job(**PROVOKE, backend=backend)["log"].split()[0])

    def tensor_files(pid):
        lines = Path(f"/proc/{pid}/maps").read_text().splitlines()
        return {line.split()[4] for line in lines if "keval-tensor" in line}

    try:
        assert unruly.job(**SMALL, backend=backend)["verdict"] == "pass"
        assert tensor_files(writer)
        assert not tensor_files(writer) & tensor_files(unruly.process.pid)
    finally:
        os.kill(writer, signal.SIGKILL)


def test_a_process_started_while_loading_serves_every_call(unruly):
    job = unruly.job(**PROVOKE, backend="load_need_helper")
    assert job["verdict"] == "pass"
    assert [int(pid) in {pid for pid, _, _ in living()} for pid in job["log"].split()] == [True]


def test_a_plugin_is_not_external_for_being_named_so(start_daemon):
    daemon = start_daemon("--plugin", f"external_lib={BUILD / 'example.so'}")
    assert daemon.job(**SMALL, backend="external_lib")["verdict"] == "pass"
    custom = {**SMALL, "op": "custom:mine", "backend": "external_lib"}
    assert daemon.request("POST", "/v1/jobs", custom)[0] == 422


def test_a_plan_gives_up_on_a_kernel_that_hangs(unruly):
    job = unruly.job(op="neg", backend="hang", timeout_s=0.2)
    assert job["verdict"] == "fail"
    assert job["probes"]["fail"] < 5


def test_the_log_keeps_both_ends_and_belongs_to_one_job(unruly):
    log = unruly.job(**PROVOKE, backend="chatter")["log"]
    assert log.startswith("first words\n")
    assert log.endswith("last words\n")
    assert "bytes left out" in log
    assert len(log) < 9000
    assert not unruly.job(**SMALL, backend="chatter").get("log")


def test_a_crash_leaves_its_last_words_and_a_backtrace(unruly):
    log = unruly.job(**PROVOKE, backend="follow_null")["log"]
    assert "about to crash" in log
    assert "keval-runner(" in log


def test_the_token_is_kept_from_plugins(unruly):
    log = unruly.job(**PROVOKE, backend="print_environment")["log"]
    assert "KEVAL_VISIBLE=yes" in log
    assert "hunter2" not in log


def test_nothing_that_it_holds_can_be_truncated(unruly):
    assert not unruly.job(**PROVOKE, backend="truncate_descriptors").get("log")


def test_bounds_are_skipped_for_an_unguarded_call(unruly):
    job = unruly.job(**PROVOKE, backend="unguarded")
    assert (job["verdict"], job["checks"]["bounds"]) == ("pass", "skipped")


def test_a_runner_serves_many_jobs_and_is_replaced_if_it_dies_between_them(unruly):
    def runner():
        job = unruly.job(**PROVOKE, backend="print_pid")
        assert job["verdict"] == "pass", job["summary"]
        return int(job["log"].split()[0])

    first = runner()
    assert runner() == first
    os.kill(first, signal.SIGKILL)
    eventually(
        lambda: not group_size(first) and len(list(Path(f"/proc/{first}/task").iterdir())) == 1
    )
    assert runner() != first


@pytest.mark.parametrize(("act", "words"), [("abort", "SIGABRT"), ("exit_well", "exited")])
def test_dying_while_loading_is_an_error(unruly, act, words):
    job = unruly.job(op="neg", backend=f"load_{act}")
    assert job["verdict"] == "error"
    assert "won't load" in job["summary"]
    assert words in job["summary"]


def test_other_jobs_pass_a_hung_one_and_cancelling_ends_its_processes(start_daemon):
    daemon, job, runner = start_hanging(start_daemon)
    assert daemon.job(**SMALL)["verdict"] == "pass"
    daemon.ok("POST", f"/v1/jobs/{job['id']}/cancel")
    assert daemon.finish("jobs", job)["state"] == "cancelled"
    eventually(lambda: not group_size(runner))


@pytest.mark.parametrize("end", ["kill", "stop"])
def test_a_hung_runner_and_its_child_die_with_the_daemon(start_daemon, end):
    daemon, _, runner = start_hanging(start_daemon)
    getattr(daemon, end)()
    eventually(lambda: not group_size(runner))


@pytest.mark.heavy
def test_each_rebuild_is_picked_up_or_explained(start_daemon, tmp_path):
    path, source = tmp_path / "mine.so", tmp_path / "mine.c"
    daemon = start_daemon("--plugin", path)

    def refusal():
        job = daemon.job(**SMALL, backend="mine")
        assert job["verdict"] == "error"
        return job["summary"]

    assert "No such file" in refusal()
    path.write_text("this is no library, whatever its name may say. " * 9)
    assert "mine.so: invalid ELF header" in refusal()
    source.write_text("int other;")
    compile_c(path, source)
    assert "keval_run_v1" in refusal()
    source.write_text("int absent(void); int keval_run_v1(void) { return absent(); }")
    compile_c(path, source)
    assert "undefined symbol: absent" in refusal()

    example = (ROOT / "kernels/plugins/example.c").read_text()
    jobs = []
    for text in example, example.replace("rest + b", "rest"), example:
        source.write_text(text)
        compile_c(tmp_path / "new.so", source, "-lm")
        path.write_bytes((tmp_path / "new.so").read_bytes())  # in place, under the old runner
        jobs.append(daemon.job(op="remainder", backend="mine"))
    assert [job["verdict"] for job in jobs] == ["pass", "fail", "pass"]
    hashes = [job["env"]["backend_hash"] for job in jobs]
    assert hashes[0] == hashes[2] != hashes[1]


def test_a_library_beside_the_plugin_is_found_by_origin(start_daemon, tmp_path):
    (tmp_path / "helper.c").write_text("int helper(void) { return 1; }")
    (tmp_path / "mine.c").write_text("int helper(void); int keval_run_v1() { return helper(); }")
    compile_c(tmp_path / "libhelper.so", tmp_path / "helper.c")
    linking = [f"-L{tmp_path}", "-lhelper", "-Wl,-rpath,$ORIGIN"]
    compile_c(tmp_path / "mine.so", tmp_path / "mine.c", *linking)
    daemon = start_daemon("--plugin", tmp_path / "mine.so")
    assert daemon.job(**SMALL, backend="mine")["verdict"] == "skip"


def test_a_folder_registers_each_library(start_daemon, tmp_path):
    for name in "one.so", "two.so", "notes.txt", ".hidden.so":
        shutil.copy(BUILD / "example.so", tmp_path / name)
    daemon = start_daemon("--plugin-dir", tmp_path)
    names = [item["name"] for item in daemon.get("/v1/backends")["items"]]
    assert [name for name in names if not name.startswith(("builtin", "external"))] == [
        "one",
        "two",
    ]
    assert daemon.job(**SMALL, backend="two")["verdict"] == "pass"
    assert daemon.job(op="remainder", dtype="float16", backend="two")["verdict"] == "skip"


def test_a_plugin_of_the_first_revision_gets_only_the_calls_that_it_knew(start_daemon, tmp_path):
    (tmp_path / "old.c").write_text("int keval_run_v1(void *call) { return 2; }\n")
    for name, source in (("old", "old.c"), ("new", ROOT / "kernels/plugins/example.c")):
        command = ["cc", "-shared", "-fPIC", f"-I{ROOT}/kernels/abi", source, "-o", f"{name}.so"]
        subprocess.run([*command, "-lm"], cwd=tmp_path, check=True)
    daemon = start_daemon("--plugin-dir", tmp_path)
    for spec in (
        {"op": "add", "inputs": [{"dtype": "float32"}, {"dtype": "int8"}]},
        {"op": "add", "dtype": "uint32"},
        {"op": "add", "in_place": True},
        {"op": "sum", "dtype": "int32", "output": {"dtype": "int32"}},
        {"op": "matmul", "dtype": "int8"},
        {"op": "layer_norm", "outputs": [{}, {}]},
    ):
        old, new = (daemon.job(**spec, shape=[2, 2], backend=name) for name in ("old", "new"))
        assert old["verdict"] == new["verdict"] == "skip"
        assert "rebuild" in old["summary"] and "rebuild" not in new["summary"]
    for spec in (
        {"op": "cast", "output": {"dtype": "int8"}},
        {"op": "sum", "dtype": "uint8"},
        {"op": "true_divide", "dtype": "int32"},
        *({"op": op} for op in ("where", "argmax", "matmul", "layer_norm", "normal")),
    ):
        assert daemon.job(**spec, shape=[2, 2], backend="old")["verdict"] == "fail"
