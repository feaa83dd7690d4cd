"""Each adapter, on a double that has the provider's signatures and runs commands on this machine."""

import asyncio
import functools
import inspect
import subprocess
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import pytest
from rig import Shell

import sow

Wrap = Callable[[Callable[..., Any]], Callable[..., Any]]


def in_thread(function: Callable[..., Any]) -> Callable[..., Any]:
    return functools.partial(asyncio.to_thread, function)


def run(shell: Shell, *args: str) -> "subprocess.CompletedProcess[str]":
    return subprocess.run(args, env=shell.env, stdin=subprocess.DEVNULL, capture_output=True, text=True)


def e2b(shell: Shell, wrap: Wrap) -> sow.Sandbox:
    def command(cmd: str) -> SimpleNamespace:
        ran = run(shell, "bash", "-c", cmd)
        ran.check_returncode()
        return SimpleNamespace(exit_code=0, stdout=ran.stdout)

    def read(path: str, format: str = "text") -> bytearray | str:
        return bytearray(Path(path).read_bytes()) if format == "bytes" else Path(path).read_text()

    files = SimpleNamespace(write=wrap(lambda path, data: Path(path).write_bytes(data)), read=wrap(read))
    return sow.adapters.e2b(SimpleNamespace(sandbox_id="i1", commands=SimpleNamespace(run=wrap(command)), files=files))


def daytona(shell: Shell, wrap: Wrap) -> sow.Sandbox:
    def exec(command: str) -> SimpleNamespace:
        ran = run(shell, "bash", "-c", command)
        return SimpleNamespace(exit_code=ran.returncode, result=ran.stdout + ran.stderr)

    fs = SimpleNamespace(
        upload_file=wrap(lambda src, dst: Path(dst).write_bytes(src)),
        download_file=wrap(lambda path: Path(path).read_bytes()),
    )
    return sow.adapters.daytona(SimpleNamespace(id="d1", process=SimpleNamespace(exec=wrap(exec)), fs=fs))


def vercel(shell: Shell, wrap: Wrap) -> sow.Sandbox:
    def run_process(command: str, args: list[str], *, capture_output: bool = False) -> SimpleNamespace:
        ran = run(shell, command, *args)
        return SimpleNamespace(returncode=ran.returncode, stdout=ran.stdout if capture_output else None)

    fs = SimpleNamespace(
        write_bytes=wrap(lambda path, data: Path(path).write_bytes(data)),
        read_bytes=wrap(lambda path: Path(path).read_bytes()),
    )
    return sow.adapters.vercel(SimpleNamespace(name="my box", run_process=wrap(run_process), fs=fs))


def openai_agents(shell: Shell, wrap: Wrap) -> sow.Sandbox:
    def exec(*command: str, **options: bool) -> SimpleNamespace:
        assert options == {"shell": False}
        ran = run(shell, *command)
        return SimpleNamespace(exit_code=ran.returncode, stdout=ran.stdout.encode())

    return sow.adapters.openai_agents(SimpleNamespace(exec=wrap(exec)))


class ModalStdin:
    """Sends nothing until it is drained."""

    def __init__(self, pipe: Any) -> None:
        self.pipe, self.buffer, self.eof = pipe, b"", False

    def write(self, data: bytes) -> None:
        self.buffer += data

    def write_eof(self) -> None:
        self.eof = True

    def drain(self) -> None:
        data, self.buffer = self.buffer, b""
        self.pipe.write(data)
        self.pipe.close() if self.eof else self.pipe.flush()


def modal(shell: Shell, _: Wrap) -> sow.Sandbox:
    def chunks(pipe: Any) -> Any:
        with pipe:
            yield from iter(pipe.read1, b"")

    def exec(*args: str, text: bool = True) -> SimpleNamespace:
        assert (args[:2], text) == (("sh", "-c"), False)
        p = shell.spawn(args[2])
        return SimpleNamespace(stdin=ModalStdin(p.stdin), stdout=chunks(p.stdout), stderr=chunks(p.stderr), wait=p.wait)

    return sow.adapters.modal(SimpleNamespace(object_id="sb-1", exec=exec))


@pytest.mark.parametrize(
    ("adapted", "wrap"),
    [(e2b, in_thread), (openai_agents, in_thread), *((each, functools.partial) for each in (daytona, vercel, modal))],
)
def test_adapter(adapted: Callable[[Shell, Wrap], sow.Sandbox], wrap: Wrap, tmp_path: Path) -> None:
    box: Any = adapted(Shell(tmp_path / "box"), wrap)

    async def finished(result: Any) -> Any:
        return await result if inspect.isawaitable(result) else result

    async def job() -> sow.RanAndPulled:
        # A job would go on without a put or a get that fails.
        if getattr(box, "put", None):
            await finished(box.put(str(tmp_path / "file"), b"\xff\0"))
            assert await finished(box.get(str(tmp_path / "file"))) == b"\xff\0"
            assert await finished(box.run("echo 'a b'; exit 3")) == (3, "a b\n")
        async with sow.aio.open("project", sandbox=box, path="~/work") as link:
            await link.seed()
            return await link.exec(["sh", "-c", "cat notes.txt; head -c 2000000 /dev/urandom >out; exit 2"], pull=True)

    ran = asyncio.run(job())
    assert (ran.exit, ran.stdout) == (2, "one\n")
    assert Path("project/out").read_bytes() == Path("box/work/out").read_bytes()
