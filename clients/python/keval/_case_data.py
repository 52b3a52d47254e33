"""A case's tensors as the daemon has them, each fetched when it is first needed."""

import functools

import numpy as np

from keval._arrays import Bytes
from keval._client import Client
from keval._http import Document


class CaseData:
    def __init__(self, client: Client, job: Document, case: Document) -> None:
        self._client, self._job, self._case = client, job, case
        self._expected: dict[int, Bytes] = {}

    @functools.cached_property
    def inputs(self) -> list[Bytes]:
        return [self._fetch(f"inputs/{k}") for k in range(len(self._case["tensors"]["inputs"]))]

    def expected(self, j: int) -> Bytes:
        if j not in self._expected:
            self._expected[j] = self._fetch(f"expected/{j}" if j else "expected")
        return self._expected[j]

    def _fetch(self, name: str) -> Bytes:
        data = self._client.tensor(self._job, name, probe=self._case.get("probe"))
        return np.frombuffer(data, np.uint8)
