"""The licence notices of what the wheel holds from other projects, as Debian records them."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

# The first is copied for plugins to include, and the second is compiled into kevald.
HEADERS = ["dlpack/dlpack.h", "Random123/philox.h"]

PREFACE = """\
This wheel holds the following from other projects. Each line gives a file, the notice in this
folder that covers it, and the source package and version that it was built from. Debian publishes
those sources, and `apt-get source NAME=VERSION` fetches one. Where a notice refers to
/usr/share/common-licenses, read common-licenses in this folder.

The libraries are in keval.libs. They are unchanged but for their names and search paths, and are
loaded when a program starts, so you can put another build of one in its place.

"""


def _dpkg_query(*words: str) -> str:
    return subprocess.run(["dpkg-query", *words], capture_output=True, text=True).stdout


def _copy_notice(file: str, folder: Path) -> str | None:
    """Gives the rest of the file's line in the list, or None if no Debian package owns it."""
    owners = _dpkg_query("--search", f"*/{file}") if shutil.which("dpkg-query") else ""
    package = owners.partition(":")[0]
    notice = Path("/usr/share/doc", package, "copyright")
    if not package or not notice.exists():
        return None
    shutil.copy(notice, folder / f"{package}.txt")
    sources = _dpkg_query("--show", "--showformat=${source:Package}=${source:Version}\n", package)
    return f"{package + '.txt':28} {sources.split()[0]}"


def write_notices(libraries: Path, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    originals = [re.sub(r"-[0-9a-f]{8}\.", ".", each.name, count=1) for each in libraries.iterdir()]
    lines = {file: _copy_notice(file, folder) for file in sorted(originals) + HEADERS}
    if any(lines.values()):
        shutil.copytree("/usr/share/common-licenses", folder / "common-licenses")
    if unknown := [file for file, line in lines.items() if not line]:
        print(
            f"Don't pass this wheel on: it lacks notices for {' '.join(unknown)}", file=sys.stderr
        )
    listed = "".join(f"{file:30} {line or 'NO NOTICE FOUND'}\n" for file, line in lines.items())
    (folder / "README.txt").write_text(PREFACE + listed)
