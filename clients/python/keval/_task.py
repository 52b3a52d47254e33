"""A task in KernelBench's form, and a solution to it, at sizes that a plan can afford."""

import ast
import importlib
import re
import sys
import types
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from keval._http import Document, KevalError

torch = importlib.import_module("torch")
dispatch = importlib.import_module("torch.utils._python_dispatch")
pytree = importlib.import_module("torch.utils._pytree")

# A size is a number that is assigned at the top of a file, alone or in a tuple: its name and place.
Size = tuple[str, int]

_BATCH = "batch_size"
_SHAPES_THE_OP = re.compile("kernel|stride|pad|dilation|factor|value")
_LEAST_BATCH, _LEAST_GROUPS, _LEAST_EXTENT = 4, 2, 4


class Source:
    """A file that can be run with other sizes than it has."""

    def __init__(self, path: Path) -> None:
        self.path, self._text = path.resolve(), path.read_bytes()
        self.sizes = {size: _whole(node) for size, node in _size_nodes(ast.parse(self._text, path))}

    def run(self, sizes: Mapping[Size, int], name: str, needs: list[str]) -> Any:
        """As a module that is known by `name`, since Triton reads a kernel's source through it."""
        tree = ast.parse(self._text, self.path)
        chosen = {id(node): sizes[size] for size, node in _size_nodes(tree) if size in sizes}
        module = sys.modules[name] = types.ModuleType(name)
        module.__file__ = str(self.path)
        exec(compile(_Resizer(chosen).visit(tree), self.path, "exec"), vars(module))
        for each in needs:
            if not hasattr(module, each):
                raise KevalError(f"{self.path.name} doesn't define {each}")
        return module


class _Resizer(ast.NodeTransformer):
    def __init__(self, chosen: Mapping[int, int]) -> None:
        self._chosen = chosen

    def visit(self, node: ast.AST) -> Any:
        if id(node) in self._chosen:
            return ast.copy_location(ast.Constant(self._chosen[id(node)]), node)
        return self.generic_visit(node)


def _whole(node: ast.expr) -> int:
    """The value of arithmetic on whole numbers alone, or else 0."""
    kinds = (ast.Constant, ast.BinOp, ast.operator)
    if not all(isinstance(each, kinds) for each in ast.walk(node)):
        return 0
    value = eval(compile(ast.Expression(node), "size", "eval"))
    return value if type(value) is int else 0


def _size_nodes(tree: ast.Module) -> Iterator[tuple[Size, ast.expr]]:
    for statement in tree.body:
        if not isinstance(statement, ast.Assign):
            continue
        target, items = statement.targets[0], getattr(statement.value, "elts", [statement.value])
        for place, item in enumerate(items):
            names = getattr(target, "elts", [])
            is_unpacked = len(names) == len(items)
            size = (ast.unparse(names[place]), 0) if is_unpacked else (ast.unparse(target), place)
            if _whole(item) > 0:
                yield size, item


