"""The build backend for pip: the client's wheel, with the programs and their libraries added."""

import os
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NoReturn

from notices import write_notices

ROOT = Path(__file__).resolve().parents[2]
LITTER = shutil.ignore_patterns("__pycache__", "build", "*.egg-info")

COMMANDS = """
[console_scripts]
keval = keval_programs:keval
kevald = keval_programs:kevald
"""

# No Python code is compiled, so it suits every version. auditwheel works out the manylinux tag.
DESCRIPTION = f"""\
Wheel-Version: 1.0
Generator: kevald
Root-Is-Purelib: false
Tag: py3-none-linux_{platform.machine()}
"""


def _run(*words: str | Path, folder: Path = ROOT) -> None:
    """A command that fails has said why, and a traceback would bury that."""
    if status := subprocess.run(words, cwd=folder).returncode:
        sys.exit(status)


def _only(folder: Path, pattern: str) -> Path:
    [found] = folder.glob(pattern)
    return found


def _unpack(folder: Path) -> Path:
    """Unpacks the one wheel in a folder."""
    _run(sys.executable, "-m", "wheel", "unpack", _only(folder, "*.whl"), "--dest", folder / "tree")
    return _only(folder / "tree", "*")


def _pack(tree: Path, folder: Path) -> Path:
    folder.mkdir()
    _run(sys.executable, "-m", "wheel", "pack", tree, "--dest-dir", folder)
    return _only(folder, "*.whl")


def _build_client(folder: Path) -> Path:
    shutil.copytree(ROOT / "clients/python", folder, ignore=LITTER)
    build = "from setuptools import build_meta; build_meta.build_wheel('.')"
    _run(sys.executable, "-c", build, folder=folder)
    return _unpack(folder)


def _add_programs(tree: Path) -> None:
    prefix, metadata = tree / "keval_programs", _only(tree, "*.dist-info")
    shutil.copytree(ROOT / "deploy/wheel/keval_programs", prefix, ignore=LITTER)
    jobs = f"--jobs={len(os.sched_getaffinity(0))}"
    _run("make", "--silent", jobs, "install-for-wheel", f"DESTDIR={prefix}", folder=ROOT / "build")

    # These go under the environment's own prefix, where the shell and man look.
    for installed, scheme in [
        ("bin/keval-farm", "scripts/keval-farm"),
        ("share/man", "data/share/man"),
        ("share/bash-completion", "data/share/bash-completion"),
    ]:
        os.renames(prefix / installed, metadata.with_suffix(".data") / scheme)

    with (metadata / "entry_points.txt").open("a") as entry_points:
        entry_points.write(COMMANDS)
    (metadata / "WHEEL").write_text(DESCRIPTION)


def _bundle_libraries(wheel: Path, folder: Path) -> Path:
    """auditwheel gives each library a name of its own, so that none clashes with another's."""
    uncompressed = "--zip-compression-level=0"  # as it is packed again
    _run(sys.executable, "-m", "auditwheel", "repair", uncompressed, "--wheel-dir", folder, wheel)
    tree = _unpack(folder)
    write_notices(tree / "keval.libs", _only(tree, "*.dist-info") / "licenses")
    return tree


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: str | None = None
) -> str:
    _run("bash", "deploy/bootstrap", "configure")
    with tempfile.TemporaryDirectory(prefix="keval-wheel-") as name:
        scratch = Path(name)
        tree = _build_client(scratch / "client")
        _add_programs(tree)
        tree = _bundle_libraries(_pack(tree, scratch / "bare"), scratch / "bundled")
        return Path(shutil.copy(_pack(tree, scratch / "whole"), wheel_directory)).name


class UnsupportedOperation(Exception):
    """The name by which a frontend knows that it should go straight to the wheel."""


def build_sdist(sdist_directory: str, config_settings: object = None) -> NoReturn:
    raise UnsupportedOperation("`make dist` writes the source tarball, which pip can install")
