"""What `make install` writes, and the commands that lead to it.

It lies outside the keval package, so that a command starts without importing NumPy.
"""

import os
import signal
import sys
from typing import NoReturn


def _become(name: str) -> NoReturn:
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    program = os.path.join(os.path.dirname(__file__), "bin", name)
    os.execv(program, [program, *sys.argv[1:]])


def keval() -> NoReturn:
    _become("keval")


def kevald() -> NoReturn:
    _become("kevald")
