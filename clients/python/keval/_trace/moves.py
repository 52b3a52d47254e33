"""The longer entries of the table that only move elements."""

from typing import Any

from keval._trace.operands import Operand, UntranslatableError, at, cast, span


def broadcast(x: Operand, shape: list[Any]) -> str:
    return f"{x}" if x.shape == shape else f"broadcast_to({x}, {shape})"


def broadcast_in_dim(a: Any) -> str:
    extents = dict(zip(a.broadcast_dimensions, a.a.shape, strict=True))
    shape = [extents.get(axis, 1) for axis in range(a.result.ndim)]
    return broadcast(Operand(f"reshape({a.a}, {shape})", shape=shape), a.result.shape)


def reshape(a: Any) -> str:
    return f"{a.self}" if a.self.shape == a.result.shape else f"reshape({a.self}, {a.result.shape})"


def squeeze(a: Any) -> str:
    """A named axis stays, even where it is 1 long."""
    wanted = range(a.self.ndim) if a.dim is None else a.dim if isinstance(a.dim, list) else [a.dim]
    axes = [axis for axis in wanted if a.self.ndim and a.self.shape[axis] == 1]
    is_plain = axes and len(axes) == a.self.ndim - a.result.ndim
    return f"squeeze({a.self}, axis={axes})" if is_plain else reshape(a)


def part(x: Operand, axis: int, subscript: str) -> str:
    return f"{x}" if subscript == ":" else at(x, axis, subscript)


def split(a: Any) -> list[str]:
    lengths = [piece.shape[a.dim] for piece in a.result]
    is_fixed = all(isinstance(length, int) for length in lengths)
    cuts = [
        sum(lengths[:i]) if is_fixed else " + ".join(map(str, lengths[:i]))
        for i in range(len(lengths))
    ]
    return [part(a.self, a.dim, span(*ends)) for ends in zip(cuts, [*cuts[1:], None], strict=True)]


def repeat(a: Any) -> str:
    x = f"flatten({a.self})" if a.dim is None else a.self
    return f"repeat({x}, {a.repeats}, axis={a.dim or 0})"


def pad(a: Any) -> str:
    widths = [a.pad[i : i + 2] for i in range(0, len(a.pad), 2)][::-1]
    mode = getattr(a, "mode", "constant")
    return f"pad({a.self}, {widths}, value={a.value or 0}, mode={mode!r})"


def roll(a: Any) -> str:
    if not a.dims:
        return f"reshape(roll(flatten({a.self}), {a.shifts[0]}, 0), {a.self.shape})"
    text = f"{a.self}"
    for shift, axis in zip(a.shifts, a.dims, strict=True):
        text = f"roll({text}, {shift}, {axis})"
    return text


def overlay(x: Operand, new: Operand, axis: int, start: Any, end: Any, step: Any) -> str:
    """x, with a slice of it replaced."""
    new = cast(new, x.dtype)
    if step == 1:
        before = [at(x, axis, span(0, start))] if start else []
        after = [at(x, axis, f"{end}:")] if span(0, end) != ":" else []
        pieces = [*before, new.text, *after]
        return f"concat([{', '.join(pieces)}], axis={axis})" if pieces[1:] else new.text
    length, count = x.shape[axis], new.shape[axis]
    chosen = f"arange({length})[{span(start, end, step)}]"
    places = f"index_add(full([{length}], 0), 0, {chosen}, arange({count}) + 1)"
    trailing = ", None" * (x.ndim - 1 - axis % x.ndim)
    spread = f"take({new}, maximum({places} - 1, 0), {axis})"
    return f"where({places}{f'[:{trailing}]' if trailing else ''} > 0, {spread}, {x})"


def overlay_one(a: Any) -> str:
    new = Operand(f"expand_dims({a.src}, {a.dim % a.self.ndim})", a.src.dtype)
    return overlay(a.self, new, a.dim, a.index, None if a.index == -1 else f"{a.index} + 1", 1)


def index(a: Any) -> str:
    if any(each and each.dtype in ("bool", "uint8") for each in a.indices):
        raise UntranslatableError("a mask as a subscript gives a size that depends on its values")
    return f"{a.self}[{', '.join(':' if each is None else each.text for each in a.indices)}]"


def index_put(a: Any) -> str:
    x, axis, chosen = a.self, len(a.indices) - 1, a.indices[-1]
    if any(a.indices[:-1]) or chosen is None:
        raise UntranslatableError("it has more than one tensor of subscripts")
    trailing = ", None" * (x.ndim - axis - (chosen.ndim if chosen.dtype == "bool" else 1))
    if chosen.dtype == "bool":
        if a.values.shape not in ([], [1]):
            raise UntranslatableError("it spreads several values over a mask")
        new = f"{x} + {a.values}" if a.accumulate else a.values
        return f"where({chosen}[...{trailing}], {new}, {x})"
    shape = [*x.shape[:axis], *chosen.shape, *x.shape[axis + 1 :]]
    values = broadcast(a.values, shape)
    if a.accumulate:
        return f"index_add({x}, {axis}, {chosen}, {values})"
    if chosen.ndim != 1:
        raise UntranslatableError("its subscripts have more than one axis")
    return f"scatter({x}, {axis}, broadcast_to({chosen}[:{trailing}], {shape}), {values})"
