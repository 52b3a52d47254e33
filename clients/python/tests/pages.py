"""Runs the code blocks of the manual's pages, as a reader would.

A `python` or `sh` block is run. A `text` block that follows one is what it must print, where `...`
stands for anything and lines may be wrapped. Words after the language say more:

    status=1     the block's last command exits with that
    file=NAME    the block is saved under that name, and not run
    full         only `tests/run full` runs it
    untested     it needs what a test doesn't have, such as the internet or systemd
"""

import contextlib
import doctest
import io
import os
import re
import signal
import socket
import subprocess
from dataclasses import dataclass
from pathlib import Path

import keval

ROOT = Path(__file__).resolve().parents[3]
_BLOCK = re.compile(r"^```(\w+)(.*?)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


@dataclass
class Block:
    language: str
    options: dict[str, str]
    code: str
    shown: str = ""

    def check(self, printed):
        flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
        agrees = doctest.OutputChecker().check_output(f"...{self.shown.strip()}...", printed, flags)
        assert agrees, f"{self.code}\nshould print\n{self.shown}\nbut printed\n{printed}"


def read(page):
    """The blocks to run or save."""
    blocks = []
    for language, words, code in _BLOCK.findall((ROOT / page).read_text()):
        if language == "text":
            blocks[-1].shown = code
        else:
            blocks.append(Block(language, dict(w.partition("=")[::2] for w in words.split()), code))
    left_out = {"untested"} if os.environ.get("KEVAL_TEST_FULL") else {"untested", "full"}
    return [block for block in blocks if not left_out & block.options.keys()]


def run_python(blocks):
    """In this process, which has already paid for importing PyTorch."""
    names = {"__name__": "__main__"}
    chosen = [each for each in blocks if each.language == "python" and "file" not in each.options]
    assert chosen
    for block in chosen:
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            try:
                exec(block.code, names)
            except keval.KernelFailure as failure:
                if not block.shown.startswith("KernelFailure"):
                    raise
                print(f"KernelFailure: {failure}")
        block.check(printed.getvalue())


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return str(taken.getsockname()[1])


def run_shell(blocks, folder):
    """In one shell, so that variables and daemons last. A free port takes the usual one's place."""
    port, script = _free_port(), "trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT\n"
    chosen = [each for each in blocks if each.language == "sh"]
    assert chosen
    for block in blocks:
        if "file" in block.options:
            (folder / block.options["file"]).write_text(block.code)
    for k, block in enumerate(chosen):
        status = block.options.get("status", "0")
        script += f"set {'-e' if status == '0' else '+e'}\n"
        script += f"{{\n{block.code.replace('7411', port)}}} >'{folder}/{k}.log' 2>&1\n"
        script += f"[ $? = {status} ] || exit 1\n"
        if block.code.endswith("&\n"):  # a reader types more slowly than a daemon starts
            script += f"until grep -q {port} '{folder}/{k}.log'; do kill -0 $!; sleep 0.01; done\n"
    env = os.environ | {"XDG_STATE_HOME": str(folder), "XDG_CACHE_HOME": str(folder)}
    shell = subprocess.Popen(["bash", "-c", script], cwd=folder, env=env, start_new_session=True)
    try:
        shell.wait(600)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
    for k, block in enumerate(chosen):
        printed = (folder / f"{k}.log").read_text()
        stopped_here = shell.returncode and not (folder / f"{k + 1}.log").exists()
        assert not stopped_here, f"{block.code}\nended with another status:\n{printed}"
        block.check(printed.replace(port, "7411"))
