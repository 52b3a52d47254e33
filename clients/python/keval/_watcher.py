"""A process that watches its parent's calls, since a crashed or hung Python can report nothing.

It reads facts from stdin, a JSON object to a line. Those that change with each call are in a file,
the slate, so that they don't wake it. One starts with each check, so it imports little until there
is a death to record.
"""

import os
import select
import signal
import struct
import sys
import time

# Ignored by default, so one that comes after the call has ended does no harm.
INTERRUPT = signal.SIGURG

# A call's deadline or 0, its grace and its timeout; whether a case is under way, and its probe; and
# the size of the unsent bundle that follows.
SLATE = struct.Struct("ddd?qq")
NO_PROBE = -1

_POLL_S = 0.05


def _await_death(parent: int, slate: int) -> tuple[bytes, bool]:
    """What it was told, and whether a call had to be ended with its process."""
    told, interrupted = bytearray(), None
    while True:
        is_orphan = os.getppid() != parent  # the parent's forks may keep stdin from ending
        if select.select([0], [], [], _POLL_S)[0]:
            chunk = os.read(0, 1 << 16)
            if not chunk:
                return bytes(told), False
            told += chunk
            continue
        if is_orphan:
            return bytes(told), False
        deadline, grace_s, *_ = SLATE.unpack(os.pread(slate, SLATE.size, 0))
        if not 0 < deadline <= time.monotonic():
            interrupted = None
        elif interrupted is None or interrupted < deadline:
            interrupted = time.monotonic()
            os.kill(parent, INTERRUPT)
        elif time.monotonic() >= interrupted + grace_s:
            os.kill(parent, signal.SIGKILL)
            return bytes(told), True


def _last_state(slate: int) -> dict[str, object]:
    *_, timeout_s, is_calling, probe, unsent_bytes = SLATE.unpack(os.pread(slate, SLATE.size, 0))
    return {
        "timeout_s": timeout_s,
        "calling": is_calling,
        "probe": None if probe == NO_PROBE else probe,
        "unsent": os.pread(slate, unsent_bytes, SLATE.size),
    }


def _main() -> None:
    parent, slate = map(int, sys.argv[1:])
    told, was_killed = _await_death(parent, slate)
    import json
    import site

    lines = told.split(b"\n")[:-1]
    facts = {key: value for line in lines for key, value in json.loads(line).items()}
    if "path" in facts:
        site.main()
        sys.path[:] = facts["path"]
        from keval._deaths import record

        record(facts | _last_state(slate) | {"killed": was_killed})


if __name__ == "__main__":
    _main()
