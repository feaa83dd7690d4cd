"""An agent's whole job, on every kind of remote."""

import asyncio
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from rig import PIPES, Calls, Shell, remote

import sow

BINARY = bytes(range(256)) * 40 + os.urandom(2_000_000)
EDIT = ["sh", "-c", "cat notes.txt; echo three >>notes.txt; cp data.bin copy.bin; echo oops >&2; exit 3"]


def check_edit(ran: sow.RanAndPulled) -> None:
    assert (ran.exit, ran.stdout, ran.stderr) == (3, "one\ntwo\n", "oops\n")
    assert sorted((change.path, change.action) for change in ran.pull.changes) == [
        ("copy.bin", "added"),
        ("notes.txt", "modified"),
        ("é", "added"),
        ("é/new.txt", "added"),
    ]
    assert Path("project/notes.txt").read_text() == "one\ntwo\nthree\n"
    assert Path("project/copy.bin").read_bytes() == BINARY
    assert Path("project/é/new.txt").read_text() == "naïve\n"


def test_the_package_brings_the_program_and_needs_no_go() -> None:
    assert shutil.which("go") is None
    assert Path(sow.binary()).is_relative_to(Path(sow.__file__).parent)
    assert subprocess.check_output(["sow", "version"], text=True).startswith("sow ")


@pytest.mark.parametrize("kind", ["ssh", "sprite", "run", "calls", "text"])
def test_blocking(kind: str, tmp_path: Path) -> None:
    Path("project/data.bin").write_bytes(BINARY)
    with sow.open("project", **remote(kind, tmp_path)) as link:
        assert link.seed().added == 2
        Path("project/notes.txt").write_text("one\ntwo\n")
        link.write("é/new.txt", "naïve\n")
        assert link.read("data.bin") == BINARY
        check_edit(link.exec(EDIT, pull=True))


class AsyncCalls:
    def __init__(self, calls: Calls) -> None:
        self.calls = calls

    async def run(self, script: str) -> tuple[int, str]:
        return await asyncio.to_thread(self.calls.run, script)

    def put(self, path: str, data: bytes) -> None:
        self.calls.put(path, data)


class AsyncShell:
    def __init__(self, shell: Shell) -> None:
        self.env = shell.env

    async def spawn(self, script: str) -> asyncio.subprocess.Process:
        return await asyncio.create_subprocess_exec("sh", "-c", script, env=self.env, **PIPES)


@pytest.mark.parametrize("kind", ["ssh", "sprite", "calls", "text", "bytes"])
def test_asyncio(kind: str, tmp_path: Path) -> None:
    Path("project/data.bin").write_bytes(BINARY)
    options = remote(kind, tmp_path)
    if wrap := {"calls": AsyncCalls, "bytes": AsyncShell}.get(kind):
        options["sandbox"] = wrap(options["sandbox"])

    async def job() -> None:
        async with sow.aio.open("project", **options) as link:
            assert (await link.seed()).added == 2
            Path("project/notes.txt").write_text("one\ntwo\n")
            _, data = await asyncio.gather(link.write("é/new.txt", "naïve\n"), link.read("data.bin"))
            assert data == BINARY
            check_edit(await link.exec(EDIT, pull=True))

    asyncio.run(job())


def test_sandboxes_with_no_id_get_a_link_each_and_find_it_again(tmp_path: Path) -> None:
    first, second = Shell(tmp_path / "first"), Shell(tmp_path / "second")
    targets = []
    for box in (first, second, first):
        with sow.open("project", sandbox=box, path="~/work") as link:
            targets.append((link.target, link.seed().seeded))
    assert targets[0][0] == targets[2][0] != targets[1][0]
    assert [seeded for _, seeded in targets] == [True, True, False]


def test_with_no_local_directory_the_remote_keeps_its_files(tmp_path: Path) -> None:
    options = remote("ssh", tmp_path)
    for expected in ("x\n", "x\nx\n"):
        with sow.open(**options) as link:
            link.seed()
            assert link.exec(["sh", "-c", "echo x >>log; ls"]).stdout == "log\n"
            assert link.read_text("log") == expected


def test_a_mistake_in_the_sandbox_is_named_and_not_retried() -> None:
    class Wrong:
        calls = 0

        def run(self, script: str) -> str:
            self.calls += 1
            return "no exit code"

    box = Wrong()
    with pytest.raises(sow.SowError, match=r"run must return \(exit_code, stdout\)") as failure:
        sow.open("project", sandbox=box, path="/work")
    assert (failure.value.code, failure.value.retryable, box.calls) == ("sandbox_failed", False, 1)