class _Meter(dispatch.TorchDispatchMode):  # type: ignore[name-defined,misc]
    """The sizes of the tensors that are made."""

    def __init__(self) -> None:
        super().__init__()
        self.elements: list[int] = []

    def __torch_dispatch__(
        self, op: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = op(*args, **(kwargs or {}))
        self.elements += [x.numel() for x in pytree.tree_leaves(result) if torch.is_tensor(x)]
        return result


class Task:
    """Its sizes are halved until no tensor has more than `most_elements`, if that is given."""

    def __init__(self, path: Path, most_elements: int | None) -> None:
        self._source = Source(path)
        self.sizes = dict(self._source.sizes)
        if most_elements is not None:
            self._reduce(most_elements)
        self._module = self._run(self.sizes, "keval_task")

    def _run(self, sizes: Mapping[Size, int], name: str = "keval_trial") -> Any:
        """The run that is kept has a name of its own, by which a pickle finds its classes."""
        return self._source.run(sizes, name, ["Model", "get_inputs", "get_init_inputs"])

    def _measure(self, sizes: Mapping[Size, int]) -> list[int]:
        """Without memory or arithmetic."""
        with torch.device("meta"), torch.no_grad(), _Meter() as meter:
            module = self._run(sizes)
            module.Model(*module.get_init_inputs())(*module.get_inputs())
        return list(meter.elements)

    def _reduce(self, most_elements: int) -> None:
        elements = self._measure(self.sizes)
        while max(elements, default=0) > most_elements:
            for smaller, must_help in self._reductions():
                with suppress(Exception):  # the task doesn't run at those sizes
                    after = self._measure(self.sizes | smaller)
                    if min(after) >= min(1, *elements) and sum(after) + must_help <= sum(elements):
                        self.sizes, elements = self.sizes | smaller, after
                        break
            else:
                return

    def _reductions(self) -> Iterator[tuple[dict[Size, int], bool]]:
        """The batch first, and then the largest. Equal sizes may have to change together."""
        free = {size: n for size, n in self.sizes.items() if not _SHAPES_THE_OP.search(size[0])}
        for size, n in free.items():
            least = (
                _LEAST_BATCH if size[0] == _BATCH else _LEAST_GROUPS if "group" in size[0] else n
            )
            if n > least:
                yield {size: least}, False
        for n in sorted({n for n in free.values() if n >= 2 * _LEAST_EXTENT}, reverse=True):
            equal = [size for size in free if free[size] == n]
            for sizes in [equal, *([size] for size in equal if equal[1:])]:
                yield dict.fromkeys(sizes, n // 2), True
        yield {size: n // 2 for size, n in free.items() if n >= 2 * _LEAST_EXTENT}, True

    @property
    def reduced(self) -> dict[str, list[int]]:
        """Each size that was changed: what it was, and what it is."""
        before = self._source.sizes
        in_tuple = {name for name, place in before if place and (name, 0) in before}
        return {
            name + f"[{place}]" * (name in in_tuple): [before[name, place], n]
            for (name, place), n in self.sizes.items()
            if n != before[name, place]
        }

    def solution(self, path: Path) -> Any:
        """Its ModelNew. Where it repeats the task's sizes, they are reduced alike."""
        source = Source(path)
        repeated = {
            s: n for s, n in self.sizes.items() if source.sizes.get(s) == self._source.sizes[s]
        }
        sys.path.insert(0, str(source.path.parent))
        return source.run(repeated, "keval_solution", ["ModelNew"]).ModelNew

    def build(self, dtype: Any, device: Any, kind: Any = None) -> Any:
        """The task's Model, or one of that kind, from the same seed."""
        torch.manual_seed(0)
        model = (kind or self._module.Model)(*self._module.get_init_inputs())
        return model.to(device=device, dtype=dtype)

    def build_solution(self, path: Path, dtype: Any, device: Any, evaluates: bool) -> Any:
        model = self.build(dtype, device, self.solution(path))
        return model.eval() if evaluates else model

    def __getstate__(self) -> Document:
        return {"_source": self._source, "sizes": self.sizes}

    def __setstate__(self, state: Document) -> None:
        vars(self).update(state)
        self._module = self._run(self.sizes, "keval_task")

    def example(self, dtype: Any, device: Any) -> list[Any]:
        def moved(x: Any) -> Any:
            return x.to(device, dtype if x.is_floating_point() else x.dtype)

        torch.manual_seed(0)
        return list(pytree.tree_map_only(torch.Tensor, moved, self._module.get_inputs()))

    def batch_fields(self, example: list[Any]) -> Document:
        """`axes` and `bounds` that vary the batch, if the task has one that can vary alone."""
        size = next((size for size in self.sizes if size[0] == _BATCH), None)
        if size is None:
            return {}
        try:
            with torch.device("meta"), torch.no_grad():
                larger = self._run(self.sizes | {size: self.sizes[size] + 1}).get_inputs()
                self._module.Model(*self._module.get_init_inputs())(*larger)
        except Exception:  # another size must equal it, or the model has it written in
            return {}
        pairs = zip(pytree.tree_leaves(example), pytree.tree_leaves(larger), strict=True)
        axes = [
            " ".join(
                _BATCH if m == n + 1 else str(n) for n, m in zip(x.shape, y.shape, strict=True)
            )
            for x, y in pairs
            if torch.is_tensor(x)
        ]
        varies = any(_BATCH in text for text in axes)
        return {"axes": axes, "bounds": {_BATCH: {"max": self.sizes[size]}}} if varies else {}
