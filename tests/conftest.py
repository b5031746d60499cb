"""pytest hooks: the order of the tests, exclusive tests, and the final line of totals."""

import fcntl

import pytest


def pytest_collection_modifyitems(items):
    """Long tests start first, so that none of them runs by itself at the end."""

    def get_rank(item):
        if item.get_closest_marker("runs_alone"):
            return 2
        return 0 if item.get_closest_marker("slow") or item.get_closest_marker("extended") else 1

    items.sort(key=get_rank)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_protocol(item):
    """Holds a readers-writer lock across xdist's processes. The wait is outside the timeout."""
    with open(__file__, "rb") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX if item.get_closest_marker("runs_alone") else fcntl.LOCK_SH)
        yield


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if not reporter or hasattr(config, "workerinput") or not reporter.stats:
        return

    def get_test_ids(*outcomes):
        return {report.nodeid for name in outcomes for report in reporter.stats.get(name, [])}

    failed = get_test_ids("failed", "error")
    reporter.write_line(f"{len(get_test_ids('passed') - failed)} passed, {len(failed)} failed")
