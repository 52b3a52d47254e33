"""How far a long check has got, on stderr."""

import os
import sys
import time

from keval import _session

# Seconds before the first report, and between reports.
TERMINAL_PACE_S = (2.0, 0.2)
LOG_PACE_S = (10.0, 30.0)

_ERASE = "\x1b[K"


class Progress:
    """A terminal shows it after the cursor, and it is erased at the end. A log gets lines."""

    def __init__(self, title: str, total: int, shown: bool) -> None:
        self._title, self._total, self._drawn = title, total, False
        session = _session.current
        is_ours = session.stderr is not None and not session.shares_stderr
        self._terminal = session.stderr if is_ours and os.isatty(session.stderr or 0) else None
        self._in_place = self._terminal is not None or bool(sys.stderr and sys.stderr.isatty())
        delay_s, self._interval_s = TERMINAL_PACE_S if self._in_place else LOG_PACE_S
        self._began = time.monotonic()
        self._due = self._began + (delay_s if shown else float("inf"))

    def reach(self, number: int) -> None:
        now = time.monotonic()
        if now < self._due:
            return
        self._due, self._drawn = now + self._interval_s, self._in_place
        text = f"keval: {self._title}: probe {number} of {self._total}, {now - self._began:.0f} s"
        # The cursor is put back, and the text doesn't wrap, so pytest's own line is unharmed.
        self._write(f"\x1b7\x1b[?7l {text}{_ERASE}\x1b[?7h\x1b8" if self._in_place else f"{text}\n")

    def close(self) -> None:
        if self._drawn:
            self._write(_ERASE)

    def _write(self, text: str) -> None:
        if self._terminal is not None:
            os.write(self._terminal, text.encode())
        elif sys.stderr:
            print(text, end="", file=sys.stderr, flush=True)
