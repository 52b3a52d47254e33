"""Daemons for the API tests. Each must end cleanly, with no sanitizer report in its log."""

import signal
from collections import Counter
from contextlib import ExitStack

import pytest

pytest.register_assert_rewrite("harness")

from harness import BUILD, FULL, SAMPLED, Daemon  # noqa: E402

# A shell starts background jobs with SIGINT ignored, which the programs under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(items):
    """Thins the cases of each test that is marked `sampled`. A full run keeps them all."""
    seen, kept = Counter(), []
    for item in items:
        mark = item.get_closest_marker("sampled")
        step = mark.args[0] * (4 if SAMPLED else 1) if mark and not FULL else 1
        if seen[item.function] % step == 0:
            kept.append(item)
        seen[item.function] += 1
    items[:] = kept


def _daemons(tmp_path_factory):
    with ExitStack() as stack:

        def make(*flags, start=True, **options):
            made = Daemon(tmp_path_factory.mktemp("kevald"), *flags, **options)
            stack.callback(made.close)
            return made.start() if start else made

        yield make


@pytest.fixture
def start_daemon(tmp_path_factory):
    """start_daemon("--threads", 1) gives a fresh daemon that lasts for the test."""
    yield from _daemons(tmp_path_factory)


@pytest.fixture(scope="module")
def start_module_daemon(tmp_path_factory):
    """The same for a module-scoped fixture."""
    yield from _daemons(tmp_path_factory)


@pytest.fixture
def daemon(start_daemon):
    return start_daemon()


@pytest.fixture(scope="module")
def shared_daemon(start_module_daemon):
    """One daemon for a module's tests that don't mind each other's history."""
    return start_module_daemon()


@pytest.fixture
def gated(start_daemon, tmp_path):
    """A daemon whose backend "gate" holds each job until daemon.gate.touch(), then skips it."""
    gate = tmp_path / "gate"
    made = start_daemon("--plugin", f"gate={BUILD / 'obstacle.so'},{gate}")
    made.gate = gate
    return made
