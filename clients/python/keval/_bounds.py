"""Reading a job's `bounds`. The daemon is the one to say what is wrong with bad ones."""

from collections.abc import Mapping
from typing import Any

from keval._http import Document


def as_rules(bound: Any) -> Document:
    """A number or a list is short for `one_of`."""
    rules = dict(bound) if isinstance(bound, Mapping) else {"one_of": bound}
    if isinstance(rules.get("one_of"), int):
        rules["one_of"] = [rules["one_of"]]
    return {key: value for key, value in rules.items() if value is not None}


def least_extent(bound: Any, start: int = 2) -> int:
    """The first that is allowed from `start` up, or else the greatest below it."""
    try:
        rules = as_rules(bound)
        step = rules.get("multiple_of", 1)
        first = -(-max(start, rules.get("min", 1)) // step) * step
        near = [1 << (first - 1).bit_length()] if rules.get("power_of_two") else [first]
        extents = [n for n in sorted(rules.get("one_of", [1, *near])) if allows(rules, n)]
        return int(next((n for n in extents if n >= start), extents[-1]))
    except (TypeError, AttributeError, ZeroDivisionError, IndexError):
        return start


def allows(rules: Document, extent: int) -> bool:
    return (
        rules.get("min", 0) <= extent <= rules.get("max", extent)
        and extent % rules.get("multiple_of", 1) == 0
        and extent in rules.get("one_of", [extent])
        and not (rules.get("power_of_two") and extent & (extent - 1))
    )
