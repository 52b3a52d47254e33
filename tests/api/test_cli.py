"""keval's commands that judge one kernel: check, submit, compare, replay and shrink."""

import json
import os
import pty
import re
import shlex
import shutil
import signal
import subprocess

import numpy as np
import pytest
from command_line import EXAMPLE, Keval, children_of, has_ended, mutant, replay_line
from harness import BUILD, SMALL, eventually, pack

pytestmark = pytest.mark.numerics  # keval has one thread

HOSTILE = "\x1b]0;x\x07\x9b2J\u202e'\"$(touch ran)`touch ran`\n"


@pytest.fixture
def keval(tmp_path, shared_daemon):
    return Keval(tmp_path, shared_daemon.url)


def on_terminal(keval, *words, **options):
    ours, theirs = pty.openpty()
    with keval.start(*words, stdout=theirs, stderr=theirs, **options):
        os.close(theirs)
        shown = b""
        with pytest.raises(OSError):  # how a closed terminal reads
            while True:
                shown += os.read(ours, 65536)
    os.close(ours)
    return shown.decode()


@pytest.mark.heavy
def test_check_covers_the_dtypes_that_the_kernel_offers(keval):
    jobs = keval.json("check", "REMAINDER", "--plugin", EXAMPLE)["items"]
    verdicts = {job["spec"]["dtype"]: job["verdict"] for job in jobs}
    assert list(verdicts) == keval.json("ops", "remainder")["dtypes"]
    assert verdicts == dict.fromkeys(verdicts, "skip") | {"float32": "pass"}
    assert {job["spec"]["backend"] for job in jobs} == {"example"}
    assert len({job["spec"]["seed"] for job in jobs}) == 1


@pytest.mark.parametrize(
    "words",
    [
        ["check", "exp"],
        ["check", "remainder", "exp"],
        ["check", "remainder", "--dtype", "fp32,fp16"],
        ["submit", "exp"],
    ],
)
@pytest.mark.heavy
def test_what_was_not_judged_is_not_a_pass(keval, words):
    output = keval(*words, "--shape", 8, "--plugin", EXAMPLE, status=2).stdout
    assert "skip" in output and not output.splitlines()[-1].startswith("pass")


def test_check_takes_every_op(keval):
    output = keval("check", "*", "--shape", 8, "--dtype", "fp32", "--plugin", EXAMPLE).stdout
    assert re.findall(r"^(\w+) +(\w+) +float32", output, re.MULTILINE) == [("pass", "remainder")]


def test_a_plugin_that_will_not_load_is_trouble(keval):
    keval.write("broken.so", "not a library")
    assert "broken.so" in keval("check", "exp", "--plugin", "./broken.so", status=2).stdout


@pytest.mark.heavy
def test_a_failure_shows_its_cause_and_a_line_that_replays_it(keval):
    folder = keval.folder / HOSTILE.replace(",", "")
    folder.mkdir()
    shutil.copy(BUILD / "elementwise.so", folder)
    plugin = f"mine={folder}/elementwise.so,no_tail_loop"
    output = keval("check", "remainder", "--dtype", "fp32", "--plugin", plugin, status=1).stdout
    assert re.search(r"^  cause .*written", output, re.MULTILINE) and "  smallest " in output
    assert output.replace("\n", "").isprintable()

    again = keval("-c", replay_line(output) + " --json", program="bash", status=1)
    job = json.loads(again.stdout)
    assert job["stats"]["elements"] < 64 and job["diagnosis"][0]["detail"] in output
    assert not (keval.folder / "ran").exists()


def test_shrink_finds_the_first_length_that_fails(keval):
    spec = {"op": "add", "shapes": [[70001]], "seed": 1, "inputs": [{"offset": 3}, {}]}
    job = keval.json("shrink", spec, "--plugin", mutant("count_in_16_bits"), status=1)
    assert job["spec"]["shapes"] == [[65537]] * 2
    assert "offset" not in job["spec"]["inputs"][0]


def test_shrink_reduces_a_saved_result_to_one_element(keval):
    kernel = ["--plugin", mutant("fmod_for_remainder")]
    saved = keval.json("check", "remainder", "--dtype", "i32", "--shape", "9x70", *kernel, status=1)
    job = keval.json("shrink", keval.write("saved.json", saved), *kernel, status=1)
    ((a,), (b,)) = (tensor["values"] for tensor in job["spec"]["inputs"])
    assert (job["spec"]["shapes"], job["worst"][0]["expected"]) == ([[1], [1]], a % b)
    assert "nothing to shrink" in keval("shrink", "saved.json", "--backend", "builtin").stderr


