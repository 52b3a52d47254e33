"""What values each input takes: by what the user says, its place in the graph, and the example."""

import importlib
import math
from collections.abc import Iterator, Mapping
from typing import Any

from keval._http import Document, KevalError
from keval._trace import aten
from keval._trace.example import Input
from keval._trace.graph import Traced
from keval._trace.steps import tidy

torch = importlib.import_module("torch")

# An op's argument that must be positive, by its position.
_POSITIVE = {"batch_norm": 4, "native_batch_norm": 4, "instance_norm": 4, "xlogy": 1}
_POSITIVE |= dict.fromkeys(["log", "log2", "log10", "sqrt", "rsqrt"], 0)

_ALONG_AN_AXIS = ("gather", "index_select", "scatter", "scatter_add", "index_add")

# These leave an index an index, and a positive value positive.
_PASSING = """clone contiguous detach alias to _to_copy view reshape _unsafe_view flatten squeeze
    unsqueeze expand expand_as broadcast_to slice select transpose permute t repeat where"""


def _sources(node: Any, through: str) -> Iterator[Any]:
    """The placeholders whose values this one hands on."""
    if not isinstance(node, torch.fx.Node):
        return
    if node.op == "placeholder":
        yield node
    elif hasattr(node.target, "_schema") and (name := aten.name_of(node.target)) in through.split():
        is_sum_of_two = name == "add" and isinstance(node.args[1], torch.fx.Node)
        for argument in node.args[1:3] if name == "where" else node.args[: not is_sum_of_two]:
            yield from _sources(argument, through)


def _subscripts(node: Any) -> list[tuple[Any, Any]]:
    """Each tensor of indices that an op takes, and the extent that they must stay below."""
    name, args = aten.name_of(node.target), node.args
    if name == "one_hot":
        return [(args[0], node.meta["val"].shape[-1])]
    if name not in (*_ALONG_AN_AXIS, "embedding", "index", "index_put"):
        return []
    shape = args[0].meta["val"].shape if "val" in args[0].meta else node.meta["val"].shape
    if name in _ALONG_AN_AXIS:
        return [(args[2], shape[args[1]])]
    return list(zip([args[1]] if name == "embedding" else args[1], shape, strict=False))


class Domains:
    """`domains` and `index_ranges` are by position in the example, or by name."""

    def __init__(
        self, traced: Traced, domains: Mapping[Any, Any], index_ranges: Mapping[Any, Any]
    ) -> None:
        self._given = {"domains": dict(domains), "index_ranges": dict(index_ranges)}
        nodes = list(traced.module.graph.nodes)
        self._placeholders = [node for node in nodes if node.op == "placeholder"]
        self._positive: set[Any] = set()
        self._limits: dict[Any, set[str]] = {}
        for node in (each for each in nodes if hasattr(each.target, "_schema")):
            if (position := _POSITIVE.get(aten.name_of(node.target))) is not None:
                self._positive |= set(_sources(node.args[position], f"{_PASSING} add"))
            for indices, extent in _subscripts(node):
                for source in _sources(indices, _PASSING):
                    self._limits.setdefault(source, set()).add(traced.sizes.spell(extent))

    def check_keys(self, inputs: list[Input]) -> None:
        known = {key for each in inputs for key in _keys(each)}
        for field, given in self._given.items():
            for key in given.keys() - known:
                names = ", ".join(each.key for each in inputs)
                raise KevalError(
                    f"{field}: {key!r} is no tensor's position or name; they are {names}"
                )

    def describe(self, k: int, each: Input) -> Document:
        """The fields of input k that say so."""
        domain, ends = (
            next((given[key] for key in _keys(each) if key in given), None)
            for given in self._given.values()
        )
        tensor, node = each.tensor, self._placeholders[k]
        if ends is not None:
            return {"domain": "index", "range": ends}
        if domain is not None and not isinstance(domain, str):
            return {"range": domain}
        if tensor.dtype == torch.bool or domain == "mask":
            return {"domain": domain or "mask"}
        if tensor.is_floating_point():
            values = tensor.flatten()[:: tensor.numel() // 65536 + 1].double()
            is_positive = node in self._positive and bool((values >= 0).all())
            domain = domain or ("positive" if is_positive else None)
            return ({"domain": domain} if domain else {}) | _everyday(values)
        if node in self._limits and domain in (None, "index"):
            return {"domain": "index", "range": [0, _least(sorted(self._limits[node]))]}
        return {"domain": domain} if domain else _integers(tensor)


def _keys(each: Input) -> list[Any]:
    return [each.key, each.name] + ([] if each.position is None else [each.position])


def _least(limits: list[str]) -> int | str:
    text = tidy(limits[0] if len(limits) == 1 else f"minimum({limits[0]}, {_least(limits[1:])})")
    return int(text) if text.isdigit() else text


def _integers(tensor: Any) -> Document:
    """Bytes are data, and take every value. Wider ones may be lengths or positions."""
    if tensor.element_size() == 1 or not tensor.numel():
        return {}
    low, high = tensor.long().min().item(), tensor.long().max().item()
    return {"range": [low, high]}


def _everyday(values: Any) -> Document:
    """Coarse, so that another draw of the example gives the same definition, and the same case."""
    values = values[values.isfinite()]
    if not values.numel() or not values.any():
        return {}
    mean, deviation = values.mean().item(), values.std(correction=0).item()
    if values.numel() < 16:  # too few to tell from a standard normal, unless they are far from it
        size = values.abs().max().item()
        return {} if 2**-6 < size < 4 else {"normal": [0, _power_of_four(size)]}
    deviation = _power_of_four(deviation or abs(mean) / 4)
    centre = math.copysign(2.0 ** round(math.log2(abs(mean))), mean) if abs(mean) > deviation else 0
    return {} if (centre, deviation) == (0, 1) else {"normal": [centre, deviation]}


def _power_of_four(size: float) -> float:
    return float(4.0 ** round(math.log(size, 4)))
