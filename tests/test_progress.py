import io
import itertools
import logging

from scheduler import progress


def test_a_log_gets_plain_lines_with_the_time_left(monkeypatch, caplog):
    monkeypatch.setattr(progress.time, "monotonic", itertools.count(step=10).__next__)
    with caplog.at_level(logging.INFO, "scheduler"):
        assert list(progress.steps("abcd", "Counting")) == list("abcd")
    assert caplog.messages == ["Counting: 25%, about 60 s left", "Counting: 75%, about 13 s left"]


def test_a_terminal_gets_a_bar(monkeypatch, caplog):
    terminal = type("Terminal", (io.StringIO,), {"isatty": lambda _: True})()
    monkeypatch.setattr("sys.stderr", terminal)
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    assert list(progress.steps("ab", "Quiet")) == list("ab") and not terminal.getvalue()
    with caplog.at_level(logging.INFO, "scheduler"):
        assert list(progress.steps("ab", "Counting")) == list("ab")
    assert "\rCounting" in terminal.getvalue() and "left" in terminal.getvalue() and not caplog.messages
