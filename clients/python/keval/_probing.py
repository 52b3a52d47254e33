"""Running a job's cases on a function, and telling the daemon how each went."""

from contextlib import closing

from keval._arrays import Bytes
from keval._case_data import CaseData, with_inputs
from keval._client import Client
from keval._deaths import leave_untried
from keval._faults import WrongResultError
from keval._http import Document, KevalError
from keval._kernel import Kernel
from keval._outbox import Outbox
from keval._progress import Progress
from keval._repeats import Calls, run_repeatedly
from keval._signature import is_refusal
from keval._watch import TimedOutError, Watch


class Probing:
    """Once it has run, `cause` is the first exception that the function raised, `caveat` what a
    pass leaves out, and `was_cut_short` whether the function can't be called again."""

    def __init__(self, client: Client, job: Document, kernel: Kernel, watch: Watch) -> None:
        self._client, self._job, self._kernel, self._watch = client, job, kernel, watch
        self._outbox = Outbox(client, job, watch)
        self.cause: BaseException | None = None
        self.caveat = ""
        self.cases: list[Document] = []
        self.was_cut_short = False
        self._device = kernel.arrays.description()
        self._refused: list[tuple[Document, str]] = []
        self._counts_taken: set[int] = set()
        self._hunted: list[int] = []

    def run(self, shows_progress: bool, hunts_races: bool = False) -> Document:
        """The finished job. A hunt calls a few of a plan's probes many times."""
        self._watch.tell(job=self._job["id"])
        spec = self._job["spec"]
        cases = self.cases = self._client.probes(self._job) if "plan" in spec else [self._job]
        if "plan" in spec:  # else its one report must wait for the calls
            self._report({}, passed=["inputs_intact"])
            self._hunted = _race_probes(cases) if hunts_races else []
        title = f"{spec['op']} {spec['dtype']}"
        with closing(Progress(title, len(cases), shows_progress)) as progress:
            fetched = with_inputs(self._client, self._job, cases)
            for number, (case, data) in enumerate(zip(cases, fetched, strict=True), 1):
                progress.reach(number)
                if reason := self._run_case(case, data):
                    self.was_cut_short = True
                    return leave_untried(self._client, self._outbox.flush(), reason)
            self._report_refusals()
            return self._outbox.flush()

    def _run_case(self, case: Document, data: CaseData) -> str | None:
        """Why no more cases can be run, if so."""
        try:
            calls = self._call(case, data)
        except KevalError:
            raise
        except Exception as error:
            if not is_refusal(error):
                self._counts_taken.add(_input_count(case))
                return self._report_exception(case, error)
            self._refused.append((case, f"{type(error).__name__}: {error}"))
            return None
        self._counts_taken.add(_input_count(case))
        probe = case.get("probe")
        if probe is None:
            calls.report["passed"] = ["inputs_intact", *calls.report.get("passed", [])]
        if calls.report:
            self._report(case, **calls.report)
        if calls.next_seed is not None:
            self._outbox.add_tensor(probe, "next_seed", calls.next_seed)
        self._upload(calls.outputs, probe)
        return None

    def _upload(self, outputs: list[Bytes], probe: int | None) -> None:
        for j, output in enumerate(outputs):
            self._outbox.add_tensor(probe, f"outputs/{j}", output)

    def _call(self, case: Document, data: CaseData) -> Calls:
        self._kernel.admit(case, data)
        self._watch.begin_case(case.get("probe"))
        try:
            is_hunted = case.get("probe") in self._hunted
            return run_repeatedly(self._kernel, case, data.inputs, data.expected, is_hunted)
        finally:
            self._watch.end_case()

    def _report_exception(self, case: Document, error: Exception) -> str | None:
        if isinstance(error, NotImplementedError):
            self._report_verdict(case, "skip", str(error) or "it raised NotImplementedError")
            return None
        if isinstance(error, WrongResultError):
            self.cause = self.cause or error.__cause__
            self._report(case, verdict="fail", message=_clean(str(error)), diagnosis=error.kind)
            return error.last_straw
        if isinstance(error, TimedOutError):
            self.cause = self.cause or error.__cause__  # which shows where it was
            self._report_verdict(case, "fail", str(error))
            return "a call timed out"
        self.cause = self.cause or error
        self._report_verdict(case, "fail", f"it raised {type(error).__name__}: {error}")
        # After an illegal address CUDA refuses all work, which is no fault of later probes.
        return "the device was lost" if self._kernel.arrays.trouble() else None

    def _report_refusals(self) -> None:
        """A signature is at fault only if it refused every call with that many inputs."""
        for case, error in self._refused:
            count = _input_count(case)
            inputs = f"{count} input{'s' * (count != 1)}" if count else "a shape"
            if count in self._counts_taken:
                self._report_verdict(case, "fail", f"it raised {error}")
            elif self._counts_taken:
                message = f"its signature doesn't take {inputs}: {error}"
                self._report_verdict(case, "skip", message)
                self.caveat = self.caveat or f"some probes were skipped, as {_clean(message)}"
            else:
                self._report_verdict({}, "error", f"its signature doesn't take {inputs}: {error}")
                return

    def _report_verdict(self, case: Document, verdict: str, message: str) -> None:
        self._report(case, verdict=verdict, message=_clean(message))

    def _report(self, case: Document, **fields: object) -> None:
        self._outbox.add_report(case.get("probe"), {"device": self._device, **fields})


def _race_probes(cases: list[Document]) -> list[int]:
    """The plan of a long definition may have dropped them, and then its last probe serves."""
    meant = [each["probe"] for each in cases if each["purpose"] == "many calls, for a race"]
    return meant or [each["probe"] for each in cases[-1:]]


def _input_count(case: Document) -> int:
    return len(case["tensors"]["inputs"])


def _clean(message: str) -> str:
    """One short line, whatever an exception held. CUDA's errors go on with advice on debugging."""
    first, *rest = message[:1000].split("\n")
    line = first if "CUDA error" in first else " ".join([first, *rest])
    return "".join(c if c.isprintable() else " " for c in line).strip()
