import base64
import contextlib
from collections.abc import Awaitable, Callable
from typing import Any, Protocol, TypeAlias

from ._callback import Callback, Handler, Json, in_thread
from ._errors import usage
from ._server import Server
from ._streams import Input, Reader, Writer, bytes_of, to_base64


class Stdin(Protocol):
    def write(self, data: Any, /) -> object:
        """Takes bytes, or str if the sandbox has `text = True`."""

    def close(self) -> object: ...


class Process(Protocol):
    """A running script, such as a subprocess.Popen or asyncio's process. It may also have `stderr` and `kill`."""

    @property
    def stdin(self) -> Stdin | None: ...

    @property
    def stdout(self) -> Input | None: ...

    def wait(self) -> int | Awaitable[int]: ...


class RunSandbox(Protocol):
    """A sandbox that takes separate calls, from several threads at once.

    It may also have `put(path, data)`, `get(path)`, an `id` and `max_calls`. A call that raises is made again
    after a pause, unless the error is a mistake in the program, or a SowError that is not retryable.
    """

    def run(self, script: str, /) -> tuple[int, str | bytes] | Awaitable[tuple[int, str | bytes]]:
        """Runs a script with a POSIX shell, and returns its exit code and standard output."""


class SpawnSandbox(Protocol):
    """A sandbox that streams to and from a script. It may have an `id`, and `text = True` if it carries only text."""

    def spawn(self, script: str, /) -> Process | Awaitable[Process]:
        """Starts a script with a POSIX shell."""


Sandbox: TypeAlias = RunSandbox | SpawnSandbox
"""A sandbox of your own, through which sow reaches the remote."""


def offer(sandbox: Any, server: Server) -> dict[str, Json]:
    """Registers a sandbox, and returns the param that describes it."""
    text = getattr(sandbox, "text", False) is True

    def run(callback: Callback) -> Json:
        match callback.finish(sandbox.run(callback.params["script"])):
            case (int(code), str() | bytes() as output):
                return {"exit": code, "output": bytes_of(output).decode(errors="replace")}
        raise usage("run must return (exit_code, stdout)", "correct the sandbox")

    def put(callback: Callback) -> None:
        callback.finish(sandbox.put(callback.params["path"], base64.b64decode(callback.params["data"])))

    def get(callback: Callback) -> str:
        return to_base64(callback.finish(sandbox.get(callback.params["path"])))

    def spawn(callback: Callback) -> int:
        process = callback.finish(sandbox.spawn(callback.params["script"]))
        running = _Running(process, server, text=text)
        if callback.cancelled.done():
            server.handles.release([running.handle])
        return running.handle

    methods: dict[str, Callable[[Callback], Json]] = {"run": run, "put": put, "get": get, "spawn": spawn}
    identity = getattr(sandbox, "id", None)
    return {name: callable(getattr(sandbox, name, None)) for name in methods} | {
        "handle": server.handles.add(Handler(methods)),
        "id": None if identity is None or callable(identity) else str(identity),
        "text": text,
        "max_calls": getattr(sandbox, "max_calls", None),
    }


class _Running:
    """A process that sow can call."""

    def __init__(self, process: Any, server: Server, *, text: bool) -> None:
        if getattr(process, "stdin", None) is None or getattr(process, "stdout", None) is None:
            raise usage("spawn must return a process with stdin and stdout", "correct the sandbox")
        self._process = process
        self._server = server
        self._stdin = Writer(process.stdin, text=text)
        self._exited = False
        methods: dict[str, Callable[[Callback], Json]] = {
            "read": Reader(process.stdout).read,
            "read_stderr": Reader(getattr(process, "stderr", None) or b"").read,
            "write": self._stdin.write,
            "close_stdin": self._stdin.close,
            "wait": self._wait,
            "kill": self._kill,
        }
        self.handle = server.handles.add(Handler(methods, self._release))

    def _wait(self, callback: Callback) -> int:
        code = int(callback.finish(self._process.wait()))
        self._exited = True
        return code if code >= 0 else 128 - code

    def _kill(self, _: Callback) -> None:
        self._server.handles.release([self.handle])

    def _release(self) -> None:
        in_thread(self._stop)

    def _stop(self) -> None:
        callback = Callback(self._server.loop)
        # Any of these may fail because the process, or the whole sandbox, has gone.
        with contextlib.suppress(Exception):
            if not self._exited and hasattr(self._process, "kill"):
                callback.finish(self._process.kill())
        with contextlib.suppress(Exception):
            self._stdin.close(callback)
        for name in ("stdout", "stderr"):
            with contextlib.suppress(Exception):
                callback.finish(getattr(self._process, name).close())