@pytest.mark.heavy
def test_exec_takes_a_whole_plan(keval):
    command = "[ $(wc -c <{dir}/input0.bin) -lt 9 ] || exit 77; "
    command += keval.board(
        "job['dtype'] == 'int8' or sys.exit(77); write(0, [~x for x in read(0)])"
    )
    (job,) = keval.json("check", "bitwise_not", "--dtype", "int8", "--exec", command)["items"]
    assert job["verdict"] == "pass" and job["probes"]["pass"] > 5 and job["probes"]["skip"] > 0
    words = ["--shape", "2,3", "--exec", command, "--backend", "board"]
    jobs = keval.json("check", "bitwise_not", *words)["items"]
    judged = [(j["spec"]["dtype"], j["spec"]["backend"]) for j in jobs if j["verdict"] == "pass"]
    assert judged == [("int8", "external:board")]


@pytest.mark.parametrize(
    ("command", "status", "words"),
    [
        ("cp {dir}/input0.bin {dir}/output.bin", 1, ["wrong"]),
        ('head -c 12 /dev/zero >"$KEVAL_DIR"/output.bin', 1, ["32 bytes", "12"]),
        ("true", 1, ["no output.bin"]),
        ("printf 'bad \\377 core' >&2; exit 3", 1, ["exited with 3", "core"]),
        ("kill -SEGV $$", 1, ["Segmentation"]),
        ("./absent", 2, ["absent"]),
        ("exit 69", 2, ["69"]),
        ('test -z "$KEVAL_TOKEN" && exit 77', 2, ["77"]),
    ],
)
def test_exec_says_what_went_wrong(keval, command, status, words):
    arguments = ["submit", "neg", "--shape", 8, "--exec", command]
    job = keval.json(*arguments, status=status, env={"KEVAL_TOKEN": "secret"})
    assert all(word in job["summary"] for word in words), job["summary"]


def test_exec_ends_a_plan_at_a_time_out_and_leaves_no_process(keval):
    command = "sleep 600 & echo $! >>pids; wait"
    job = keval.json("submit", "neg", "--exec", command, "--timeout", 0.5, status=1)
    assert job["probes"]["fail"] == 1 and job["probes"]["skip"] == job["probes"]["total"] - 1
    eventually(lambda: has_ended(int((keval.folder / "pids").read_text())))


def test_a_device_lost_in_mid_plan_is_no_pass(keval):
    command = (
        "mkdir once || exit 255; head -c $(wc -c <{dir}/input0.bin) /dev/zero >{dir}/output.bin"
    )
    job = keval.json(
        "submit",
        {"op": "neg", "dtype": "int8", "inputs": [{"values": [0]}]},
        "--exec",
        command,
        status=2,
    )
    assert (job["verdict"], job["probes"]["pass"], job["probes"]["error"]) == ("error", 1, 1)


def test_compare_takes_headerless_files(keval):
    keval.write("x.bin", pack("bfloat16", [-1, 0, 2, 0] * 2))
    keval.write("v.bin", pack("bfloat16", [0.5] * 8))
    keval.write("y.bin", pack("bfloat16", [0, 0.5, 1, 0.5] * 2))
    case = shlex.split("compare --op heaviside --dtype bf16 --shape 2,4 --input x.bin")
    keval(*case, "--input", "v.bin", "--output", "y.bin")
    keval(*case, "--scalar", 0.5, "--output", "y.bin")
    assert "[0,0]" in keval(*case, "--input", "v.bin", "--output", "x.bin", status=1).stdout
    assert "needs 2 --input" in keval.refusal(*case, "--output", "y.bin")
    short = keval.write("short.bin", bytes(14))
    message = keval.refusal(*case, "--input", short, "--output", "y.bin")
    assert re.search(r"short\.bin.* 16 bytes.* 14", message)
    assert keval.json("history", "--state", "awaiting_upload")["items"] == []


def test_compare_reads_shapes_and_dtype_from_npy_files(keval):
    a, b = np.arange(-6, 6, dtype="int16").reshape(3, 4), np.array([5, -3, 2, 7], "int16")
    for name, array in {"a": np.asfortranarray(a), "b": b, "y": a % b}.items():
        np.save(keval.folder / name, array)
    job = keval.json(
        *shlex.split("compare --op remainder --input a.npy --input b.npy --output y.npy")
    )
    assert (job["spec"]["dtype"], job["spec"]["shapes"]) == ("int16", [[3, 4], [4]])

    np.save(keval.folder / "real", a.astype("float64"))
    keval("compare", "--op", "cast", "--input", "a.npy", "--output", "real.npy")

    failed = keval.json("replay", job["id"], "--plugin", mutant("fmod_for_remainder"), status=1)
    assert failed["stats"]["mismatches"] == np.sum(a % b != np.fmod(a, b))


