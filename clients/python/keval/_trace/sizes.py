"""Named axes as PyTorch's symbols, and what a trace assumed about them."""

import importlib
import math
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from types import FrameType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keval._http import Document, KevalError

torch = importlib.import_module("torch")
sympy = importlib.import_module("sympy")
shapes = importlib.import_module("torch.fx.experimental.symbolic_shapes")
sources = importlib.import_module("torch._dynamo.source")

_INFIX = {
    **{"Add": "+", "Mul": "*", "And": "&", "Or": "|"},
    **dict.fromkeys(["FloorDiv", "CleanDiv"], "//"),
    **dict.fromkeys(["Mod", "PythonMod"], "%"),
    **dict.fromkeys(["IntTrueDiv", "FloatTrueDiv"], "/"),
    **dict.fromkeys(["Pow", "FloatPow", "PowByNatural"], "**"),
}
_FUNCTIONS = {
    **{"Max": "maximum", "Min": "minimum", "Not": "~", "Abs": "abs", "ToFloat": "1.0 * "},
    **dict.fromkeys(["floor", "FloorToInt"], "floor"),
    **dict.fromkeys(["ceiling", "CeilToInt"], "ceil"),
    **{"TruncToInt": "trunc", "OpaqueUnaryFn_sqrt": "sqrt", "OpaqueUnaryFn_log2": "log2"},
}

_TORCH = str(Path(str(torch.__file__)).parent)
_MESSENGERS = re.compile(r"/(__init__|fx/experimental/(sym_node|symbolic_shapes|recording))\.py$")

# The extents at which conditions are tried.
_DENSE = 1 << 16
_SPARSE = [(1 << power) + step for power in range(10, 40) for step in (-1, 0, 1)]


@dataclass(frozen=True)
class Condition:
    """The steps hold only where this does."""

    text: str
    axes: frozenset[str]
    is_branch: bool  # the reference's own code asked, rather than one of its ops

    def holds(self, extents: Mapping[str, Any]) -> NDArray[np.bool_]:
        with np.errstate(all="ignore"):
            return np.asarray(eval(self.text, {**vars(np), **extents}))  # our own arithmetic


