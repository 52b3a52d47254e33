"""The HTTP API, a method for each route. Documents are the API's JSON, as dicts."""

import datetime
import os
import uuid
from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import quote, urlencode

from keval._daemon import private_url
from keval._http import Document, Pieces, Transport

_LONG_POLL_S = 30


def _query_text(value: Any) -> str:
    if isinstance(value, datetime.datetime):
        return str(round(value.timestamp() * 1000))
    return ",".join(value) if isinstance(value, list | tuple) else str(value)


def _route(kind: str, document: Document | str, probe: int | None = None) -> str:
    name = document if isinstance(document, str) else document["id"]
    return f"/v1/{kind}/{quote(name, safe='')}" + ("" if probe is None else f"/probes/{probe}")


def _bundle_route(job: Document | str, probe: int | None, count: int) -> str:
    return _route("jobs", job) + (
        "/bundle" if probe is None else f"/bundle?probe={probe}&count={count}"
    )


class Client:
    """Talks to `server`, else $KEVAL_SERVER, else a private kevald from PATH.

    The token defaults to $KEVAL_TOKEN, and `cacert`, a certificate to trust, to $KEVAL_CACERT. A
    job or a run may be given as its id or its document. Failures to reach the daemon, and its
    refusals, raise KevalError; a verdict never does.
    """

    def __init__(
        self,
        server: str | None = None,
        token: str | None = None,
        cacert: str | os.PathLike[str] | None = None,
    ) -> None:
        url = server or os.environ.get("KEVAL_SERVER") or private_url()
        token = token or os.environ.get("KEVAL_TOKEN")
        cacert = cacert or os.environ.get("KEVAL_CACERT")
        self._settings = (url, token, os.path.abspath(cacert) if cacert else None)
        self._transport = Transport(*self._settings)

    @property
    def url(self) -> str:
        return self._transport.url

    def request(self, method: str, path: str, body: Any = None, **query: Any) -> Any:
        """Any route. The reply is parsed if it is JSON. `labels={KEY: VALUE}` filters by label."""
        pairs = [("label", f"{k}:{v}") for k, v in (query.pop("labels", None) or {}).items()]
        pairs += [(key, _query_text(value)) for key, value in query.items() if value is not None]
        target = f"{path}?{urlencode(pairs, quote_via=quote)}" if pairs else path
        creates = method == "POST" and path in ("/v1/jobs", "/v1/runs")
        headers = {"Idempotency-Key": str(uuid.uuid4())} if creates else {}
        return self._transport.send(method, target, body, headers)

    def submit(
        self, spec: Mapping[str, Any] | None = None, /, *, wait: bool = True, **fields: Any
    ) -> Document:
        """Posts a job, and waits until it is judged or needs an upload."""
        body = {**(spec or {}), **fields}
        return self._settle("jobs", wait, "POST", "/v1/jobs", body)

    def job(self, job: Document | str, *, wait: bool = False) -> Document:
        return self._settle("jobs", wait, "GET", _route("jobs", job))

    def cancel(self, job: Document | str) -> Document:
        return self._settle("jobs", True, "POST", _route("jobs", job) + "/cancel")

    def probes(self, job: Document | str) -> list[Document]:
        """A plan's cases."""
        return list(self._items(_route("jobs", job) + "/probes"))

    def tensor(self, job: Document | str, name: str, *, probe: int | None = None) -> bytes:
        """The storage of "inputs/K", "expected/K" or "outputs/K"; ".npy" makes it a NumPy file."""
        return bytes(self.request("GET", f"{_route('jobs', job, probe)}/{name}"))

    def bundle(self, job: Document | str, *, probe: int | None = None, count: int = 1) -> bytes:
        """The inputs of a job, or of `count` probes from `probe` on, as a bundle."""
        return bytes(self.request("GET", _bundle_route(job, probe, count)))

    def prefetch_bundle(
        self, job: Document | str, *, probe: int | None = None, count: int = 1
    ) -> None:
        """Has the daemon make it while this thread does other work."""
        self._transport.ask_early(_bundle_route(job, probe, count))

    def upload(
        self, job: Document | str, name: str, data: bytes | Pieces, *, probe: int | None = None
    ) -> Document:
        """Puts a tensor, raw or .npy, or a "bundle". The upload that completes the job waits for
        its verdict."""
        return self._settle("jobs", True, "PUT", f"{_route('jobs', job, probe)}/{name}", data)

    def report(self, job: Document | str, *, probe: int | None = None, **fields: Any) -> Document:
        """Gives `verdict` and `message` in place of an output, or `device` and timing beside it."""
        return self._settle("jobs", True, "POST", _route("jobs", job, probe) + "/report", fields)

    def shrink(self, job: Document | str, failed: str = "") -> Document:
        """The `next` simpler case to try after a failure, and the `check` that it must fail.
        `failed` has a 1 or a 0 for each case tried so far."""
        return dict(self.request("GET", _route("jobs", job) + "/shrink", failed=failed or None))

    def submit_run(
        self, suite: Mapping[str, Any] | None = None, /, *, wait: bool = True, **fields: Any
    ) -> Document:
        """Posts a suite, and waits for its verdict unless it is open."""
        body = {**(suite or {}), **fields}
        return self._settle("runs", wait and not body.get("open"), "POST", "/v1/runs", body)

    def run(self, run: Document | str, *, wait: bool = False) -> Document:
        return self._settle("runs", wait, "GET", _route("runs", run))

    def close_run(self, run: Document | str) -> Document:
        return self._settle("runs", True, "POST", _route("runs", run) + "/close")

    def cancel_run(self, run: Document | str) -> Document:
        return self._settle("runs", True, "POST", _route("runs", run) + "/cancel")

    def changes(self, run: Document | str, *, baseline: str | None = None) -> Document:
        return dict(self.request("GET", _route("runs", run) + "/changes", baseline=baseline))

    def junit(self, run: Document | str) -> str:
        return bytes(self.request("GET", _route("runs", run) + "/junit")).decode()

    def jobs(self, **filters: Any) -> Iterator[Document]:
        """Newest first, fetching pages as they are needed; so do `runs` and `cases`."""
        return self._items("/v1/jobs", **filters)

    def runs(self, **filters: Any) -> Iterator[Document]:
        return self._items("/v1/runs", **filters)

    def cases(self, **filters: Any) -> Iterator[Document]:
        return self._items("/v1/cases", **filters)

    def history(
        self, group_by: str | Sequence[str] | None = None, **filters: Any
    ) -> list[Document]:
        """Counts of verdicts for each group."""
        return list(self._items("/v1/history", group_by=group_by, **filters))

    def ops(self) -> list[Document]:
        return list(self._items("/v1/ops"))

    def op(self, name: str) -> Document:
        """The catalogue's item for any spelling of an op's name."""
        return dict(self.request("GET", _route("ops", name)))

    def backends(self) -> list[Document]:
        return list(self._items("/v1/backends"))

    def _items(self, path: str, **query: Any) -> Iterator[Document]:
        while True:
            page = self.request("GET", path, **query)
            yield from page["items"]
            query["cursor"] = page.get("next")
            if query["cursor"] is None:
                return

    def _settle(self, kind: str, wait: bool, method: str, path: str, body: Any = None) -> Document:
        document: Document = self.request(method, path, body, wait=_LONG_POLL_S if wait else 0)
        while wait and document["state"] in ("queued", "running"):
            document = self.request("GET", _route(kind, document), wait=_LONG_POLL_S)
        return document
