"""PyTorch's operators, whose names and signatures are in their schemas: those under torch.ops,
and those made by torch.library.custom_op."""

import inspect
import sys
from contextlib import suppress
from typing import Any

_ANNOTATIONS = {"Tensor": "Tensor", "Optional[Tensor]": "Tensor", "int": int}


def _overloads(fn: Any) -> list[Any]:
    """The schemas of a registered operator. Other functions have none."""
    torch = sys.modules.get("torch")
    if torch is None:
        return []
    fn = getattr(fn, "_opoverload", fn)
    if isinstance(fn, torch._ops.OpOverloadPacket):
        return [getattr(fn, overload)._schema for overload in fn.overloads()]
    return [fn._schema] if isinstance(fn, torch._ops.OpOverload) else []


def operator_name(fn: Any) -> str | None:
    schemas = _overloads(fn)
    if not schemas:
        return None
    overload = schemas[0].overload_name if hasattr(type(fn), "overloadpacket") else ""
    return f"torch.ops.{schemas[0].name.replace('::', '.')}.{overload}".rstrip(".")


def operator_signatures(fn: Any) -> list[inspect.Signature]:
    """One for each overload. A tensor's annotation is "Tensor"."""
    signatures = []
    for schema in _overloads(fn):
        with suppress(ValueError):  # Python can't spell every schema: `from` is an argument's name
            signatures.append(inspect.Signature([_parameter(each) for each in schema.arguments]))
    return signatures


def _parameter(argument: Any) -> inspect.Parameter:
    kinds = inspect.Parameter
    return inspect.Parameter(
        argument.name,
        kinds.KEYWORD_ONLY if argument.kwarg_only else kinds.POSITIONAL_OR_KEYWORD,
        default=argument.default_value if argument.has_default_value() else kinds.empty,
        annotation=_ANNOTATIONS.get(str(argument.type), kinds.empty),
    )