class Sizes(shapes.ShapeEnv):  # type: ignore[name-defined,misc]
    """`axes` has a symbolic integer for each name, whose value in the trace is its hint."""

    def __init__(self, hints: Mapping[str, int]) -> None:
        super().__init__()
        self.hints = dict(hints)
        self._asked: dict[Any, bool] = {}
        dynamic = shapes.DimDynamic.DYNAMIC
        self._names = {
            self.create_symbol(hint, sources.ConstantSource(name), dynamic): name
            for name, hint in hints.items()
        }
        self.axes = {
            name: self.create_symintnode(symbol, hint=hints[name])
            for symbol, name in self._names.items()
        }

    def evaluate_expr(self, expression: Any, *arguments: Any, **keywords: Any) -> Any:
        """PyTorch's own guards leave out n == 1, and most of them only choose strides."""
        answer = super().evaluate_expr(expression, *arguments, **keywords)
        if not expression.free_symbols or not expression.free_symbols <= self._names.keys():
            return answer
        if isinstance(expression, sympy.Expr):
            fact = sympy.Eq(expression, answer)
        else:
            fact = expression if answer else sympy.Not(expression)
        code = _asker(sys._getframe(1)).f_code
        path, function = code.co_filename, code.co_name
        is_branch = not path.startswith(_TORCH) or path.startswith(f"{_TORCH}/nn/")
        fixes_a_size = isinstance(fact, sympy.Eq) and not re.search("contig|stride|swap", function)
        if is_branch or fixes_a_size or re.search("slice|split|unbind", function):
            self._asked[fact] = is_branch or self._asked.get(fact, False)
        return answer

    def spell(self, size: Any) -> str:
        """A size, or any arithmetic on sizes, in the names of the axes."""
        return self._spell(size.node.expr) if hasattr(size, "node") else repr(size)

    def _spell(self, expression: Any) -> str:
        kind = type(expression).__name__
        if expression.is_Symbol and expression not in self._names:
            raise KevalError("can't translate a size or a number that depends on a tensor's values")
        if expression.is_Symbol:
            return self._names[expression]
        if expression.is_Number:
            return f"({float(expression) if expression.is_Float else expression})"
        if expression in (sympy.true, sympy.false):
            return str(expression)
        terms = expression.as_ordered_terms() if kind == "Add" else expression.args
        parts = [self._spell(each) for each in terms]
        if kind in _INFIX or expression.is_Relational:
            return "(" + f" {_INFIX.get(kind) or expression.rel_op} ".join(parts) + ")"
        if kind not in _FUNCTIONS:
            raise KevalError(f"can't translate {kind} of the sizes {', '.join(parts)}")
        while len(parts) > 2:
            parts[:2] = [f"{_FUNCTIONS[kind]}({parts[0]}, {parts[1]})"]
        return f"({_FUNCTIONS[kind]}({', '.join(parts)}))"

    def tied(self) -> dict[str, str]:
        """The axes that the trace replaced, each with a number or with an expression in others."""
        replaced = {name: self.replace(symbol) for symbol, name in self._names.items()}
        return {
            name: self._spell(value).strip("()") if value.is_Atom else self._spell(value)
            for name, value in replaced.items()
            if self._names.get(value) != name
        }

    def conditions(self) -> list[Condition]:
        """Without those that follow from the others."""
        asked = [
            Condition(
                self._spell(fact), frozenset(self._names[s] for s in fact.free_symbols), branch
            )
            for fact, branch in self._asked.items()
            if fact.free_symbols
        ]
        samples = self._samples() if asked else {}
        kept = {each: each.holds(samples) for each in asked}
        for each in sorted(kept, key=lambda c: (c.is_branch, -len(c.text), c.text)):
            holds = kept.pop(each)
            if (np.all(list(kept.values()), axis=0) & ~holds).any():
                kept[each] = holds
        return list(kept)

    def _samples(self) -> dict[str, NDArray[np.float64]]:
        """Each axis alone through its extents, and then all of them at random."""
        facts = (fact.atoms(sympy.Integer) for fact in self._asked)
        near = [abs(int(n)) + step for numbers in facts for n in numbers for step in (-1, 0, 1)]
        line = np.union1d(np.arange(1.0, 1025), [n for n in [*near, *_SPARSE] if 0 < n < 2**48])
        random = np.random.default_rng(0)
        return {
            name: np.concatenate(
                [line if other == name else np.full(line.size, hint) for other in self.hints]
                + [random.integers(1, 5, 2000), random.integers(1, 300, 2000)]
            )
            for name, hint in self.hints.items()
        }


def _asker(frame: FrameType) -> FrameType:
    """The first caller that is no part of the symbolic numbers themselves."""
    path = frame.f_code.co_filename
    is_messenger = path.startswith(_TORCH) and _MESSENGERS.match(path.removeprefix(_TORCH))
    return _asker(frame.f_back) if is_messenger and frame.f_back else frame


def implied_bound(axis: str, hint: int, conditions: list[Condition]) -> Document:
    """The rules that keep a plan near what the conditions on that axis alone allow."""
    line = allowed = np.union1d(np.arange(1.0, _DENSE + 1), [*_SPARSE, hint])
    for each in conditions:
        allowed = allowed[each.holds({axis: allowed})] if each.axes == {axis} else allowed
    extents = [int(extent) for extent in allowed]
    step = math.gcd(*extents)
    has_top = extents[-1] < line[-1] / 4 and (extents[-1] == hint or extents[-1] + step <= _DENSE)
    rules = {"min": extents[0], "multiple_of": step, "max": extents[-1] if has_top else None}
    if len(extents) == 1:
        return {"one_of": extents}
    return {key: n for key, n in rules.items() if n is not None and (n > 1 or key == "max")}
