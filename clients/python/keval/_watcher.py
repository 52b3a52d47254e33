"""A process that watches its parent's calls, since a crashed or hung Python can report nothing.

It reads facts from stdin, a JSON object to a line. One starts with each check, so it imports the
package only once there is a death to record.
"""

import json
import os
import select
import signal
import sys
import time
from typing import Any

# Ignored by default, so one that comes after the call has ended does no harm.
INTERRUPT = signal.SIGURG

_POLL_S = 0.05


def _await_death(parent: int) -> dict[str, Any]:
    """The last facts, with `killed` if a call had to be ended with its process."""
    facts: dict[str, Any] = {}
    unread, interrupted = b"", None
    while True:
        is_orphan = os.getppid() != parent  # the parent's forks may keep stdin from ending
        if select.select([0], [], [], _POLL_S)[0]:
            chunk = os.read(0, 1 << 16)
            if not chunk:
                return facts
            *lines, unread = (unread + chunk).split(b"\n")
            for line in lines:
                facts |= json.loads(line)
        elif is_orphan:
            return facts
        elif (deadline := facts.get("deadline")) and time.monotonic() >= deadline:
            if interrupted is None or interrupted < deadline:
                interrupted = time.monotonic()
                os.kill(parent, INTERRUPT)
            elif time.monotonic() >= interrupted + facts["grace_s"]:
                os.kill(parent, signal.SIGKILL)
                return facts | {"killed": True}


def _main() -> None:
    facts = _await_death(int(sys.argv[1]))
    if "path" in facts:
        sys.path[:] = facts["path"]
        from keval._deaths import record

        record(facts)


if __name__ == "__main__":
    _main()
