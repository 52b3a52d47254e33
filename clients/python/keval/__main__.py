"""python -m keval TASK.py SOLUTION.py: a verdict on a solution to a task in KernelBench's form."""

import argparse
import contextlib
import functools
import importlib
import json
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from keval import KernelFailure, KevalError, check
from keval._child import Deferred
from keval._http import Document

_STATUS = {"pass": 0, "fail": 1}
_NOT_JUDGED = 2


def _parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m keval",
        description="Judge a solution to a task in KernelBench's form, with a derived tolerance.",
        epilog="The status is 0 for a pass, 1 for a failure, and 2 if nothing was judged.",
    )
    add = parser.add_argument
    add("task", type=Path, help="a file with Model, get_inputs and get_init_inputs")
    add("solution", type=Path, help="a file with ModelNew")
    add("--json", action="store_true", help="print one JSON object")
    add("--dtype", default="float32", choices=["float64", "float32", "float16", "bfloat16"])
    add("--device", help="the default is cuda if there is one, or else cpu")
    add("--seed", type=int, help="repeat the inputs of an earlier check")
    add("--timeout", type=float, metavar="SECONDS", help="the limit on one call (default: 3600)")
    add("--tolerance", help="a job's tolerance, as a name or as JSON")
    add(
        "--isolate",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="load and call the solution in a child process",
    )
    sizes = parser.add_mutually_exclusive_group().add_argument
    sizes(
        "--elements",
        type=int,
        default=1 << 17,
        metavar="N",
        help="halve the task's sizes until no tensor is larger (default: %(default)s)",
    )
    sizes("--full-size", action="store_true", help="keep the task's own shapes, batch and all")
    return parser.parse_args(arguments)


def _judge(options: argparse.Namespace, report: Document) -> Document:
    from keval._task import Task

    for path in (options.task, options.solution):
        if not path.is_file():
            raise KevalError(f"there is no file {path}")
    torch = importlib.import_module("torch")
    place = (
        getattr(torch, options.dtype),
        options.device or ("cuda" if torch.cuda.is_available() else "cpu"),
    )
    task = Task(options.task, None if options.full_size else options.elements)
    report["reduced"] = task.reduced
    reference, example = task.build(*place), task.example(*place)
    fields: dict[str, Any] = {} if options.full_size else task.batch_fields(example)
    evaluates = any("Dropout" in type(each).__name__ and each.p for each in reference.modules())
    load = functools.partial(task.build_solution, options.solution, *place, evaluates)
    if evaluates:
        warnings.warn("dropout is random, so both models are in eval mode", stacklevel=1)
        reference.eval()
    tolerance = options.tolerance
    return check(
        Deferred(load) if options.isolate else _loaded(load),
        _as_name(options.task),
        reference=reference,
        example=example,
        name=_as_name(options.solution),
        seed=options.seed,
        isolate=options.isolate,
        timeout_s=options.timeout,
        tolerance=json.loads(tolerance) if tolerance and tolerance[0] == "{" else tolerance,
        **fields,
    )


def _loaded(load: Callable[[], Any]) -> Any:
    try:
        return load()
    except Exception as error:
        raise KernelFailure(
            f"the solution can't be built: {type(error).__name__}: {error}"
        ) from error


def _as_name(path: Path) -> str:
    return re.sub(r"[^\w.-]+", "_", path.stem, flags=re.ASCII)[:60]


@contextlib.contextmanager
def _stdout_kept_clear() -> Iterator[None]:
    """What the files and their compilers print goes to stderr."""
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(kept, 1)
        os.close(kept)


def _report(options: argparse.Namespace) -> Document:
    report: Document = {
        "verdict": "error",
        "summary": "",
        "reduced": {},
        "warnings": [],
        "result": None,
    }
    with _stdout_kept_clear(), warnings.catch_warnings(record=True) as caught:
        try:
            result = _judge(options, report)
            report |= {"verdict": result["verdict"], "summary": result["summary"], "result": result}
        except KernelFailure as failure:
            summary = str(failure).split("\nto replay it alone")[0]
            report |= {"verdict": "fail", "summary": summary, "result": failure.result or None}
        except KevalError as error:
            report["summary"] = str(error)
        except Exception as error:
            report["summary"] = f"{type(error).__name__}: {error}"
    return report | {"warnings": list(dict.fromkeys(str(each.message) for each in caught))}


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parse(arguments)
    report = _report(options)
    if options.json:
        print(json.dumps(report))
    else:
        print(f"{report['verdict'].upper()}: {report['summary']}")
        if changes := [
            f"{name} from {old} to {new}" for name, (old, new) in report["reduced"].items()
        ]:
            print(f"reduced {', '.join(changes)}; --full-size keeps them")
        for warning in report["warnings"]:
            print(f"warning: {warning}")
        if report["verdict"] == "fail" and report["result"]:
            print(f"to repeat it, add --seed {report['result']['spec']['seed']}")
    return _STATUS.get(report["verdict"], _NOT_JUDGED)


if __name__ == "__main__":
    sys.exit(main())
