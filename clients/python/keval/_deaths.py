"""Putting the record straight after a process has died in a check or a run."""

import sys
import time

from keval._client import Client
from keval._http import Document, KevalError
from keval._verdict import explain
from keval._watch import timeout_message

# How long the watchers of dead processes have to report.
_PATIENCE_S = 20


def record(facts: Document) -> None:
    """What the watcher does for its dead parent, from the facts that it was told."""
    try:
        client = Client(*facts["client"])
        if facts.get("run"):
            news = _end_run(client, facts["run"])
        elif facts.get("job") or facts.get("trial"):
            news = explain(_end_job(client, facts))
        else:
            return
    except KevalError as error:
        news = f"Python died, and that could not be recorded: {error}"
    print(f"\nkeval: {news}", file=sys.stderr)


def leave_untried(client: Client, job: Document, reason: str) -> Document:
    """Ends a job whose remaining probes can't be run."""
    if job["state"] != "awaiting_upload":
        return job
    return client.report(job, verdict="skip", message=f"untried, as {reason}")


def settle_jobs(client: Client, run: str) -> None:
    """Sees that none of a run's jobs still awaits a process that has ended."""
    deadline = time.monotonic() + _PATIENCE_S
    while waiting := list(client.jobs(run=run, state="awaiting_upload")):
        if time.monotonic() > deadline:
            for job in waiting:
                client.report(job, verdict="error", message="its process died")
            return
        time.sleep(0.05)


def _end_job(client: Client, facts: Document) -> Document:
    job = client.job(facts["job"]) if "job" in facts else client.submit(facts["trial"])
    if facts["unsent"] and job["state"] == "awaiting_upload":
        job = client.upload(job, "bundle", facts["unsent"])
    if job["state"] != "awaiting_upload":
        return client.job(job, wait=True)
    if not (facts["calling"] or facts.get("trial")):
        return client.report(job, verdict="error", message="its process died between two calls")
    message = "it crashed, or its process was ended during the call"
    if facts["killed"]:
        overdue = timeout_message(facts["timeout_s"])
        message = f"{overdue} and could not be interrupted, so its process was killed"
    job = client.report(job, probe=facts["probe"], verdict="fail", message=message)
    return leave_untried(client, job, "the process died")


def _end_run(client: Client, run: str) -> str:
    """A run that was cut short can have failed, but can't have passed."""
    settle_jobs(client, run)
    for state in ("queued", "running"):
        for job in list(client.jobs(run=run, state=state)):
            client.job(job, wait=True)
    counts = client.run(run)["counts"]
    ended = client.close_run(run) if counts["fail"] or counts["xpass"] else client.cancel_run(run)
    outcome = ended["verdict"] if ended["state"] == "done" else ended["state"]
    return f"pytest died; run {ended['name']}: {outcome}, seed {ended['seed']}"
