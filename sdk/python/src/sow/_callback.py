"""Calls from sow to this program's objects."""

import asyncio
import inspect
import itertools
import threading
from collections.abc import Awaitable, Callable, Iterable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

from ._errors import usage

T = TypeVar("T")

Json = Any
"""A value as the json module reads and writes it."""


@dataclass
class Callback:
    """One call. It has a thread of its own, so it may block."""

    loop: asyncio.AbstractEventLoop | None
    params: Mapping[str, Json] = field(default_factory=dict)
    cancelled: Future[None] = field(default_factory=Future)
    """Done once sow no longer waits for the answer."""

    def finish(self, value: T | Awaitable[T]) -> T:
        """Returns value, or if it is awaitable, what it comes to on the link's event loop."""
        if not inspect.isawaitable(value):
            return value
        if self.loop is None:
            if inspect.iscoroutine(value):
                value.close()
            raise usage("a link from sow.open cannot wait for a coroutine", "use sow.aio.open")
        future = asyncio.run_coroutine_threadsafe(_awaited(cast(Awaitable[T], value)), self.loop)
        self.cancelled.add_done_callback(lambda _: future.cancel())
        return future.result()

    def on_loop(self, function: Callable[[], object]) -> None:
        """Calls function on the link's event loop, or here if the link has none."""

        async def call() -> None:
            if inspect.isawaitable(result := function()):
                await result

        self.finish(call() if self.loop else function())


async def _awaited(value: Awaitable[T]) -> T:
    return await value


@dataclass
class Handler:
    """An object that sow can call."""

    methods: Mapping[str, Callable[[Callback], Json]]
    release: Callable[[], None] = lambda: None


class Handles:
    """Numbers the objects that sow can call."""

    def __init__(self) -> None:
        self._handlers: dict[int, Handler] = {}
        self._numbers = itertools.count(1)

    def add(self, handler: Handler) -> int:
        handle = next(self._numbers)
        self._handlers[handle] = handler
        return handle

    def call(self, method: str, callback: Callback) -> Json:
        return self._handlers[callback.params["handle"]].methods[method](callback)

    def release(self, handles: Iterable[int] | None = None) -> None:
        for handle in list(self._handlers) if handles is None else handles:
            if handler := self._handlers.pop(handle, None):
                handler.release()


def in_thread(work: Callable[[], object]) -> threading.Thread:
    """Starts a thread that the program's exit does not wait for, as it would for a pool's."""
    thread = threading.Thread(target=work, name="sow", daemon=True)
    thread.start()
    return thread
