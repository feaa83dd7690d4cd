"""Sandboxes and process checks for the tests. sdk/check provides the servers that the environment names."""

import contextlib
import json
import os
import subprocess
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

PIPES: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


class RunOnly:
    """The stand-in provider, with nothing but run."""

    def __init__(self, dir: Path, *flags: str) -> None:
        self.command = [os.environ["SANDBOX_SIM"], "-dir", str(dir), *flags]

    def call(self, *args: str, input: bytes = b"") -> bytes:
        return subprocess.run([*self.command, *args], input=input, capture_output=True, check=True).stdout

    def run(self, script: str) -> tuple[int, str]:
        ran = json.loads(self.call("run", input=script.encode()))
        return ran["exit"], ran["output"]


class Calls(RunOnly):
    def put(self, path: str, data: bytes) -> None:
        self.call("put", path, input=data)

    def get(self, path: str) -> bytes:
        return self.call("get", path)


class Text:
    """The stand-in provider, with streams that carry only text."""

    text = True

    def __init__(self, dir: Path) -> None:
        self.command = [os.environ["SANDBOX_SIM"], "-dir", str(dir), "-lines", "spawn"]

    def spawn(self, script: str) -> "subprocess.Popen[str]":
        return subprocess.Popen([*self.command, script], text=True, **PIPES)


class Shell:
    """A shell on this machine, with a home of its own."""

    def __init__(self, home: Path) -> None:
        self.env = {**os.environ, "HOME": str(home)}
        self.spawned: list[subprocess.Popen[bytes]] = []

    def spawn(self, script: str) -> Any:
        self.spawned.append(subprocess.Popen(["sh", "-c", script], env=self.env, start_new_session=True, **PIPES))
        return self.spawned[-1]


def remote(kind: str, dir: Path) -> dict[str, Any]:
    """Returns the options that reach a new remote."""
    name = "t" + uuid.uuid4().hex[:12]
    if kind == "ssh":
        return {"target": f"host:{name}", "rsh": os.environ["SOW_TEST_RSH"]}
    if kind == "sprite":
        return {"target": f"sprite://{name}"}
    box = dir / name
    sandboxes = {
        "run": RunOnly(box),
        "calls": Calls(box, "-fail-every", "7", "-repeat-every", "5"),
        "text": Text(box),
        "bytes": Shell(box),
    }
    return {"sandbox": sandboxes[kind], "path": str(dir / f"{name}-work")}


def processes() -> dict[int, list[str]]:
    """Returns the command lines of the processes that the running test started, by their ids."""
    mark = f"SOW_TEST_MARK={os.environ['SOW_TEST_MARK']}".encode()
    found = {}
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if mark in (entry / "environ").read_bytes().split(b"\0"):
                found[int(entry.name)] = (entry / "cmdline").read_text().split("\0")[:-1]
    return found


def server_pid() -> int:
    [pid] = [pid for pid, args in processes().items() if args[1:] == ["serve"]]
    return pid


def eventually(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, f"it never happened; running: {processes()}"
        time.sleep(0.02)
