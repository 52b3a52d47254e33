"""Judges the sound and faulty fused kernels of clients/python/tests/fused, and counts the errors.

Needs PyTorch, and a kevald in $KEVAL_BUILD or on the PATH. Exits with 1 if a verdict was wrong.
"""

import argparse
import json
import sys
import time
from collections import Counter
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import torch

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "clients" / "python" / "tests"))

import conftest  # noqa: F401 (chooses this tree's package and daemon)
import keval
from fused import FAMILIES
from fused.family import Family

OUTCOMES = {
    ("faulty", "fail"): "caught",
    ("faulty", "pass"): "MISSED",
    ("sound", "pass"): "passed",
    ("sound", "fail"): "FALSE ALARM",
}
NOT_JUDGED = "NOT JUDGED"

Check = tuple[Family, str, str, int]  # with its variant, dtype and seed


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--families", nargs="+", choices=FAMILIES, default=FAMILIES, metavar="NAME")
    parser.add_argument(
        "--seeds",
        type=int,
        help="judge only the sound kernels, side by side, on seeds 1 to this; dtypes take turns",
    )
    parser.add_argument("--results", type=Path, help="a folder for each check's whole result")
    return parser.parse_args()


def every_kernel() -> Iterator[Check]:
    for family in FAMILIES.values():
        for dtype in family.dtypes:
            yield from ((family, variant, dtype, 1) for variant in family.variants(dtype))


def sound_kernels(seeds: int) -> Iterator[Check]:
    for seed, (turn, family) in product(range(1, seeds + 1), enumerate(FAMILIES.values())):
        # Two kernels that break ties differently can't share one top-k.
        family = family if family.name == "moe_router" else family.side_by_side()
        dtype = family.dtypes[(seed + turn) % len(family.dtypes)]
        yield from ((family, variant, dtype, seed) for variant in family.sound)


def judged(family: Family, variant: str, dtype: str, seed: int) -> dict[str, Any]:
    try:
        return family.check(variant, dtype, seed=seed, shrink=False)
    except keval.KevalError as error:
        return {"verdict": "error", "summary": str(error)}


def report(title: str, outcome: str, seconds: float, result: dict[str, Any]) -> None:
    stats = result.get("stats") or {}
    print(
        f"{title}: {outcome}, {seconds:.1f} s, limit used {stats.get('limit_used')}, "
        f"pooled {json.dumps(stats.get('pooled'))}"
    )
    if outcome not in ("caught", "passed"):
        print(f"    {result['summary']}")
    for finding in result.get("diagnosis", []):
        print(f"    {finding['kind']}: {finding['detail']}")
    if outcome == "FALSE ALARM":
        spec = (result.get("failures") or [result])[0]["spec"]
        print(f"    to replay: {json.dumps({k: v for k, v in spec.items() if k != 'definition'})}")
    sys.stdout.flush()


def main() -> int:
    options = arguments()
    torch.set_num_threads(1)
    counts: Counter[str] = Counter()
    checks = sound_kernels(options.seeds) if options.seeds else every_kernel()
    for family, variant, dtype, seed in checks:
        if family.name not in options.families:
            continue
        start = time.perf_counter()
        result = judged(family, variant, dtype, seed)
        label = "faulty" if variant in family.faults else "sound"
        outcome = OUTCOMES.get((label, result["verdict"]), NOT_JUDGED)
        title = f"{family.name}.{variant}.{dtype}.{seed}"
        report(title, outcome, time.perf_counter() - start, result)
        counts[outcome] += 1
        if options.results:
            options.results.mkdir(parents=True, exist_ok=True)
            (options.results / f"{title}.json").write_text(json.dumps(result))
    print(
        f"\nFaults caught: {counts['caught']} of {counts['caught'] + counts['MISSED']}. "
        f"False alarms: {counts['FALSE ALARM']} of {counts['FALSE ALARM'] + counts['passed']}. "
        f"Not judged: {counts[NOT_JUDGED]}."
    )
    return int(counts["caught"] + counts["passed"] < counts.total())


if __name__ == "__main__":
    sys.exit(main())
