"""A bench job's calls: a function and its baseline in turns. The daemon draws each call's inputs,
judges the outputs that it is sent, and works out the figures."""

import secrets
import time

from keval._case_data import CaseData
from keval._client import Client
from keval._http import Document, KevalError
from keval._kernel import Kernel, Manner
from keval._probing import Probing
from keval._repeats import Calls
from keval._watch import Watch

# As in the daemon, whose numbers for the calls these are.
_FEWEST_ROUNDS, _MOST_ROUNDS, _MOST_WARM_UPS = 8, 1000, 24
_FIRST_BASELINE_CALL, _FIRST_WARM_UP_CALL = _MOST_ROUNDS, 2 * _MOST_ROUNDS
_FEWEST_JUDGED, _JUDGING_RATE, _WARM_UP_SHARE = 4, 8, 0.05


class Rounds(Probing):
    """Between the job's untimed call and the upload of its output, which ends the job."""

    def __init__(
        self, client: Client, job: Document, kernel: Kernel, watch: Watch, baseline: Kernel | None
    ) -> None:
        super().__init__(client, job, kernel, watch)
        self._pair = [kernel, baseline] if baseline else [kernel]
        self._times: list[list[tuple[int, int]]] = [[] for _ in self._pair]
        self._judged = 0
        self._budget_s = job["spec"]["bench"]["budget_s"]
        self._manner = Manner(job["spec"]["bench"]["caches"])

    def _call(self, case: Document, data: CaseData) -> Calls:
        calls = super()._call(case, data)
        self._watch.begin_case(None)
        try:
            self._run_rounds(case)
        finally:
            self._watch.end_case()
        for field, times in zip(("times", "baseline_times"), self._times, strict=False):
            host, device = zip(*times, strict=True)
            calls.report[field] = {"kernel_ns": host, "device_ns": device if all(device) else None}
        return calls

    def _run_rounds(self, case: Document) -> None:
        began = time.monotonic()
        for number in range(_MOST_WARM_UPS):
            if number >= 2 and time.monotonic() - began > _WARM_UP_SHARE * self._budget_s:
                break
            self._round(case, _FIRST_WARM_UP_CALL + 2 * number, 1)
        for number in range(_MOST_ROUNDS):
            has_enough = number >= _FEWEST_ROUNDS and self._judged >= _FEWEST_JUDGED
            if has_enough and time.monotonic() - began > self._budget_s:
                break
            self._round(case, number, _FIRST_BASELINE_CALL)

    def _round(self, case: Document, number: int, to_baseline: int) -> None:
        """A coin gives the order, so that noise favours neither."""
        for side in list(range(len(self._pair)))[:: secrets.choice((1, -1))]:
            try:
                self._time(case, side, number + side * to_baseline)
            except Exception as error:
                if side and not isinstance(error, KevalError):
                    raise KevalError(f"the baseline failed in a timed call: {error}") from error
                raise

    def _time(self, case: Document, side: int, number: int) -> None:
        kernel = self._pair[side]
        seed = {"seed": self._sampler_seed(case, number)} if kernel.is_sampler else {}
        timed = case | {"probe": number, "spec": case["spec"] | seed}
        outputs = kernel.run(timed, CaseData(self._client, self._job, timed).inputs, self._manner)
        if number >= _FIRST_WARM_UP_CALL:
            return
        self._times[side].append((kernel.last_call_ns, kernel.last_device_ns))
        if side == 0 and secrets.randbelow(max(number, 2 * _JUDGING_RATE)) < _JUDGING_RATE:
            self._judged += 1
            self._upload(outputs, number)

    @staticmethod
    def _sampler_seed(case: Document, number: int) -> int:
        """Its draws are judged by their law, which is the same for every seed."""
        return (int(case["spec"]["seed"]) + 2 + number) % (1 << 64)
