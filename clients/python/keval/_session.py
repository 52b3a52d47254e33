"""Where this process's checks are recorded. The pytest plugin sets it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from keval._client import Client
from keval._http import Document, KevalError


@dataclass
class Session:
    server: str | None = None
    run: str | None = None
    test: str | None = None
    stderr: int | None = None  # a descriptor that pytest doesn't capture
    shares_stderr: bool = False  # with other workers
    results: list[Document] = field(default_factory=list)  # the current test's


current = Session()


def default_client() -> Client:
    return Client(current.server)


def placed(client: Client, spec: Mapping[str, Any]) -> Document:
    """A job's fields, with the run and the test that it belongs to."""
    labels = {"test": current.test[:1000]} if current.test else {}
    run = current.run if client.url == current.server else None
    return {"run": run, **spec, "labels": labels | dict(spec.get("labels") or {})}


@contextmanager
def external_job(client: Client, spec: Mapping[str, Any]) -> Iterator[Document]:
    """A job that awaits its uploads, and is cancelled if they are abandoned."""
    job = client.submit(placed(client, spec))
    try:
        yield job
    except BaseException:
        with suppress(KevalError):
            client.cancel(job)
        raise
