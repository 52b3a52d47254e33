"""Export files made by hand."""

import json

HEADER = {"format": "kevald-export", "version": 1}


def export_of(runs=(), jobs=()):
    records = [{"run": run} for run in runs] + [{"job": job} for job in jobs]
    lines = [HEADER, *records, {"count": len(records)}]
    return "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines).encode()
