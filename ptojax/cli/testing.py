"""The pytest plugin, once it has been asked for: an error in a launch fails the test that made it."""

import pickle
from collections.abc import Generator, Mapping
from contextlib import ExitStack
from typing import Any

import pytest

from ptojax.cli.hosting import CURRENT, Host, anchored, hosting
from ptojax.errors import PtoError
from ptojax.launch.frames import hide_our_frames

_KEY = "ptojax"


def activate(config: pytest.Config, flags: Mapping[str, Any]) -> None:
    """Under `ptojax exec` with no further flags, that command's host serves, and it reports when the command ends."""
    flags, host = anchored(flags), CURRENT.get()
    is_own = host is None or host.flags != flags
    if host is None or is_own:
        if host:
            host.is_relieved = True
        config.add_cleanup((stack := ExitStack()).close)
        try:
            host = stack.enter_context(hosting(flags, []))
        except PtoError as error:
            raise pytest.UsageError(f"ptojax: {error}") from None
    config.pluginmanager.register(Plugin(host, is_own), "ptojax-run")


class Plugin:
    def __init__(self, host: Host, reports: bool) -> None:
        self._host, self._reports = host, reports
        self._remarks: list[str] = []

    def pytest_configure(self, config: pytest.Config) -> None:
        for flag, work in {"watch-out": "saving a watch", "advise": "advice"}.items():
            if getattr(config.option, "numprocesses", None) and flag in self._host.flags:
                raise pytest.UsageError(f"ptojax: {work} needs all its tests in one process; leave out -n")

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, object, object]:
        __tracebackhide__ = True
        return (yield from self._phase(item, "setup"))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, object, object]:
        __tracebackhide__ = True
        return (yield from self._phase(item, "call"))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Generator[None, object, object]:
        __tracebackhide__ = True
        return (yield from self._phase(item, "teardown"))

    def _phase(self, item: pytest.Item, when: str) -> Generator[None, object, object]:
        __tracebackhide__ = True
        self._host.review.test = item.nodeid
        try:
            result = yield
        except BaseException as error:
            if isinstance(error, PtoError):
                hide_our_frames(error)
            if errors := self._errors(item, when):
                if isinstance(error, pytest.skip.Exception):
                    raise pytest.fail.Exception(errors, pytrace=False) from None
                error.add_note(f"ptojax has also found:\n{errors}")
            raise
        if errors := self._errors(item, when):
            __tracebackhide__ = False  # or pytest would remark that every frame is hidden
            pytest.fail(errors, pytrace=False)
        return result

    def _errors(self, item: pytest.Item, when: str) -> str:
        """Those of the phase that has just ended. Its warnings go with the test's output."""
        review = self._host.review
        found, review.found_in_test, review.test = review.found_in_test, {}, None
        if warnings := [str(x) for x in found if x.severity == "warning" and not x._is_minor]:
            item.add_report_section(when, "ptojax warnings", "\n".join(warnings))
        return "\n".join({(x.kind, x._sources): str(x) for x in found if x.severity == "error"}.values())

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        if sent := getattr(node, "workeroutput", {}).pop(_KEY, None):
            tallies, watched = pickle.loads(sent)
            self._host.review.tallies.merge(tallies)
            if self._host.watch is not None:
                self._host.watch._taken += watched

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if (to_controller := getattr(session.config, "workeroutput", None)) is not None:
            to_controller[_KEY] = pickle.dumps((self._host.review.tallies, getattr(self._host.watch, "_taken", 0)))
        elif self._reports:
            if self._host.has_errors and session.exitstatus == pytest.ExitCode.OK:
                session.exitstatus = pytest.ExitCode.TESTS_FAILED
            try:
                self._remarks += self._host.save()
            except PtoError as error:
                self._remarks.append(f"ptojax: error: {error}")
                session.exitstatus = pytest.ExitCode.USAGE_ERROR

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        findings, lines = self._host.review.tallies.findings, [*self._host.summary(), *self._remarks]
        if findings and findings.totals() not in lines:
            lines.insert(0, findings.totals())
        if self._reports and lines:
            terminalreporter.section("ptojax")
            terminalreporter.line("\n".join(lines))
