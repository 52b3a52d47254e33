"""`pytest --keval-run NAME` records every check of a test run, in any xdist worker, as one run."""

import os
from collections.abc import Generator, Iterator
from contextlib import suppress
from typing import Any

import pytest

from keval import _session
from keval._client import Client
from keval._deaths import settle_jobs
from keval._http import Document, KevalError
from keval._watch import Watch


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("keval")
    group.addoption("--keval-run", metavar="NAME", help="record the checks as one kevald run")
    group.addoption(
        "--keval-label",
        metavar="KEY=VALUE",
        action="append",
        default=[],
        help="a label for the run and its jobs (repeats)",
    )
    group.addoption("--keval-seed", metavar="SEED", help="the run's seed, to repeat its inputs")


def pytest_configure(config: pytest.Config) -> None:
    name = config.getoption("keval_run")
    _keep_stderr(config)
    if hasattr(config, "workerinput"):
        _session.current.server, _session.current.run = config.workerinput.get(
            "keval", (None, None)
        )
    elif name is not None and not (config.getoption("collectonly") or config.getoption("help")):
        try:
            config.pluginmanager.register(_Recorder(name, config))
        except KevalError as error:
            raise pytest.UsageError(f"--keval-run: {error}") from error


def _keep_stderr(config: pytest.Config) -> None:
    """Capture is off just now. A check's progress, and the news of a crash, must get past it."""
    session, before = _session.current, _session.current.stderr
    session.stderr = descriptor = os.dup(2)
    session.shares_stderr = hasattr(config, "workerinput")

    def restore() -> None:
        session.stderr = before
        os.close(descriptor)

    config.add_cleanup(restore)


def _reached_its_verdict(session: pytest.Session, exitstatus: int) -> bool:
    """xdist's -x, and --stepwise, stop at a failure with the status of an interruption."""
    codes, most = pytest.ExitCode, session.config.getoption("maxfail")
    stopped = session.shouldstop or (most and session.testsfailed >= most)
    return exitstatus in (codes.OK, codes.TESTS_FAILED, codes.NO_TESTS_COLLECTED) or bool(
        exitstatus == codes.INTERRUPTED and session.testsfailed and stopped
    )


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_protocol(item: pytest.Item) -> Iterator[None]:
    _session.current.test, _session.current.results = item.nodeid, []
    yield
    _session.current.test, _session.current.results = None, []


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    """A test whose checks judged nothing hasn't passed."""
    report = (yield).get_result()
    results = _session.current.results
    judged_nothing = results and all(result["verdict"] == "skip" for result in results)
    if report.when == "call" and report.passed and judged_nothing:
        report.outcome = "skipped"
        report.longrepr = (str(item.path), (item.location[1] or 0) + 1, results[0]["summary"])


class _Recorder:
    """Opens and closes the run, in the controlling process."""

    def __init__(self, name: str, config: pytest.Config) -> None:
        pairs = [label.partition("=") for label in config.getoption("keval_label")]
        if not all(equals for _, equals, _ in pairs):
            raise pytest.UsageError("--keval-label takes KEY=VALUE")
        self._client = Client()
        self._problem: KevalError | None = None
        self._run: Document = self._client.submit_run(
            name=name,
            open=True,
            backend="external",
            seed=config.getoption("keval_seed"),
            labels={key: value for key, _, value in pairs},
        )
        _session.current.server, _session.current.run = self._client.url, self._run["id"]
        self._watch = Watch(self._client)
        self._watch.tell(run=self._run["id"])

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["keval"] = (self._client.url, self._run["id"])

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        try:
            if _reached_its_verdict(session, exitstatus):
                settle_jobs(self._client, self._run["id"])
                self._run = self._client.close_run(self._run)
            else:
                self._run = self._client.cancel_run(self._run)
        except KevalError as error:
            self._problem = error
            session.exitstatus = exitstatus or pytest.ExitCode.INTERNAL_ERROR

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        run = self._run
        terminalreporter.section("keval")
        if self._problem:
            terminalreporter.line(f"run {run['id']} could not be closed: {self._problem}")
            return
        counts = ", ".join(f"{n} {name}" for name, n in run["counts"].items() if n) or "no checks"
        outcome = run["verdict"] if run["state"] == "done" else run["state"]
        terminalreporter.line(f"run {run['name']}: {outcome} ({counts}), seed {run['seed']}")
        if os.environ.get("KEVAL_SERVER"):
            terminalreporter.line(f"{self._client.url}/v1/runs/{run['id']}")
        elif os.environ.get("KEVAL_DB"):
            terminalreporter.line(f"kept as {run['id']} in {os.environ['KEVAL_DB']}")
        else:
            terminalreporter.line("not kept: set KEVAL_SERVER, or KEVAL_DB to a database file")

    def pytest_unconfigure(self) -> None:
        if self._run["state"] == "open" and not self._problem:  # the session never started
            with suppress(KevalError):
                self._client.cancel_run(self._run)
        self._watch.close()
        _session.current.server = _session.current.run = None