def test_compare_with_a_golden_file_and_tiles(keval):
    keval.write("golden.bin", pack("float16", [1, 2, 3, 4]))
    keval.write("y.bin", pack("float16", [1, 2, 3, 4.1]))
    case = shlex.split("compare --op custom:rope --dtype fp16 --shape 4 --golden golden.bin")
    keval(*case, "--output", "y.bin", status=1)
    keval(*case, "--output", "y.bin", "--tolerance", "torch,atol=0.2")

    keval.write("x.bin", pack("float32", [3, 7, 7, 7]))
    keval.write("y.bin", pack("float32", [9, 1]))
    case = shlex.split("compare --op TPOWS --dtype f32 --shape 1,1 --input x.bin --output y.bin")
    case += ["--input-storage", "2,2", "--output-storage", "1,2"]
    assert "--scalar" in keval.refusal(*case)
    assert keval.json(*case, "--scalar", 2, status=1)["checks"]["bounds"] == "fail"
    keval(*case, "--scalar", 2, "--ignore-padding")


def test_padding_may_be_zeros_or_the_golden_files(keval):
    keval.write("golden.bin", pack("float32", [1, 7, 2, 7]))
    case = shlex.split("compare --dtype f32 --shape 2,1 --output-storage 2,2 --golden golden.bin")
    keval(*case, "--output", "golden.bin")
    keval(*case, "--output", keval.write("y.bin", pack("float32", [1, 0, 2, 0])))
    spoilt = keval.write("y.bin", pack("float32", [1, 7, 2, 8]))
    assert "element 3 of its storage" in keval.json(*case, "--output", spoilt, status=1)["summary"]


def test_compare_takes_a_one_byte_float_for_e5m2(keval):
    np.save(keval.folder / "bits", np.array([0x3C, 0x7B], "uint8"))
    keval.write("y.npy", (keval.folder / "bits.npy").read_bytes().replace(b"|u1", b"<f1"))
    case = ["compare", "--golden", "y.npy", "--output", "y.npy"]
    assert keval.json(*case)["spec"]["dtype"] == "float8_e5m2"
    assert "float8_e5m2" in keval.refusal(*case, "--dtype", "float8_e4m3fn")


def test_submit_takes_a_job_however_it_was_saved(keval):
    saved = b"\xef\xbb\xbf" + json.dumps(SMALL, indent=1).replace("\n", "\r\n").encode()
    jobs = [
        keval.json("submit", SMALL),
        keval.json("submit", keval.write("job.json", saved)),
        keval.json("submit", "-", input=json.dumps(SMALL)),
        keval.json("submit", "remainder", "--shape", "(64,)", "--dtype=FP32", "--seed", 1),
    ]
    jobs.append(keval.json("replay", jobs[0]["id"]))
    assert all((job["spec"], job["stats"]) == (jobs[0]["spec"], jobs[0]["stats"]) for job in jobs)
    assert "UTF-16" in keval.refusal("submit", keval.write("wide.json", "{}".encode("utf-16")))
    assert "line 2" in keval.refusal("submit", keval.write("cut.json", '{\n"op":}'))


def test_submit_need_not_wait(keval):
    job = keval("submit", SMALL, "--no-wait").stdout.strip()
    assert job in keval("show", job, "--wait").stdout


@pytest.mark.parametrize(
    ("line", "hint"),
    [
        ("chek exp", "did you mean check"),
        ("check", "needs OP"),
        ("check remaindr", "remainder"),
        ("check exp --dtpye fp32", "--dtype"),
        ("check exp --input typical", "--inputs"),
        ("check exp --dtype", "needs a value"),
        ("check exp --dtype float33", "float32"),
        ("check exp --shape 2,-4", "not a shape"),
        ("check exp --shape 4 --param axis", "NAME=VALUE"),
        ("check exp --shape 4 --tolerance torhc", "torch"),
        ("check exp --seed 1 --seed 2", "twice"),
        ("check exp --backend absent", "absent"),
        ("check exp --backend external", "--exec"),
        ("check exp --threads 1", "--local"),
        ("check exp --local --threads many", "many"),
        ("check exp --plugin a.so --exec b", "give one"),
        ("check exp --plugin a.so --plugin b.so", "--backend"),
        ("check exp --local --server URL", "--server"),
        ("compare --op exp --output absent.bin", "absent.bin"),
        ("submit absent.json", "absent.json"),
        ('replay {"op":"exp","backend":"elsewhere"}', "name the kernel with --plugin"),
        ("--seed 1 --json check exp --seed 2", "twice"),
        ("show ../ops", "not the id"),
        ("show 00000000-0000-7000-8000-000000000000", "no job or run"),
        ("history --local", "--db"),
        ("history exp", "--op"),
        ("check matmul --bounds k", "k:multiple_of=16"),
        ("check matmul --bounds q=3", "its axes are"),
        ("check matmul --bounds k:mx=3", '"max"'),
        ("check matmul --bounds k:min=9,max=3", "no extent"),
        ("check matmul --layouts dense", "contiguous"),
        ("check matmul --rank two", "rank"),
        ("check matmul --min-coverage 50", "from 0 to 1"),
        ("check matmul --dtype f16 --output-dtype int8", "float32 or float16"),
        ("check exp --outputs 2", "1 output"),
        ("check exp --outputs 0", "--outputs"),
        ("check exp --retry-failed 1.5", "whole number"),
    ],
)
def test_mistakes_are_named(keval, line, hint):
    assert hint in keval.refusal(*line.replace("URL", keval.env["KEVAL_SERVER"]).split())


