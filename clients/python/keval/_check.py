"""The probe plan, run on a Python function."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from keval import _session
from keval._arrays import TorchArrays, arrays_for
from keval._case_data import CaseData
from keval._client import Client
from keval._define import traced
from keval._http import Document, KevalError
from keval._kernel import Kernel
from keval._names import name_of
from keval._op_kernel import OpKernel
from keval._probing import Probing
from keval._shrinking import shrunk
from keval._verdict import DEFAULTS, conclude
from keval._watch import Watch


def check(
    fn: Callable[..., Any],
    op: str | None = None,
    dtype: Any = None,
    device: Any = None,
    *,
    reference: Callable[..., Any] | None = None,
    example: Any = None,
    axes: Sequence[str | None] | None = None,
    domains: Mapping[int | str, Any] | None = None,
    index_ranges: Mapping[int | str, Any] | None = None,
    grad: bool = False,
    name: str | None = None,
    client: Client | None = None,
    progress: bool = True,
    shrink: bool = True,
    **spec: Any,
) -> Document:
    """Judges `fn` on the whole probe plan, and returns the result.

    As the catalogue's `op`, it gets the inputs, of the kind that `dtype` implies, then the op's
    params as keywords. A sampler gets the shape. Against a PyTorch `reference`, it is called as
    that is on `example`; `define` describes the arguments that go with it.

    With `grad`, its backward pass under autograd is judged next. That job's result is returned,
    and has the first one's as `forward`.

    `name` is what history calls it. A long check shows its `progress` on stderr. After a failure,
    `shrink` looks for a simpler case. Other keywords are a job's fields, such as `bounds`,
    `tolerance`, `seed` or, for one case alone, `shapes`.

    Raises KernelFailure, an AssertionError, if the kernel is wrong, and KevalError if it couldn't
    be judged.
    """
    __tracebackhide__ = True
    if not callable(fn):
        raise TypeError(f"fn must be a function, not {type(fn).__name__}")
    if reference is None and (
        op is None or any(x is not None for x in (example, axes, domains, index_ranges))
    ):
        raise TypeError("give either op, or reference and example")
    if reference is not None and (dtype is not None or device is not None):
        raise TypeError("with a reference, the example's tensors give the dtypes and the device")
    spec["backend"] = f"external:{name or name_of(fn)}"
    if isinstance(spec.get("outputs"), int):
        spec["outputs"] = [{}] * spec["outputs"]
    if spec.get("run") is None:  # a run has defaults of its own
        spec |= {key: value for key, value in DEFAULTS.items() if spec.get(key) is None}
    client = client or _session.default_client()
    with closing(Watch(client)) as watch:
        checking = _Checking(client, watch, progress, shrink, grad)
        if reference is None:
            result = checking.as_op(fn, spec | {"op": op}, dtype, device)
        else:
            definition = traced(reference, example, axes, spec.get("bounds"), domains, index_ranges)
            result = checking.against(fn, spec | {"op": _custom(op, reference)}, definition)
    return conclude(result, checking.cause, checking.caveat)


@dataclass
class _Checking:
    """Once it has a result, `cause` and `caveat` are those of its probes."""

    client: Client
    watch: Watch
    shows_progress: bool
    shrinks: bool
    differentiates: bool
    cause: BaseException | None = None
    caveat: str = ""

    def as_op(self, fn: Callable[..., Any], spec: Document, dtype: Any, device: Any) -> Document:
        arrays, spec["dtype"] = arrays_for(dtype, device)
        if trouble := arrays.trouble():
            raise KevalError(trouble)
        op = self.client.op(spec["op"])
        chosen = (spec.get("params") or {}).get("format")
        if chosen and "formats" in op and ":" not in op["name"]:  # each has its own signature
            op = self.client.op(f"{op['name']}:{chosen}")
        kernel = OpKernel(fn, op, arrays, self.watch)
        self.watch.tell(trial=_session.placed(self.client, _trial_of(spec)))
        spec |= kernel.fit(spec, _trial_timeout_s(spec))
        self.watch.tell(trial=None)
        if not self.differentiates:
            return self._judge(kernel, spec)
        if not isinstance(arrays, TorchArrays) or "backward" not in op or kernel.takes_out:
            raise KevalError(
                "grad=True needs a PyTorch dtype, an op that has a gradient, and a function that "
                "returns its result"
            )
        gradients = self.client.op(op["backward"])["inputs"] - op["inputs"]
        params = {k: v for k, v in spec["params"].items() if k not in ("sorted", "stable")}
        fields = {"backward": True, "outputs": None, "in_place": False, "params": params}
        return self._judge_both(kernel, spec, fields, op["inputs"], gradients)

    def against(self, fn: Callable[..., Any], spec: Document, definition: Any) -> Document:
        from keval._trace.kernel import TracedKernel
        from keval._trace.state import preserved

        kernel = TracedKernel(fn, definition, bool(spec.pop("in_place", False)), self.watch)
        if trouble := kernel.arrays.trouble():
            raise KevalError(trouble)
        spec = {"layouts": "contiguous"} | spec | definition.job_fields()
        with preserved(fn, definition.example.reference):
            if not self.differentiates:
                return self._judge(kernel, spec)
            dtypes = [each["dtype"] for each in definition.document["outputs"]]
            gradients = sum("float" in each and "float8" not in each for each in dtypes)
            fields = definition.backward_fields()
            return self._judge_both(kernel, spec, fields, len(definition.drawn), gradients)

    def _judge_both(
        self, kernel: Kernel, spec: Document, fields: Document, required: int, gradients: int
    ) -> Document:
        """A replay of the backward pass says `backward`, and its shapes suit that pass alone."""
        from keval._backward import BackwardKernel

        backward = BackwardKernel(kernel, required, gradients, self.watch)
        if spec.get("backward"):
            return self._judge(backward, spec | fields)
        forward = self._judge(kernel, spec)
        if forward["verdict"] != "pass":
            return forward
        caveat, result = self.caveat, self._judge(backward, spec | fields)
        self.caveat = self.caveat or caveat
        return result | {"forward": forward}

    def _judge(self, kernel: Kernel, spec: Document) -> Document:
        with _session.external_job(self.client, spec) as job:
            probing = Probing(self.client, job, kernel, self.watch)
            result = probing.run(self.shows_progress)
        self.cause, self.caveat = probing.cause, probing.caveat or kernel.caveat
        if result.get("counts_as", result["verdict"]) != "fail" or probing.was_cut_short:
            return result
        number = (result.get("failures") or [{}])[0].get("probe")
        if case := next((each for each in probing.cases if each.get("probe") == number), None):
            kernel.confirm(case, CaseData(self.client, result, case))
        if self.shrinks and "smallest" in result:
            return shrunk(self.client, result, kernel, self.watch)
        return result


def _custom(op: str | None, reference: Any) -> str:
    """History knows a definition by its reference's name, unless `op` gives another."""
    return "custom:" + (op or name_of(reference).strip(".")).removeprefix("custom:")


def _trial_of(spec: Document) -> Document:
    """The case that stands for a trial call, should that end the process."""
    kept = {key: spec[key] for key in ("op", "dtype", "backend", "run", "labels") if key in spec}
    return kept | {"shapes": [2]}


def _trial_timeout_s(spec: Document) -> float:
    """The daemon is yet to see the limit, and will say what is wrong with a bad one."""
    limit = spec.get("timeout_s")
    return float(limit if isinstance(limit, int | float) and limit > 0 else DEFAULTS["timeout_s"])
