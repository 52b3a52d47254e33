"""A Debian 12 system that has Python and none of the build's packages."""

import os
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
BARE = BUILD / "bare-debian"

# The mounts and every process end with the command, which has namespaces of its own.
_ENTER = """
mount -t overlay overlay -o "lowerdir=$1,upperdir=$2/changes,workdir=$2/work" "$2/root" &&
    mount -t proc proc "$2/root/proc" &&
    exec chroot --userspec="$3:$3" "$2/root" env -i HOME=/home/user \
        PATH=/home/user/env/bin:/usr/bin:/usr/sbin bash -euo pipefail -c "cd; $4"
"""
USER = 1000


def run(*command, status=0, **options):
    """Gives all that the command printed."""
    env = {name: text for name, text in os.environ.items() if not name.startswith("KEVAL_")}
    env.pop("PYTHONPATH", None)
    done = subprocess.run(
        list(map(str, command)),
        env=env | options.pop("env", {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        **options,
    )
    assert done.returncode == status, done.stdout
    return done.stdout


def _make_bare():
    partial = BARE.with_suffix(".partial")
    shutil.rmtree(partial, ignore_errors=True)
    run("debootstrap", "--variant=minbase", "--include=python3-venv", "bookworm", partial)
    partial.rename(BARE)


class DebianRoot:
    """Calling it runs a script there. Its changes last as long as `folder`."""

    def __init__(self, folder):
        if not BARE.exists():
            _make_bare()
        self.folder, self.files = folder, folder / "changes"
        self.home = self.files / "home/user"
        for each in (self.home, folder / "work", folder / "root"):
            each.mkdir(parents=True)
        os.chown(self.home, USER, USER)

    def __call__(self, script, user=USER, status=0):
        apart = ["unshare", "--mount", "--pid", "--kill-child"]
        enter = ["sh", "-c", _ENTER, "sh", BARE.resolve(), self.folder, user, script]
        return run(*apart, *enter, status=status, timeout=600)
