"""Let a worker thread notice that its fit was given up. Only the main thread sees Ctrl-C."""

from concurrent.futures import CancelledError
from contextvars import ContextVar
from threading import Event

given_up: ContextVar[Event | None] = ContextVar("given_up", default=None)


def leave_if_given_up() -> None:
    event = given_up.get()
    if event is not None and event.is_set():
        raise CancelledError
