"""Totals a folder of reports from tests/run. A step with a JUnit file counts as its test cases."""

import re
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

# deploy/bootstrap installs every package that a test needs, so only these reasons excuse a skip.
BEYOND_INSTALLING = re.compile(r"GPU|CUDA|ggml|needs root|user namespaces|a sanitizer|a git clone")


def outcome(case):
    if case.find("failure") is not None or case.find("error") is not None:
        return "failed"
    skip = case.find("skipped")
    if skip is None:
        return "passed"
    reason = f"{skip.get('message', '')} {skip.text or ''}"
    if BEYOND_INSTALLING.search(reason):
        return "skipped"
    print(f"FAILED  {case.get('name')} was skipped: {reason}")
    return "failed"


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
