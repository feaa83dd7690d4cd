"""The blocking link."""

import concurrent.futures
import contextlib
import os
import queue
from collections.abc import Generator, Mapping, Sequence
from typing import Literal, Self, TypeVar, Unpack, overload

from . import types
from ._blocking import Operations
from ._errors import SowError
from ._sandbox import Sandbox
from ._server import Server
from ._session import RanAndPulled, Session, start_open
from ._terminal import Terminal
from ._wire import Listener

T = TypeVar("T")


def open(
    dir: str | os.PathLike[str] | None = None,
    *,
    sandbox: Sandbox | None = None,
    env: Mapping[str, str] | None = None,
    **options: Unpack[types.OpenOptions],
) -> "Link":
    """Opens the link from a directory to a `target`, or to a `path` in a sandbox, or prepares one for `seed` to make.

    With neither, it opens the directory's existing link. With no directory, the remote workspace starts empty, and
    is never pulled. `env` is added to the environment of the local sow process.
    """
    server = Server(env)
    try:
        hello = server.request("hello", types.Hello, {}).wait()
        return Link(server, start_open(server, hello, dir, sandbox, options).wait())
    except BaseException:
        server.close().result()
        raise


class Link(Session, Operations):
    """An open link. Threads may share it: commands and file calls run side by side, and syncs queue."""

    def _call(self, method: str, result: type[T], params: Mapping[str, object]) -> T:
        return self._request(method, result, params).wait()

    @overload
    def exec(
        self,
        args: Sequence[str],
        *,
        pull: Literal[True],
        terminal: Terminal | None = None,
        **options: Unpack[types.ExecOptions],
    ) -> RanAndPulled: ...

    @overload
    def exec(
        self,
        args: Sequence[str],
        *,
        pull: bool = False,
        terminal: Terminal | None = None,
        **options: Unpack[types.ExecOptions],
    ) -> types.Ran: ...

    def exec(
        self,
        args: Sequence[str],
        *,
        pull: bool = False,
        terminal: Terminal | None = None,
        **options: Unpack[types.ExecOptions],
    ) -> types.Ran:
        """Pushes, runs a program with no shell, and pulls if asked. A conflict or an exit code is no error."""
        result = RanAndPulled if pull else types.Ran
        return self._call("exec", result, {**options, "args": args, "pull": pull, "terminal": terminal})

    def read(self, path: str) -> bytes:
        """Returns the content of a remote file."""
        pieces: list[bytes] = []
        self.read_to(path, pieces.append)
        return b"".join(pieces)

    def read_text(self, path: str) -> str:
        """Returns the content of a remote file, which must be UTF-8."""
        return self.read(path).decode()

    def watch(self, **options: Unpack[types.WatchOptions]) -> Generator[types.WatchEvent, None, None]:
        """Pushes and pulls as files change, and yields what happens, until the loop is left."""
        events: queue.SimpleQueue[types.WatchEvent | None] = queue.SimpleQueue()
        watching = self._request("watch", type(None), {**options, "report": Listener(types.WatchEvent, events.put)})
        watching.future.add_done_callback(lambda _: events.put(None))
        try:
            while event := events.get():
                yield event
            watching.wait()
        finally:
            watching.cancel()
            # With no limit, a generator that is collected as the program exits would wait for ever.
            concurrent.futures.wait([watching.future], timeout=10)

    def close(self) -> None:
        """Ends the calls under way, the connection and the sow process. The remote and its files stay."""
        try:
            # The request can fail only if the server has gone, and the link with it.
            with contextlib.suppress(SowError):
                self._call("close", type(None), {})
        finally:
            self._server.close().result()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
