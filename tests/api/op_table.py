"""Writes docs/reference/ops.md from the catalogue of a built kevald."""

import itertools
import json
import subprocess

from harness import BUILD, ROOT

HEADER = """# Ops

These are the ops that kevald knows by name. This page is generated from its catalogue, and
`keval ops OP` adds an op's other spellings.

- *Floats* are float64, float32, float16 and bfloat16. *Integers* are the signed and unsigned types
  of 8 to 64 bits.
- *Tensors* gives the op's [signature](api.md#signatures), with optional tensors in parentheses. An
  input that is shown without a shape may have any.
- A tolerance of *exact* means correctly rounded, and integer results are always exact.
  [Numerics](../derivations/numerics.md) explains the others.

Every op from floats to floats, save `cast`, also has a [backward pass](definitions.md#gradients)
named `NAME_backward`. The `builtin` backend has no kernel for those, so it answers `skip`.
"""
DEFINED = """These ops are [definitions](definitions.md), so their
[tolerances](../derivations/tolerances.md) follow from their steps, which `GET /v1/ops/NAME` shows.
A tensor that is listed without a shape has the one that the steps give it.
The `builtin` backend has a kernel for {}, and answers `skip` for the others.

"""
BUILT_IN = ["attention", "rope", "swiglu", "add_rms_norm", "cross_entropy", "conv2d"]
HEADINGS = ["Op", "Meaning", "Tensors", "Params", "Dtypes", "Default tolerance", "Also accepted"]
GROUPS = {
    "floats": ["float64", "float32", "float16", "bfloat16"],
    "integers": ["int64", "int32", "int16", "int8", "uint8", "uint16", "uint32", "uint64"],
}


def dtypes(op):
    left, named = op["dtypes"], []
    for name, members in GROUPS.items():
        if set(members) <= set(left):
            named.append(name)
            left = [dtype for dtype in left if dtype not in members]
    return ", ".join(named + left)


def limit(limits):
    text = f"{limits['ulp']:g} ULP" if limits["ulp"] else "exact"
    return text + (f" or {limits['atol']:.1e}" if "atol" in limits else "")


def tolerance(op):
    if op["kind"] == "defined":
        return "derived"
    if "tolerance_note" in op or "float32" not in op["tolerance"]:
        return op.get("tolerance_note", "exact")
    double, single, half = (limit(op["tolerance"][d]) for d in GROUPS["floats"][:3])
    if double == single == half:
        return single
    wide = single if single == double else f"float64: {double}; float32: {single}"
    return f"{wide}; 16-bit: {half}"


def tensors(op):
    def named(tensor):
        shape = "" if tensor["shape"] in (None, "batch... n?") else f"[{tensor['shape']}]"
        text = f"`{tensor['name']}{shape}`"
        return f"({text})" if tensor["optional"] else text

    inputs, outputs = (", ".join(map(named, op["signature"][s])) for s in ("inputs", "outputs"))
    return f"{inputs} → {outputs}".strip()


def row(op):
    params = ", ".join(f"`{name}={json.dumps(p['default'])}`" for name, p in op["params"].items())
    meaning = op["meaning"].replace("*", "\\*").replace("|", "\\|")
    cells = [f"`{op['name']}`", meaning, tensors(op), params.replace('"', ""), dtypes(op)]
    return [*cells, tolerance(op), op.get("alternatives", "")]


def table(ops):
    """Without the columns that would be empty."""
    rows = [HEADINGS, ["---"] * len(HEADINGS), *map(row, ops)]
    columns = [column for column in zip(*rows, strict=True) if any(column[2:])]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in zip(*columns, strict=True))


def introduction(ops):
    names = [f"`{op['name']}`" for op in ops if op["name"] in BUILT_IN]
    listed = " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
    return DEFINED.format(listed) if names else ""


def render(ops):
    page = HEADER
    for family, group in itertools.groupby(ops, key=lambda op: op["family"]):
        members = list(group)
        page += f"\n## {family.capitalize()}\n\n" + introduction(members) + table(members)
    return page


if __name__ == "__main__":
    listing = json.loads(subprocess.check_output([BUILD / "keval", "ops", "--local", "--json"]))
    (ROOT / "docs/reference/ops.md").write_text(render(listing["items"]))
