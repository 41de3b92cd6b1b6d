"""How reports wait for the driver."""

import threading

from xgbrun._reports import Checkpoint, Inbox


def test_an_urgent_report_ends_the_wait_and_brings_the_events_before_it():
    inbox, event, urgent = Inbox(), {"event": "round"}, Checkpoint(1, b"")
    inbox.put(event)
    threading.Timer(0.05, inbox.put, [urgent]).start()
    assert inbox.take(threading.TIMEOUT_MAX) == [event, urgent]
    assert inbox.take(0) == []


def test_events_alone_come_when_the_time_is_up():
    inbox, events = Inbox(), [{"event": "round", "round": number} for number in (1, 2)]
    for event in events:
        inbox.put(event)
    assert inbox.take(0.01) == events
