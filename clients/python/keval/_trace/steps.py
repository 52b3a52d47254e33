"""Steps as a person would write them, since diagnoses quote them. Their grammar is Python's."""

import ast
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from keval._trace.example import Names

# A value that is used once is written where it is used, if the step stays as short as this.
_WIDTH = 80

# What the primitives take these keywords to be when they are left out.
_DEFAULTS = {
    "None": "axis weight bias min max",
    "false": "keepdims ceil_mode",
    "true": "count_include_pad",
    "0": "padding output_padding value",
    "1": "stride dilation groups beta",
    "20": "threshold",
    "'constant'": "mode",
}


@dataclass
class Step:
    name: str
    title: str  # what to call it, if it stays a step of its own
    value: ast.expr


class _Tidier(ast.NodeTransformer):
    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        return ast.Name(str(node.value).lower()) if isinstance(node.value, bool) else node

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        sides = (node.left, node.right)
        is_whole = all(isinstance(x, ast.Constant) and type(x.value) is int for x in sides)
        if is_whole and isinstance(node.op, ast.Add | ast.Mult | ast.FloorDiv):
            return ast.Constant(eval(ast.unparse(node)))
        if (
            isinstance(node.op, ast.Add)
            and isinstance(node.right, ast.UnaryOp)
            and isinstance(node.right.op, ast.USub)
        ):
            return ast.BinOp(node.left, ast.Sub(), node.right.operand)
        return node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        for each in node.keywords:
            if isinstance(each.value, ast.List) and len(set(map(ast.dump, each.value.elts))) == 1:
                each.value = each.value.elts[0]
        node.keywords = [
            each
            for each in node.keywords
            if each.arg not in _DEFAULTS.get(ast.unparse(each.value), "").split()
        ]
        return node


class _Substitution(ast.NodeTransformer):
    def __init__(self, values: Mapping[str, ast.expr]) -> None:
        self._values = values

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return self._values.get(node.id, node)


class _Sharing(ast.NodeTransformer):
    def __init__(self, text: str, name: str) -> None:
        self._text, self._name = text, name

    def visit(self, node: ast.AST) -> ast.AST:
        is_shared = isinstance(node, ast.expr) and ast.unparse(node) == self._text
        return ast.Name(self._name) if is_shared else self.generic_visit(node)


def parse(text: str) -> ast.expr:
    tidy: ast.expr = _Tidier().visit(ast.parse(text, mode="eval").body)
    return tidy


def tidy(text: str) -> str:
    return ast.unparse(parse(text))


def _words(value: ast.expr) -> list[str]:
    return [node.id for node in ast.walk(value) if isinstance(node, ast.Name) and node.id[0] == "_"]


def words_in(value: ast.expr) -> set[str]:
    """The values that it reads."""
    return set(_words(value))


def _substituted(value: ast.expr, values: Mapping[str, ast.expr]) -> ast.expr:
    result: ast.expr = _Substitution(values).visit(ast.parse(ast.unparse(value), mode="eval").body)
    return result


def write(
    steps: list[Step], inputs: Mapping[str, str], outputs: list[tuple[str, str]], names: Names
) -> list[str]:
    """`inputs` maps values to their names, and `outputs` pairs them with theirs."""
    same: dict[str, ast.expr] = {}
    real = []
    for step in steps:
        step.value = _substituted(step.value, same)
        if isinstance(step.value, ast.Name):
            same[step.name] = step.value
        else:
            real += _unshared(step)
    outputs = [(ast.unparse(same.get(value, ast.Name(value))), name) for value, name in outputs]
    known = {value: ast.Name(name) for value, name in [*reversed(outputs), *inputs.items()]}
    kept = _merged(real, known)
    known |= {s.name: ast.Name(names.new(s.title)) for s in kept if s.name not in known}
    lines = [f"{known[s.name].id} = {ast.unparse(_substituted(s.value, known))}" for s in kept]
    return lines + [
        f"{name} = {known[value].id}" for value, name in outputs if known[value].id != name
    ]


def _unshared(step: Step) -> list[Step]:
    """A computation that it spells twice becomes an earlier step, so that it is made once."""
    parts = [each for each in ast.walk(step.value) if isinstance(each, ast.Call | ast.BinOp)]
    counts = Counter(ast.unparse(each) for each in parts if _words(each))
    text = max((text for text, count in counts.items() if count > 1), key=len, default=None)
    if text is None:
        return [step]
    shared = Step(f"{step.name}_{len(parts)}_", f"{step.title}_part", parse(text))
    step.value = _Sharing(text, shared.name).generic_visit(step.value)  # type: ignore[assignment]
    return [*_unshared(shared), *_unshared(step)]


def _merged(steps: list[Step], known: Mapping[str, ast.expr]) -> list[Step]:
    uses = Counter(word for step in steps for word in _words(step.value))
    titles = {step.name: ast.Name(step.title) for step in steps}
    kept: dict[str, Step] = {}
    for step in steps:
        single = [w for w in _words(step.value) if uses[w] == 1 and w not in known]
        for word in sorted(single, key=lambda w: len(ast.unparse(kept[w].value))):
            longer = _substituted(step.value, {word: kept[word].value})
            if len(ast.unparse(_substituted(longer, {**titles, **known}))) <= _WIDTH:
                step.value = longer
                del kept[word]
        kept[step.name] = step
    return list(kept.values())
