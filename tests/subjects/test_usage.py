from unittest.mock import MagicMock

import psutil
import pytest

from equivalence.subjects import usage


@pytest.mark.parametrize(
    ("status_shows_sleep", "cpu_seconds", "share"), [(True, 0, 0.25), (False, 0, 1), (False, 5, 0.5)]
)
def test_where_every_process_is_called_running_an_idle_one_gets_no_extra_time(
    monkeypatch, status_shows_sleep, cpu_seconds, share
):
    process = MagicMock()
    process.status.return_value = psutil.STATUS_RUNNING
    process.cpu_times.return_value = (cpu_seconds, 0)
    monkeypatch.setattr(usage, "_STATUS_SHOWS_SLEEP", status_shows_sleep)
    monkeypatch.setattr(usage, "time", MagicMock(monotonic=iter([10, 20]).__next__))
    monkeypatch.setattr(usage.lifetime, "track_descendants", lambda _: {process})
    assert usage.Usage(process).sample() == share
