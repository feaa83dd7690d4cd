"""Each function turns a provider's sandbox object into one for `sow.open`. None imports the provider's SDK.

An object of a provider's asyncio API needs `sow.aio.open`. A blocking one works with either.
"""

import inspect
import shlex
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

from ._sandbox import RunSandbox, SpawnSandbox

_Foreign: TypeAlias = Any
"""An object of a provider's SDK, whose types this package cannot name."""

_Ran: TypeAlias = tuple[int, str | bytes]


@dataclass
class _Calls:
    id: str | None
    run: Callable[[str], _Ran | Awaitable[_Ran]]
    put: Callable[[str, bytes], object] | None = None
    get: Callable[[str], bytes | Awaitable[bytes]] | None = None


def _then(result: _Foreign, convert: Callable[[_Foreign], _Ran]) -> _Ran | Awaitable[_Ran]:
    """Converts a result now, or once it has been awaited."""

    async def later() -> _Ran:
        return convert(await result)

    return later() if inspect.isawaitable(result) else convert(result)


def e2b(box: _Foreign) -> RunSandbox:
    """Adapts an `e2b.Sandbox` or `AsyncSandbox`. It uses calls, since that SDK keeps all that a command prints."""

    def split(result: _Foreign) -> _Ran:
        output, _, code = result.stdout.rpartition("\n")
        return int(code), output

    return _Calls(
        box.sandbox_id,
        # The SDK raises for an exit code other than 0, so the code comes as a last line.
        run=lambda script: _then(box.commands.run(f"(\n{script}\n); printf '\\n%s' $?"), split),
        put=box.files.write,
        get=lambda path: box.files.read(path, format="bytes"),
    )


def daytona(box: _Foreign) -> RunSandbox:
    """Adapts a `daytona.Sandbox` or `AsyncSandbox`."""
    return _Calls(
        box.id,
        run=lambda script: _then(box.process.exec(shlex.join(["sh", "-c", script])), lambda r: (r.exit_code, r.result)),
        put=lambda path, data: box.fs.upload_file(data, path),
        get=box.fs.download_file,
    )


def vercel(box: _Foreign) -> RunSandbox:
    """Adapts a sandbox of `vercel.sandbox` or `vercel.sandbox.sync`."""

    def run(script: str) -> _Ran | Awaitable[_Ran]:
        ran = box.run_process("sh", ["-c", script], capture_output=True)
        return _then(ran, lambda r: (r.returncode, r.stdout or ""))

    return _Calls(box.name, run, put=box.fs.write_bytes, get=box.fs.read_bytes)


def openai_agents(session: _Foreign) -> RunSandbox:
    """Adapts a sandbox session of the OpenAI Agents SDK. Its file calls are not used: they stay in its workspace."""

    async def run(script: str) -> _Ran:
        result = await session.exec("sh", "-c", script, shell=False)
        return result.exit_code, result.stdout

    return _Calls(None, run)


def modal(box: _Foreign) -> SpawnSandbox:
    """Adapts a `modal.Sandbox`, whose streams carry bytes."""
    return _ModalSandbox(box)


class _ModalSandbox:
    def __init__(self, box: _Foreign) -> None:
        self.id: str = box.object_id
        self._box = box

    def spawn(self, script: str) -> "_ModalProcess":
        return _ModalProcess(self._box.exec("sh", "-c", script, text=False))


class _ModalProcess:
    def __init__(self, process: _Foreign) -> None:
        self._process = process
        self.stdin = self
        # The streams' own read waits for the end of the output.
        self.stdout = (chunk for chunk in process.stdout)
        self.stderr = (chunk for chunk in process.stderr)

    def write(self, data: bytes) -> None:
        self._process.stdin.write(data)
        self._process.stdin.drain()

    def close(self) -> None:
        self._process.stdin.write_eof()
        self._process.stdin.drain()

    def wait(self) -> int:
        return int(self._process.wait())
