"""How a function wants to be called: by its signature, its schema or, failing both, by trial."""

import functools
import inspect
import itertools
import re
import sys
import traceback
from collections.abc import Callable, Iterator
from typing import Any

from keval._http import Document
from keval._torch_ops import operator_signatures

# Each param that a function takes, and the function's name for it.
Keywords = dict[str, str]

_ANYTHING = inspect.signature(lambda *arguments, **keywords: None)
_SCHEMA_MISMATCH = re.compile(r"(Schema|Declaration): |match any schema")


class Signature:
    """What a function declares. Of several overloads, the one that suits `op` is taken."""

    def __init__(self, fn: Callable[..., Any], op: Document) -> None:
        self._op = op
        self._choose(max(_declared(fn), key=self._suitability))

    def _choose(self, signature: inspect.Signature) -> None:
        parameters = signature.parameters.values()
        self._is_declared = signature is not _ANYTHING
        self.named = {
            p.name: p for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)
        }
        self._takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters)

    def _suitability(self, signature: inspect.Signature) -> tuple[int, ...]:
        parameters = list(signature.parameters.values())
        inputs = parameters[: self._op["inputs"]]
        params = {s for name in self._op["params"] for s in self._spellings(name)}
        others = parameters[max(1, len(inputs)) :]
        return (
            sum(p.annotation == "Tensor" for p in inputs),
            -sum(p.default is p.empty and p.name not in params for p in others),
            sum(p.name in params for p in others),
        )

    def _spellings(self, name: str) -> list[str]:
        return [name, f"{name}_", *self._op["params"][name]["aliases"]]

    def requires(self, name: str) -> bool:
        return name in self.named and self.named[name].default is inspect.Parameter.empty

    def choices(self) -> list[Keywords]:
        """The ways to tell it the op's params, fullest first. If there are several, only a call
        shows which it takes."""
        names = list(self._op["params"])
        product = itertools.product(*(list(self._options(name)) for name in names))
        choices = [{n: s for n, s in zip(names, each, strict=True) if s} for each in product]
        return sorted(choices, key=len, reverse=True)

    def _options(self, name: str) -> Iterator[str | None]:
        spellings = self._spellings(name)
        if self.named or not self._takes_any:
            yield next((s for s in spellings if s in self.named), name if self._takes_any else None)
        elif self._op["kind"] == "defined":  # too many params to try each spelling
            yield name if self._is_declared else None
        else:
            yield from [*spellings, None]

    def fit(self, keyword: str, value: Any) -> Any:
        """A schema's `int` refuses 1.0."""
        wants_int = keyword in self.named and self.named[keyword].annotation is int
        return int(value) if wants_int and float(value).is_integer() else value


def _declared(fn: Any) -> list[inspect.Signature]:
    if isinstance(fn, functools.partial):
        return [_after(fn, signature) for signature in _declared(fn.func)]
    torch = sys.modules.get("torch")
    if torch and isinstance(fn, torch.nn.Module):
        return _declared(fn.forward)
    return operator_signatures(fn) or [_python_signature(fn)]


def _python_signature(fn: Any) -> inspect.Signature:
    try:
        return inspect.signature(fn)
    except (ValueError, TypeError):  # compiled functions have none
        return _ANYTHING


def _after(partial: "functools.partial[Any]", signature: inspect.Signature) -> inspect.Signature:
    """What is left of a signature once a partial has given its arguments."""

    def stand_in() -> None: ...

    stand_in.__signature__ = signature  # type: ignore[attr-defined]
    return _python_signature(functools.partial(stand_in, *partial.args, **partial.keywords))


def is_about_arguments(error: BaseException) -> bool:
    """Whether it reads as a refusal of a call's arguments, by Python, a binding or a schema."""
    if isinstance(error, TypeError):
        return bool(re.search("argument|keyword", str(error)))
    return isinstance(error, RuntimeError) and bool(_SCHEMA_MISMATCH.search(str(error)))


def is_refusal(error: BaseException) -> bool:
    """Whether a call failed before the function's own code began: it got no further than this
    package, and wrappers that pass their *args or **kwargs on."""
    forwards = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS
    return is_about_arguments(error) and all(
        frame.f_code.co_flags & forwards
        or str(frame.f_globals.get("__package__")).split(".")[0] == __package__
        for frame, _ in traceback.walk_tb(error.__traceback__)
    )