def test_every_command_has_help_that_fits_a_terminal(keval):
    commands = re.findall(r"^  ([a-z]+) ", keval("--help").stdout, re.MULTILINE)
    assert len(commands) == 17
    for command in commands:
        text = keval("help", command).stdout
        assert text.startswith(f"Usage: keval {command} ")
        assert max(map(len, text.splitlines())) <= 80


def test_colour_and_progress_are_for_terminals_and_labels_stay_text(keval):
    words = ["submit", "exp", "--label", f"note={HOSTILE}"]
    shown = on_terminal(keval, *words)
    assert "\x1b[32mpass" in shown and "% exp float32" in shown
    assert re.sub(r"\x1b\[[0-9;]*[mK]|[\r\n]", "", shown).isprintable()
    assert "\x1b[32m" not in on_terminal(keval, *words, "--shape", 4, env={"NO_COLOR": "1"})
    piped = keval(*words, "--shape", 4)
    assert piped.stderr == "" and piped.stdout.replace("\n", "").isprintable()
    assert keval.json(*words, "--shape", 4)["spec"]["labels"] == {"note": HOSTILE}


@pytest.mark.parametrize("words", [["ops"], ["ops", "--json"], ["submit", SMALL], ["--help"]])
def test_output_that_cannot_be_written_is_trouble(keval, words):
    with open("/dev/full", "w") as full:
        assert "cannot write the output: No space" in keval.refusal(*words, stdout=full)
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as unread:
        assert keval.refusal(*words, stdout=unread) == ""


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_the_private_daemon_never_outlives_keval(keval, how):
    with keval.start(
        "submit", "neg", "--local", "--exec", "touch begun; exec sleep 600"
    ) as process:
        eventually((keval.folder / "begun").exists)
        children = children_of(process.pid)
        process.send_signal(how)
    assert process.returncode == -how and len(children) == 2
    eventually(lambda: all(map(has_ended, children)))
    assert how == signal.SIGKILL or list(keval.scratch.iterdir()) == []


def test_the_private_daemon_is_found_on_the_path_and_can_keep_history(keval):
    lone = shutil.copy(BUILD / "keval", keval.folder)
    job = keval.json("submit", SMALL, "--db", "kept.db", "--target", "bench", program=lone)
    assert keval.json("show", job["id"], "--db", "kept.db")["env"]["target"] == "bench"
    assert "kevald" in keval.refusal("ops", "--local", program=lone, env={"PATH": "/absent"})


def test_tokens_and_an_absent_daemon(keval, start_daemon):
    tokens = keval.folder / keval.write("tokens", "write w-0123456789abcdef\n")
    tokens.chmod(0o600)
    guarded = start_daemon("--token-file", tokens)
    assert "KEVAL_TOKEN" in keval.refusal("--server", guarded.url, "ops")
    keval(
        "ops", "--server", f"127.0.0.1:{guarded.port}/", env={"KEVAL_TOKEN": "w-0123456789abcdef\n"}
    )
    guarded.stop()
    assert guarded.url in keval.refusal("submit", SMALL, "--server", guarded.url)


def test_a_daemon_with_tls_needs_its_scheme_and_its_certificate(keval, start_daemon):
    certificate, key = keval.folder / "cert.pem", keval.folder / "key.pem"
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=k -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", *request.split(), "-keyout", key, "-out", certificate], check=True)
    address = f"127.0.0.1:{start_daemon('--tls-cert', certificate, '--tls-key', key).port}"
    assert "use https://" in keval.refusal("ops", "--server", address)
    assert "--cacert" in keval.refusal("ops", "--server", f"https://{address}")
    keval("ops", "--server", f"https://{address}", env={"KEVAL_CACERT": str(certificate)})
