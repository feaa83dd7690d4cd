"""Code that mypy --strict must accept against the installed package. It is not run."""

import asyncio
import subprocess
import sys

import sow


class Box:
    def run(self, script: str) -> tuple[int, str]:
        return subprocess.getstatusoutput(script)


class Streams:
    async def spawn(self, script: str) -> asyncio.subprocess.Process:
        return await asyncio.create_subprocess_shell(script, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def blocking() -> list[sow.Change]:
    with sow.open("project", sandbox=Box(), path="/work", exclude=["*.log"]) as link:
        link.seed(setup_output=sys.stderr)
        link.exec(["cat"], stdin=sys.stdin.buffer, stdout=sys.stdout.buffer, timeout=5)
        link.pull(dryrun=True)  # type: ignore[call-arg]
        link.resolve("theirs", ["a"])  # type: ignore[arg-type]
        return link.exec(["make", "test"], pull=True).pull.changes


async def awaited() -> list[sow.LinkInfo]:
    async with sow.aio.open(sandbox=Streams(), path="/work") as link:
        async for event in link.watch():
            print(event.event)
    return await sow.aio.list_links("project")
