"""Runs OPERATION, and kills WHOM once 2 MB have crossed the link. Usage: killed_client.py OPERATION WHOM"""

import os
import signal
import sys
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace

from rig import Shell, server_pid

import sow

operation, whom = sys.argv[1:]


class Counting(Shell):
    id = "box"
    moved = 0

    def spawn(self, script: str) -> SimpleNamespace:
        process = super().spawn(script)

        def count(data: bytes) -> bytes:
            before, self.moved = self.moved, self.moved + len(data)
            if before < 2_000_000 <= self.moved:
                pids = {"client": os.getpid(), "server": server_pid(), "sandbox": -process.pid}
                os.kill(pids[whom], signal.SIGKILL)
            return data

        def output() -> Iterator[bytes]:
            while data := process.stdout.read1():
                yield count(data)

        stdin = SimpleNamespace(
            write=lambda data: process.stdin.write(count(data)), flush=process.stdin.flush, close=process.stdin.close
        )
        return SimpleNamespace(stdin=stdin, stdout=output(), wait=process.wait, kill=process.kill)


with sow.open("project", sandbox=Counting(Path("box").absolute()), path="~/work") as link:
    try:
        getattr(link, operation)()
    except sow.SowError as error:
        print(error.code)
