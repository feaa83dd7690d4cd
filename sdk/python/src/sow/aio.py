"""sow for asyncio. The options, results and errors are those of the package.

async with sow.aio.open("project", target="host:ws") as link:
    await link.seed()
"""

import asyncio
import contextlib
import os
from collections.abc import AsyncGenerator, Coroutine, Generator, Mapping, Sequence
from typing import Any, Literal, Self, TypeVar, Unpack, overload

from . import types
from ._awaitable import *
from ._awaitable import Operations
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
) -> "Opening":
    """Opens a link as `sow.open` does. Await it, or use it in `async with`."""

    async def opening() -> Link:
        server = Server(env, asyncio.get_running_loop())
        try:
            hello = await server.request("hello", types.Hello, {}).wait_async()
            return Link(server, await start_open(server, hello, dir, sandbox, options).wait_async())
        except BaseException:
            await asyncio.wrap_future(server.close())
            raise

    return Opening(opening())


class Link(Session, Operations):
    """An open link. Tasks may share it: commands and file calls run side by side, and syncs queue."""

    async def _call(self, method: str, result: type[T], params: Mapping[str, object]) -> T:
        return await self._request(method, result, params).wait_async()

    @overload
    async def exec(
        self,
        args: Sequence[str],
        *,
        pull: Literal[True],
        terminal: Terminal | None = None,
        **options: Unpack[types.ExecOptions],
    ) -> RanAndPulled: ...

    @overload
    async def exec(
        self,
        args: Sequence[str],
        *,
        pull: bool = False,
        terminal: Terminal | None = None,
        **options: Unpack[types.ExecOptions],
    ) -> types.Ran: ...

    async def exec(
        self,
        args: Sequence[str],
        *,
        pull: bool = False,
        terminal: Terminal | None = None,
        **options: Unpack[types.ExecOptions],
    ) -> types.Ran:
        """Pushes, runs a program with no shell, and pulls if asked. A conflict or an exit code is no error."""
        result = RanAndPulled if pull else types.Ran
        return await self._call("exec", result, {**options, "args": args, "pull": pull, "terminal": terminal})

    async def read(self, path: str) -> bytes:
        """Returns the content of a remote file."""
        pieces: list[bytes] = []
        await self.read_to(path, pieces.append)
        return b"".join(pieces)

    async def read_text(self, path: str) -> str:
        """Returns the content of a remote file, which must be UTF-8."""
        return (await self.read(path)).decode()

    async def watch(self, **options: Unpack[types.WatchOptions]) -> AsyncGenerator[types.WatchEvent, None]:
        """Pushes and pulls as files change, and yields what happens, until the generator is closed."""
        events: asyncio.Queue[types.WatchEvent | None] = asyncio.Queue()
        report = Listener(types.WatchEvent, events.put_nowait)
        watching = self._request("watch", type(None), {**options, "report": report})
        ended = asyncio.wrap_future(watching.future)
        ended.add_done_callback(lambda _: events.put_nowait(None))
        try:
            while event := await events.get():
                yield event
            await ended
        finally:
            watching.cancel()
            await asyncio.gather(ended, return_exceptions=True)

    async def close(self) -> None:
        """Ends the calls under way, the connection and the sow process. The remote and its files stay."""
        try:
            # The request can fail only if the server has gone, and the link with it.
            with contextlib.suppress(SowError):
                await self._call("close", type(None), {})
        finally:
            await asyncio.wrap_future(self._server.close())

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


class Opening:
    """A link that is being opened."""

    def __init__(self, opening: Coroutine[Any, Any, Link]) -> None:
        self._opening = opening

    def __await__(self) -> Generator[Any, None, Link]:
        return self._opening.__await__()

    async def __aenter__(self) -> Link:
        self._link = await self._opening
        return self._link

    async def __aexit__(self, *_: object) -> None:
        await self._link.close()
