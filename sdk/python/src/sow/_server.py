"""A running `sow serve`, and requests to it."""

import asyncio
import contextlib
import itertools
import json
import logging
import os
import queue
import subprocess
import threading
from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from typing import IO, Any, Generic, TypeVar, cast

from . import types
from ._binary import binary
from ._callback import Callback, Handler, Handles, Json, in_thread
from ._errors import SowError, usage
from ._wire import from_wire, to_wire

T = TypeVar("T")

_PROGRAMMING_ERRORS = (TypeError, AttributeError, NameError, NotImplementedError)


@dataclass
class Request(Generic[T]):
    """A request under way. Its future ends with sow's answer, which comes also after a cancel."""

    server: "Server"
    id: int
    result: type[T]
    handles: list[int]
    future: Future[T]

    def cancel(self) -> None:
        if not self.future.done():
            self.server.send({"method": "cancel", "params": {"id": self.id}})

    def wait(self) -> T:
        try:
            return self.future.result()
        finally:
            self.cancel()

    async def wait_async(self) -> T:
        try:
            return await asyncio.wrap_future(self.future)
        finally:
            self.cancel()


class Server:
    """A `sow serve` process. With a loop, coroutines and listeners run on it."""

    def __init__(self, env: Mapping[str, str] | None, loop: asyncio.AbstractEventLoop | None = None) -> None:
        program = (env or {}).get("SOW_BINARY") or binary()
        pipe = subprocess.PIPE
        try:
            # In a session of its own, Ctrl-C is this program's to handle, and ssh cannot prompt.
            self._process = subprocess.Popen(
                [program, "serve"],
                stdin=pipe,
                stdout=pipe,
                stderr=pipe,
                env={**os.environ, **(env or {})},
                start_new_session=True,
            )
        except OSError as error:
            raise SowError("no_binary", f"cannot start {program}", "check SOW_BINARY, or install again") from error
        self.handles = Handles()
        self.loop = loop
        self.exited: Future[None] = _running_future()
        self._owner = os.getpid()
        self._ids = itertools.count(1)
        self._requests: dict[int, Request[Any]] = {}
        self._callbacks: dict[int, Callback] = {}
        self._lines: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._ended: tuple[str, str] | None = None
        self._thrown: BaseException | None = None
        self._stderr = b""
        in_thread(self._write_all)
        self._stderr_reader = in_thread(self._read_stderr)
        self._reader = in_thread(self._read_all)

    def request(
        self, method: str, result: type[T], params: Mapping[str, object], *, lasting: bool = False
    ) -> Request[T]:
        """Starts a request. With `lasting`, its streams and listeners stay until the server ends."""
        if os.getpid() != self._owner:
            raise usage("a link does not survive a fork", "open it again in this process")
        if threading.current_thread() is self._reader:
            raise usage("a listener cannot wait for its link", "hand the work to another thread")
        request = Request(self, next(self._ids), result, [], _running_future())

        def register(handler: Handler) -> int:
            handle = self.handles.add(handler)
            if not lasting:
                request.handles.append(handle)
            return handle

        try:
            line = _encode({"id": request.id, "method": method, "params": to_wire(params, register)})
            with self._lock:
                if self._ended:
                    raise self._end_error()
                self._requests[request.id] = request
        except BaseException:
            self.handles.release(request.handles)
            raise
        self._lines.put(line)
        return request

    def send(self, message: Mapping[str, Json]) -> None:
        self._lines.put(_encode(message))

    def close(self) -> Future[None]:
        """Tells the server to end, without waiting. It is safe in a finalizer."""
        self._ended = ("link_closed", "the link is closed")
        self._lines.put(None)
        return self.exited

    def _end_error(self) -> SowError:
        code, message = cast(tuple[str, str], self._ended)
        return SowError(code, message, "open the link again", exit=2 if code == "link_closed" else 1)

    def _write_all(self) -> None:
        # Only this thread writes, so no caller blocks on the pipe, and Ctrl-C cannot cut a line short.
        with contextlib.suppress(BrokenPipeError), cast(IO[bytes], self._process.stdin) as stdin:
            for line in iter(self._lines.get, None):
                stdin.write(line)
                stdin.flush()

    def _read_stderr(self) -> None:
        with cast(IO[bytes], self._process.stderr) as stderr:
            for line in stderr:
                self._stderr = (self._stderr + line)[:4096]

    def _read_all(self) -> None:
        reason = None
        with cast(IO[bytes], self._process.stdout) as stdout:
            for line in stdout:
                try:
                    # The last line of a server that was killed may be cut short.
                    if line.endswith(b"\n"):
                        self._dispatch(json.loads(line))
                except (ValueError, LookupError, TypeError) as error:
                    reason = ("protocol", f"sow serve printed {line[:200]!r}: {error}")
                    break
        self._lines.put(None)
        code = self._process.wait()
        self._stderr_reader.join(1)
        said = self._stderr.decode(errors="replace")
        with self._lock:
            self._ended = self._ended or reason or ("server_ended", f"sow serve ended (exit {code}) {said}".strip())
        while self._requests:
            self._requests.popitem()[1].future.set_exception(self._end_error())
        for call in list(self._callbacks):
            self._cancel_callback(call)
        self.handles.release()
        self.exited.set_result(None)

    def _dispatch(self, message: Mapping[str, Json]) -> None:
        method = message.get("method")
        if method is None:
            self._finish(message)
        elif method == "cancel":
            self._cancel_callback(message["params"]["id"])
        elif "id" in message:
            callback = self._callbacks[message["id"]] = Callback(self.loop, message["params"])
            in_thread(lambda: self._answer(message["id"], method, callback))
        else:
            try:
                self.handles.call(method, Callback(self.loop, message["params"]))
            except Exception:
                logging.getLogger("sow").exception("a listener failed")

    def _finish(self, reply: Mapping[str, Json]) -> None:
        request = self._requests[reply["id"]]
        self.handles.release(request.handles)
        if "error" in reply:
            request.future.set_exception(self._error_of(reply["error"]["data"]))
        else:
            request.future.set_result(from_wire(request.result, reply["result"]))
        del self._requests[request.id]

    def _error_of(self, data: Mapping[str, Json]) -> SowError:
        ran = from_wire(types.Ran, data["result"]) if "result" in data else None
        error = SowError(**vars(from_wire(types.Failure, data)), ran=ran)
        if self._thrown and _describe(self._thrown) in error.message:
            error.__cause__ = self._thrown
        return error

    def _cancel_callback(self, call: int) -> None:
        if callback := self._callbacks.pop(call, None):
            callback.cancelled.set_result(None)

    def _answer(self, call: int, method: str, callback: Callback) -> None:
        try:
            self.send({"id": call, "result": self.handles.call(method, callback)})
        except BaseException as error:
            if not callback.cancelled.done():
                self._thrown = error
            retryable = error.retryable if isinstance(error, SowError) else not isinstance(error, _PROGRAMMING_ERRORS)
            self.send({"id": call, "error": {"code": 1, "message": _describe(error), "data": {"retryable": retryable}}})
        finally:
            self._callbacks.pop(call, None)


def _running_future() -> Future[Any]:
    """Returns a future that a waiter cannot cancel."""
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()
    return future


def _describe(error: BaseException) -> str:
    text = error.message if isinstance(error, SowError) else f"{type(error).__name__}: {error}"
    return text.encode(errors="replace").decode()


def _encode(message: Mapping[str, Json]) -> bytes:
    # A lone surrogate raises here. As an escape, it would reach sow as another name.
    return json.dumps({"jsonrpc": "2.0", **message}, ensure_ascii=False, allow_nan=False).encode() + b"\n"


def call_once(method: str, result: type[T], params: Mapping[str, object], env: Mapping[str, str] | None) -> T:
    server = Server(env)
    try:
        return server.request(method, result, params).wait()
    finally:
        server.close().result()


async def call_once_async(
    method: str, result: type[T], params: Mapping[str, object], env: Mapping[str, str] | None
) -> T:
    server = Server(env, asyncio.get_running_loop())
    try:
        return await server.request(method, result, params).wait_async()
    finally:
        await asyncio.wrap_future(server.close())
