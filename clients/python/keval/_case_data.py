"""A case's tensors as the daemon has them."""

import functools
import itertools
from collections.abc import Iterator

import numpy as np

from keval import _bundle
from keval._arrays import Bytes
from keval._client import Client
from keval._http import Document

# A daemon that has the memory to judge any case has room for this much.
_BATCH_BYTES, _BATCH_CASES = 1 << 20, 1000


class CaseData:
    """Each is fetched when it is first needed."""

    def __init__(self, client: Client, job: Document, case: Document) -> None:
        self._client, self._job, self._case = client, job, case
        self._expected: dict[int, Bytes] = {}

    @functools.cached_property
    def inputs(self) -> list[Bytes]:
        return _inputs_of(self._client, self._job, [self._case])

    def expected(self, j: int) -> Bytes:
        if j not in self._expected:
            name = f"expected/{j}" if j else "expected"
            data = self._client.tensor(self._job, name, probe=self._case.get("probe"))
            self._expected[j] = np.frombuffer(data, np.uint8)
        return self._expected[j]


def with_inputs(client: Client, job: Document, cases: list[Document]) -> Iterator[CaseData]:
    """For a job's cases in their order. Those that are small share an exchange, and the daemon
    draws each batch while the one before is in use."""
    for batch, following in itertools.pairwise([*_batches(cases), []]):
        inputs = iter(_inputs_of(client, job, batch))
        if _have_inputs(following):
            client.prefetch_bundle(job, probe=following[0]["probe"], count=len(following))
        for case in batch:
            data = CaseData(client, job, case)
            data.inputs = list(itertools.islice(inputs, len(case["tensors"]["inputs"])))
            yield data


def _batches(cases: list[Document]) -> list[list[Document]]:
    batches: list[list[Document]] = []
    room = 0
    for case in cases:
        size = sum(_bundle.room_for(each["bytes"]) for each in case["tensors"]["inputs"])
        if not batches or size > room or len(batches[-1]) == _BATCH_CASES:
            batches.append([])
            room = _BATCH_BYTES
        batches[-1].append(case)
        room -= size
    return batches


def _have_inputs(cases: list[Document]) -> bool:
    return any(case["tensors"]["inputs"] for case in cases)


def _inputs_of(client: Client, job: Document, cases: list[Document]) -> list[Bytes]:
    if not _have_inputs(cases):
        return []
    return _bundle.contents(client.bundle(job, probe=cases[0].get("probe"), count=len(cases)))
