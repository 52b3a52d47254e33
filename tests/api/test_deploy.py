"""What `make install` ships: units, man pages and completion."""

import re
import shutil
import subprocess

import pytest
from command_line import user_environment
from harness import BUILD, ROOT, SMALL

pytestmark = pytest.mark.release_only

DEPLOY = ROOT / "deploy"


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")


def output_of(*command, input=None, **env):
    done = subprocess.run(
        command, env=user_environment(**env), input=input, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


@needs("systemd-analyze")
def test_units_verify_and_the_daemon_is_confined(tmp_path):
    for unit in (DEPLOY / "systemd").glob("*.[st]*"):
        text = re.sub(
            r"(?<=ExecStart=)\S+",
            lambda name: shutil.which(name[0], path=user_environment()["PATH"]),
            unit.read_text(),
        )
        (tmp_path / unit.name).write_text(text)
    units = [tmp_path / name for name in ("kevald.service", "keval-nightly@ci.timer")]
    assert "keval" not in output_of("systemd-analyze", "verify", "--man=no", *units)
    output_of("systemd-analyze", "security", "--offline=yes", "--threshold=20", units[0])


def test_the_daemon_takes_the_packaged_settings(start_daemon):
    assert (
        start_daemon("--config", DEPLOY / "systemd/kevald.conf").job(**SMALL)["verdict"] == "pass"
    )


@needs("groff")
@pytest.mark.parametrize("command", ["keval run", "keval compare", "kevald", "keval-farm"])
def test_man_pages_are_well_formed_and_have_every_option(command):
    page = output_of(
        "groff", "-man", "-ww", "-Tascii", "-P-cbou", BUILD / f"{command.split()[0]}.1"
    )
    options = re.findall(r"^  (--[\w-]+)", output_of(*command.split(), "--help"), re.MULTILINE)
    assert "warning:" not in page and len(options) > 5
    assert all(re.search(rf"^ +{option}\b", page, re.MULTILINE) for option in options)


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("keval sh", "shrink show"),
        ("keval run --sh", "--shard"),
        ("keval check rem", "remainder"),
        ("keval check exp --dtype bf", "bfloat16"),
        ("keval serve --li", "--listen"),
        ("keval path in", "include"),
        ("kevald --tls", "--tls-cert --tls-key"),
    ],
)
def test_completion(line, offered):
    script = """. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        $(complete -p "$1" | grep -o '_keval\\w*') "$1" "${@: -1}" "${@: -2:1}"
        echo "${COMPREPLY[*]}" """
    assert (
        output_of("bash", "-c", script, DEPLOY / "completion/keval", *line.split()).strip()
        == offered
    )


@pytest.mark.parametrize("program", ["kevald", "keval", "keval-runner"])
def test_the_programs_need_no_more_than_glibc_2_34(program):
    """configure promises that, and the wheel runs on Red Hat 9 and Ubuntu 22.04 because of it."""
    needed = re.findall(r"GLIBC_2\.(\d+)\S* +(\w+)", output_of("objdump", "-T", BUILD / program))
    assert needed and [name for minor, name in needed if int(minor) > 34] == []


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a git clone")
def test_the_tarball_has_every_file(tmp_path):
    output_of("make", "-C", BUILD, "distdir", f"distdir={tmp_path / 'dist'}")
    tracked = output_of("git", "-C", ROOT, "ls-files", "--", ":!*.gitignore").splitlines()
    assert tracked and [name for name in tracked if not (tmp_path / "dist" / name).exists()] == []
