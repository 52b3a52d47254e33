"""Totals a folder of reports from tests/run. A step with a JUnit file counts as its test cases."""

import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree


def outcome(case):
    if case.find("failure") is not None or case.find("error") is not None:
        return "failed"
    return "passed" if case.find("skipped") is None else "skipped"


def count_step(marker):
    ended = marker.suffix[1:]
    junit = marker.with_suffix(".xml")
    if not junit.exists():
        return Counter([ended])
    counts = Counter(outcome(case) for case in ElementTree.parse(junit).iter("testcase"))
    if ended == "failed" and not counts["failed"]:
        counts["failed"] = 1
    return counts


markers = [path for path in Path(sys.argv[1]).iterdir() if path.suffix in (".passed", ".failed")]
total = sum(map(count_step, markers), Counter())
skipped = f", {total['skipped']} skipped" if total["skipped"] else ""
print(f"{total['passed']} passed, {total['failed']} failed{skipped}")
sys.exit(bool(total["failed"]) or not total["passed"])
