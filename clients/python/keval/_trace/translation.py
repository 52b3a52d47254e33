"""A traced graph's nodes as expressions, through the table."""

import importlib
import operator
from types import SimpleNamespace
from typing import Any

from keval._http import KevalError
from keval._trace import aten
from keval._trace.graph import Traced
from keval._trace.operands import Operand, UntranslatableError, cast, cast_text
from keval._trace.steps import Step, parse, words_in

torch = importlib.import_module("torch")

_MOST_LISTED = 64  # the daemon's limit on a list's items

# What a value is called, where its op's name reads badly.
_TITLES = {
    **{"add": "total", "sub": "difference", "mul": "product", "div": "quotient", "pow": "power"},
    **{"scaled_dot_product_attention": "attention", "to": "converted", "_to_copy": "converted"},
}


def dtype_name(dtype: Any) -> str:
    return str(dtype).removeprefix("torch.")


class Translation:
    """`steps` are those that the outputs need, in order. A value is `_` and its node's name."""

    def __init__(self, traced: Traced) -> None:
        self._traced = traced
        nodes = list(traced.module.graph.nodes)
        self.inputs = [self._operand(node) for node in nodes if node.op == "placeholder"]
        self.outputs = [
            self._operand(node) for node in torch.utils._pytree.tree_leaves(nodes[-1].args[0])
        ]
        if not self.outputs or not all(getattr(each, "dtype", "") for each in self.outputs):
            raise KevalError("the reference must return tensors, or write to its arguments")
        self.needed = {each.text for each in self.outputs}
        self.steps: list[Step] = []
        for node in reversed(nodes):
            if f"_{node.name}" in self.needed and node.op != "placeholder":
                self.steps.append(Step(f"_{node.name}", _title(node), parse(self._spell(node))))
                self.needed |= words_in(self.steps[-1].value)
        self.steps.reverse()

    def _operand(self, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [self._operand(each) for each in value]
        if isinstance(value, torch.fx.Node):
            return self._described(self._value_of(value), f"_{value.name}")
        if isinstance(value, complex):
            raise UntranslatableError("it takes a complex number")
        return dtype_name(value) if isinstance(value, torch.dtype) else value

    def _value_of(self, node: Any) -> Any:
        is_constant = node.op == "get_attr"
        return getattr(self._traced.module, node.target) if is_constant else node.meta.get("val")

    def _described(self, value: Any, name: str) -> Any:
        if isinstance(value, list | tuple):
            return [self._described(each, name) for each in value]
        if torch.is_tensor(value):
            shape = self._described(list(value.shape), name)
            return Operand(name, dtype_name(value.dtype), shape, value.is_cpu)
        if not hasattr(value, "node"):
            return value
        expression = value.node.expr
        return (
            int(expression) if expression.is_Integer else Operand(self._traced.sizes.spell(value))
        )

    def _spell(self, node: Any) -> str:
        if node.op == "get_attr":
            return _constant(self._value_of(node))
        source, piece = node.args if node.target is operator.getitem else (node, None)
        try:
            texts = self._apply(source)
            if piece is not None and piece >= len(texts):
                raise UntranslatableError(f"its result {piece} is used")
        except UntranslatableError as error:
            raise KevalError(self._refusal(source.target, str(error))) from None
        return str(texts if piece is None else texts[piece])

    def _refusal(self, op: Any, reason: str) -> str:
        callers = [] if op in self._traced.decomposed else self._traced.decomposed
        within = f" (within {' or '.join(map(str, callers))})" if callers and not reason else ""
        return f"can't translate {op}{within}: {reason or 'a definition has no such op'}"

    def _apply(self, node: Any) -> str | list[str]:
        entry = aten.entry_for(node.target) if hasattr(node.target, "_schema") else None
        if entry is None:
            raise UntranslatableError
        a = self._arguments(node)
        tensors = [
            each for each in torch.utils._pytree.tree_leaves(vars(a)) if getattr(each, "dtype", "")
        ]
        if any("complex" in each.dtype for each in tensors):
            raise UntranslatableError("it works on complex numbers")
        if getattr(a, "dtype", None) and isinstance(getattr(a, "self", None), Operand):
            a.self = cast(a.self, a.dtype)
        text = entry.format(**vars(a)) if isinstance(entry, str) else entry(a)
        dtypes = {each.dtype for each in tensors if each is not a.result}
        if isinstance(text, str) and _needs_cast(node.target, a, dtypes):
            return cast_text(text, a.result.dtype)
        return text

    def _arguments(self, node: Any) -> SimpleNamespace:
        """By their names in the schema. An overload without `dim` works on every axis."""
        named: dict[str, Any] = {"dim": None, "keepdim": False}
        for position, argument in enumerate(node.target._schema.arguments):
            usual = node.kwargs.get(argument.name, argument.default_value)
            named[argument.name] = self._operand(
                node.args[position] if position < len(node.args) else usual
            )
        named["dim"] = None if named["dim"] == [] else named["dim"]
        return SimpleNamespace(**named, op=aten.name_of(node.target), result=self._operand(node))


def _needs_cast(op: Any, a: Any, dtypes: set[str]) -> bool:
    """A definition promotes as PyTorch does, save in place, and from integers to floats."""
    if a.op in ("to", "_to_copy", "type_as", "convert_element_type", "copy") or hasattr(
        a, "layout"
    ):
        return False
    if op._schema.is_mutable:
        return bool(dtypes - {a.result.dtype, "bool"}) or a.op in (
            "eq",
            "ne",
            "lt",
            "le",
            "gt",
            "ge",
        )
    return "float" in a.result.dtype and not any("float" in dtype for dtype in dtypes)


def _title(node: Any) -> str:
    source = node.args[0] if node.target is operator.getitem else node
    name = aten.name_of(source.target) if hasattr(source.target, "_schema") else "constant"
    return _TITLES.get(name, name)


def _constant(tensor: Any) -> str:
    """A tensor that the reference holds, and that is neither an argument nor a buffer."""
    values, shape, dtype = tensor.flatten().tolist(), list(tensor.shape), dtype_name(tensor.dtype)
    if len(set(values)) <= 1:
        return f"full({shape}, {values[0] if values else 0}, {dtype})"
    if len(values) > _MOST_LISTED:
        raise KevalError(
            f"can't translate a tensor of shape {shape} that the reference holds: pass it in the "
            "example, register it as a buffer, or compute it within the reference"
        )
    listed = cast_text(f"stack([cast({values[0]}, {dtype}), {str(values[1:])[1:]})", dtype)
    return listed if tensor.ndim == 1 else f"reshape({listed}, {shape})"
