"""The simplest case that fails as a plan did. The daemon proposes each, and the client tries it."""

import time

from keval import _session
from keval._client import Client
from keval._http import Document
from keval._kernel import Kernel
from keval._probing import Probing
from keval._watch import Watch

# A kernel that is compiled for each shape could take many minutes over the whole search.
PATIENCE_S = 20.0

_FINDINGS = ("summary", "spec", "checks", "stats", "shown_output", "outputs", "worst", "diagnosis")


def shrunk(client: Client, result: Document, kernel: Kernel, watch: Watch) -> Document:
    """A failed plan's result, with that case first in its `failures`, as a plugin's would have."""
    deadline, answers, smallest = time.monotonic() + PATIENCE_S, "", None
    while time.monotonic() < deadline:
        step = client.shrink(result, answers)
        if step["next"] is None:
            break
        spec = step["next"] | {"run": None, "labels": {"keval": "shrink"}}
        with _session.external_job(client, spec) as job:
            probing = Probing(client, job, kernel, watch)
            tried = probing.run(shows_progress=False)
        if probing.was_cut_short:
            break
        fails_alike = tried.get("checks", {}).get(step["check"]) == "fail"
        answers += "01"[fails_alike]
        smallest = tried if fails_alike else smallest
    if smallest is None:
        return result
    failure = {"probe": None} | {key: smallest[key] for key in _FINDINGS if key in smallest}
    return result | {
        "smallest": {"summary": failure["summary"], "spec": failure["spec"]},
        "failures": [failure, *result["failures"]],
    }
