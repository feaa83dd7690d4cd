"""Runs OPERATION over TIER, and kills WHOM once 3 MB have crossed the link.

Usage: killed_client.py TIER OPERATION WHOM
"""

import contextlib
import os
import signal
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any, AnyStr

from rig import Calls, Shell, Text, processes, server_pid

import sow


def sandbox(tier: str) -> Any:
    """Returns the same sandbox in each process."""
    home = Path("box").absolute()
    box: Any = {"bytes": Shell, "text": Text, "calls": Calls}[tier](home)
    box.id = "box"
    return box


class Killing:
    """Stands before a sandbox, and counts what crosses."""

    id = "box"

    def __init__(self, box: Any, whom: str) -> None:
        self.box, self.whom, self.moved, self.lock = box, whom, 0, threading.Lock()

    def count(self, data: AnyStr) -> AnyStr:
        with self.lock:
            before, self.moved = self.moved, self.moved + len(data)
            if before < 3_000_000 <= self.moved:
                self.kill()
        return data

    def kill(self) -> None:
        # In the sandbox are shells and agents, of which a relay is one.
        inside = [pid for pid, args in processes().items() if args[1:2] == ["agent"] or args[:2] == ["sh", "-c"]]
        for pid in {"client": [os.getpid()], "server": [server_pid()], "sandbox": inside}[self.whom]:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)


class KillingCalls(Killing):
    def run(self, script: str) -> tuple[int, str]:
        exit, output = self.box.run(self.count(script))
        return exit, self.count(output)

    def put(self, path: str, data: bytes) -> None:
        self.box.put(path, self.count(data))


class KillingStreams(Killing):
    @property
    def text(self) -> bool:
        return isinstance(self.box, Text)

    def spawn(self, script: str) -> SimpleNamespace:
        process = self.box.spawn(script)

        def output() -> Iterator[bytes | str]:
            while data := process.stdout.readline() if self.text else process.stdout.read1():
                yield self.count(data)

        stdin = SimpleNamespace(
            write=lambda data: process.stdin.write(self.count(data)),
            flush=process.stdin.flush,
            close=process.stdin.close,
        )
        return SimpleNamespace(stdin=stdin, stdout=output(), wait=process.wait, kill=process.kill)


if __name__ == "__main__":
    tier, operation, whom = sys.argv[1:]
    killing: Any = (KillingCalls if tier == "calls" else KillingStreams)(sandbox(tier), whom)
    with sow.open("project", sandbox=killing, path=os.path.abspath("work")) as link:
        try:
            getattr(link, operation)()
        except sow.SowError as error:
            print(error.code)
