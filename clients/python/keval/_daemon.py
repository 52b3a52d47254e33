"""A private kevald that lasts as long as this process."""

import atexit
import os
import shutil
import subprocess
import tempfile
import threading
from pathlib import Path

from keval._http import KevalError

_HOW_TO_GET_ONE = (
    "this keval is the client alone, and needs a kevald. Set KEVAL_SERVER to a running one, such "
    "as http://127.0.0.1:7411, or put kevald on PATH. Or run `pip uninstall keval` and install the "
    "wheel that has everything, which `deploy/bootstrap wheel` writes in a checkout."
)

# The whole wheel's own daemon, which is preferred because it is of this client's version.
_BUNDLED = Path(__file__).parents[1] / "keval_programs/bin/kevald"

# The shell waits for its input to end, so it cleans up even if a kernel crashes Python.
_SUPERVISOR = """
"$1" --listen 127.0.0.1:0 --db "$2" </dev/null 2>"$3/log" &
exec >&-
read -r _
kill $! 2>/dev/null
wait
rm -r -- "$3"
"""

_lock = threading.Lock()
_url: str | None = None

# The private daemon outlasts a crash of Python for as long as another process holds these open.
lifelines: list[int] = []


def private_url() -> str:
    """The private daemon's address. The first call starts it."""
    global _url
    with _lock:
        _url = _url or _start()
        return _url


def _start() -> str:
    program = shutil.which(_BUNDLED) or shutil.which("kevald")
    if program is None:
        raise KevalError(_HOW_TO_GET_ONE)
    folder = Path(tempfile.mkdtemp(prefix="keval-"))
    database = os.environ.get("KEVAL_DB") or folder / "keval.db"
    supervisor = subprocess.Popen(
        ["/bin/sh", "-c", _SUPERVISOR, "keval", program, database, folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | {"PATH": os.environ.get("PATH", "") + os.pathsep + os.defpath},
        start_new_session=True,  # so that it outlasts a Ctrl-C, and hears of the cancelled job
    )
    assert supervisor.stdin and supervisor.stdout
    line = supervisor.stdout.readline()
    if not line.startswith("listening on "):
        log = (folder / "log").read_text(errors="replace").strip()
        supervisor.communicate("\n")
        raise KevalError(f"{program} did not start: {log}")
    lifelines.append(supervisor.stdin.fileno())
    atexit.register(_stop, supervisor, os.getpid())
    return line.split()[-1]


def _stop(supervisor: "subprocess.Popen[str]", owner: int) -> None:
    if os.getpid() == owner:
        lifelines.clear()
        supervisor.communicate("\n")
