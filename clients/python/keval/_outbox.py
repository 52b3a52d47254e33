"""A job's outputs and reports on their way to the daemon."""

import json

from keval import _bundle
from keval._arrays import Bytes
from keval._client import Client
from keval._http import Document, Pieces, plain
from keval._watch import Watch

# The daemon flushes its disk for each bundle.
_BUNDLE_BYTES = 2 << 20


class Outbox:
    """It sends them in bundles. The watcher has a copy of those that wait, in case of a crash."""

    def __init__(self, client: Client, job: Document, watch: Watch) -> None:
        self._client, self._job, self._watch = client, job, watch
        self._waiting = bytearray()
        watch.forget_parts()

    def add_tensor(self, probe: int | None, name: str, storage: Bytes) -> None:
        self._add(probe, name, storage.data)

    def add_report(self, probe: int | None, fields: Document) -> None:
        self._add(probe, "report", memoryview(json.dumps(plain(fields)).encode()))

    def flush(self) -> Document:
        """The job, which has its verdict if that was the last that it awaited."""
        if self._waiting:
            self._send([])
        return self._job

    def _add(self, probe: int | None, name: str, data: memoryview) -> None:
        pieces = _bundle.part(name if probe is None else f"probes/{probe}/{name}", data)
        if len(self._waiting) + data.nbytes > _BUNDLE_BYTES:
            self._send(pieces)
        else:
            part = b"".join(pieces)
            self._waiting += part
            self._watch.keep_part(part)

    def _send(self, last: list[bytes | memoryview]) -> None:
        self._job = self._client.upload(self._job, "bundle", Pieces([self._waiting, *last]))
        self._waiting = bytearray()
        self._watch.forget_parts()
