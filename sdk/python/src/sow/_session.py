"""What the blocking link and asyncio's share."""

import os
import weakref
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeVar

from . import types
from ._errors import SowError
from ._sandbox import Sandbox, offer
from ._server import Request, Server

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class RanAndPulled(types.Ran):
    """How a command ended, when it was followed by a pull."""

    pull: types.Result


def start_open(
    server: Server,
    hello: types.Hello,
    dir: str | os.PathLike[str] | None,
    sandbox: Sandbox | None,
    options: Mapping[str, object],
) -> Request[types.Opened]:
    if hello.protocol != types.PROTOCOL:
        message = f"sow {hello.version} speaks protocol {hello.protocol}, and this package {types.PROTOCOL}"
        raise SowError("wrong_version", message, "unset SOW_BINARY, or use the matching package")
    params = {
        **options,
        "dir": None if dir is None else os.path.abspath(dir),
        "sandbox": None if sandbox is None else offer(sandbox, server),
    }
    return server.request("open", types.Opened, params, lasting=True)


class Session:
    def __init__(self, server: Server, opened: types.Opened) -> None:
        self.name = opened.name
        """The link's name, which is unique in its workspace."""
        self.root = opened.root
        """The real path of the local workspace."""
        self.target = opened.target
        """Where the link leads."""
        self._server = server
        self._number = opened.link
        weakref.finalize(self, server.close)

    def __repr__(self) -> str:
        return f"<sow link {self.name!r} from {self.root!r} to {self.target!r}>"

    def _request(self, method: str, result: type[T], params: Mapping[str, object]) -> Request[T]:
        return self._server.request(method, result, {**params, "link": self._number})
