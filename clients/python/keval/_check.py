"""The probe plan, run on a Python function."""

import functools
import importlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import Any

from keval import _session
from keval._arrays import Arrays, TorchArrays, arrays_for
from keval._case_data import CaseData
from keval._child import Recipe
from keval._client import Client
from keval._define import traced
from keval._experiments import FROM_EARLIER_CALLS, Experiments, kinds_in
from keval._http import Document, KevalError
from keval._isolation import Child, IsolatedKernel
from keval._kernel import Kernel
from keval._names import name_of
from keval._op_kernel import OpKernel
from keval._probing import Probing
from keval._rounds import Rounds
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
    isolate: bool = False,
    **spec: Any,
) -> Document:
    """Judges `fn` on the whole probe plan, and returns the result.

    As the catalogue's `op`, it gets the inputs, of the kind that `dtype` implies, then the op's
    params as keywords. A sampler gets the shape. Against a PyTorch `reference`, it is called as
    that is on `example`; `define` describes the arguments that go with it.

    With `grad`, its backward pass under autograd is judged next. That job's result is returned,
    and has the first one's as `forward`.

    `name` is what history calls it. A long check shows its `progress` on stderr. After a failure,
    `shrink` looks for its cause and a simpler case. With `isolate`, `fn` is called in a child
    process. Other keywords are a job's fields, such as `bounds`, `tolerance`, `seed` or, for one
    case alone, `shapes`.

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
    baseline = spec.pop("baseline", None)
    if baseline is not None and not (callable(baseline) and spec.get("bench")):
        raise TypeError("baseline is a function, for keval.bench")
    if grad and spec.get("bench"):
        raise TypeError("a bench times the forward pass, so it takes no grad")
    hunts_races = spec.get("repeat") is None
    spec["backend"] = f"external:{name or name_of(fn)}"
    if isinstance(spec.get("outputs"), int):
        spec["outputs"] = [{}] * spec["outputs"]
    if spec.get("run") is None:  # a run has defaults of its own
        spec |= {key: value for key, value in DEFAULTS.items() if spec.get(key) is None}
    client = client or _session.default_client()
    with closing(Watch(client)) as watch, ExitStack() as children:
        checking = _Checking(
            client,
            watch,
            progress,
            shrink,
            grad,
            hunts_races,
            children if isolate else None,
            baseline,
        )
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
    hunts_races: bool
    children: ExitStack | None  # where kernels are isolated
    baseline: Callable[..., Any] | None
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
        make = functools.partial(OpKernel, op=op, arrays=arrays)
        kernel = self._host(Recipe(fn, make), spec)
        self.watch.tell(trial=_session.placed(self.client, _trial_of(spec)))
        spec |= kernel.fit(spec, _trial_timeout_s(spec))
        self.watch.tell(trial=None)
        if spec.get("bench"):
            recipe = Recipe(self.baseline or _namesake(op, arrays), make)
            return self._time(kernel, spec, self._rival(recipe, spec), recipe.fn)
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

        in_place = bool(spec.pop("in_place", False))
        make = functools.partial(TracedKernel, definition=definition, in_place=in_place)
        kernel = self._host(Recipe(fn, make), spec)
        if trouble := kernel.arrays.trouble():
            raise KevalError(trouble)
        spec = {"layouts": "contiguous"} | spec | definition.job_fields()
        with preserved(fn, definition.example.reference, self.baseline):
            if spec.get("bench"):
                shapes = [list(definition.example.inputs[k].tensor.shape) for k in definition.drawn]
                spec = {"shapes": shapes} | spec
                recipe = Recipe(self.baseline or definition.example.reference, make)
                rival = (self._rival if self.baseline else self._host)(recipe, spec)
                return self._time(kernel, spec, rival, recipe.fn)
            if not self.differentiates:
                return self._judge(kernel, spec)
            dtypes = [each["dtype"] for each in definition.document["outputs"]]
            gradients = sum("float" in each and "float8" not in each for each in dtypes)
            fields = definition.backward_fields()
            return self._judge_both(kernel, spec, fields, len(definition.drawn), gradients)

    def _host(self, recipe: Recipe, spec: Document) -> Kernel:
        kernel = recipe.make(recipe.fn, watch=self.watch)
        if self.children is None:
            return kernel
        child = Child(recipe, kernel.arrays.device, _trial_timeout_s(spec))
        return IsolatedKernel(kernel, self.children.enter_context(closing(child)))

    def _rival(self, recipe: Recipe, spec: Document) -> Kernel | None:
        """A baseline, which must be right too. One that nobody asked for is otherwise left out."""
        if recipe.fn is None or not (spec.get("shapes") or spec.get("shape")):
            return None
        kernel = self._host(recipe, spec)
        kernel.fit(spec, _trial_timeout_s(spec))
        alone = {"backend": f"external:{name_of(recipe.fn)}", "labels": {"keval": "baseline"}}
        fields = spec | alone | {"bench": None, "run": None, "expect": None}
        fields["inputs"] = spec.get("inputs") or "typical"
        with _session.external_job(self.client, fields) as job:
            tried = Probing(self.client, job, kernel, self.watch).run(shows_progress=False)
        if tried["verdict"] == "pass":
            return kernel
        if self.baseline:
            raise KevalError(f"the baseline doesn't pass: {tried['summary']}")
        self.caveat = f"there is no speedup, as its baseline doesn't pass: {tried['summary']}"
        return None

    def _time(
        self, kernel: Kernel, spec: Document, rival: Kernel | None, rival_fn: Any
    ) -> Document:
        spec = spec | {"baseline": rival and f"external:{name_of(rival_fn)}"}
        with _session.external_job(self.client, spec) as job:
            rounds = Rounds(self.client, job, kernel, self.watch, rival)
            result = rounds.run(shows_progress=False)
        self.cause = rounds.cause
        return result

    def _judge_both(
        self, kernel: Kernel, spec: Document, fields: Document, required: int, gradients: int
    ) -> Document:
        """A replay of the backward pass says `backward`, and its shapes suit that pass alone."""
        from keval._backward import BackwardKernel

        backward: Kernel = BackwardKernel(
            getattr(kernel, "twin", kernel), required, gradients, self.watch
        )
        if isinstance(kernel, IsolatedKernel):
            backward = IsolatedKernel(backward, kernel.child, (required, gradients))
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
            result = probing.run(self.shows_progress, self.hunts_races)
        self.cause, self.caveat = probing.cause, probing.caveat or kernel.caveat
        if result.get("counts_as", result["verdict"]) != "fail" or probing.was_cut_short:
            return result
        number = (result.get("failures") or [{}])[0].get("probe")
        if case := next((each for each in probing.cases if each.get("probe") == number), None):
            kernel.confirm(case, CaseData(self.client, result, case))
        if not self.shrinks or "smallest" not in result:
            return result
        result = Experiments(self.client, kernel, self.watch).explain(result, probing.cases)
        if kinds_in(result) & FROM_EARLIER_CALLS:
            return result
        return shrunk(self.client, result, kernel, self.watch)


def _namesake(op: Document, arrays: Arrays) -> Any:
    """The array library's function for an op, or None."""
    modules = ["torch", "torch.nn.functional"] if isinstance(arrays, TorchArrays) else ["numpy"]
    found = [
        vars(importlib.import_module(module)).get(name)
        for name in (op["name"], *op["aliases"])
        for module in modules
    ]
    return next(filter(callable, found), None)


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
