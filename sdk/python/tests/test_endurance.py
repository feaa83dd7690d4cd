import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from killed_client import sandbox
from rig import eventually, processes

import sow

OLD = {f"{i}.bin": f"old {i}".encode() for i in range(40)}
NEW = {name: os.urandom(500_000) for name in OLD}


def fill(dir: Path, files: dict[str, bytes]) -> None:
    for name, content in files.items():
        (dir / name).write_bytes(content)


def content(dir: Path) -> dict[str, bytes]:
    return {name: (dir / name).read_bytes() for name in OLD}


@pytest.mark.parametrize("whom", ["client", "server", "sandbox"])
@pytest.mark.parametrize(
    ("tier", "operation"),
    [("bytes", "push"), ("bytes", "pull"), ("text", "push"), ("calls", "push"), ("calls", "pull")],
)
def test_a_kill_in_a_transfer_loses_nothing_and_leaves_no_process(tier: str, operation: str, whom: str) -> None:
    box, path = sandbox(tier), os.path.abspath("work")
    sides = [Path("project"), Path("work")]
    source, destination = sides if operation == "push" else reversed(sides)
    fill(Path("project"), OLD)
    with sow.open("project", sandbox=box, path=path) as link:
        link.seed()
    fill(source, NEW)
    (destination / "own.txt").write_text("only here")

    script = Path(__file__).with_name("killed_client.py")
    command = [sys.executable, script, tier, operation, whom]
    client = subprocess.run(command, stdout=subprocess.PIPE, text=True, timeout=120)
    # Over text, the relay that would tell of the agent's end is killed with it.
    lost = "connection_lost\n" if tier == "text" else "agent_killed\n"
    outcomes = {"client": (-signal.SIGKILL, ""), "server": (0, "server_ended\n"), "sandbox": (0, lost)}
    assert (client.returncode, client.stdout) == outcomes[whom]
    eventually(lambda: not processes())
    assert content(source) == NEW
    assert all(data in (OLD[name], NEW[name]) for name, data in content(destination).items())

    with sow.open("project", sandbox=box, path=path) as link:
        assert not link.push().pending
        assert not link.pull().pending
    for side in sides:
        assert content(side) == NEW
        assert (side / "own.txt").read_text() == "only here"


def test_the_server_ends_with_its_parent_although_a_fork_holds_the_pipe() -> None:
    program = """
import os, sow, sys
link = sow.open("project", target="./copy")
if os.fork() == 0:
    sys.stdin.read()
os._exit(0)
"""
    with subprocess.Popen([sys.executable, "-c", program], stdin=subprocess.PIPE) as parent:
        assert parent.wait() == 0
        eventually(lambda: [args[1] for args in processes().values()] == ["-c"])


def usage() -> dict[int, tuple[int, int]]:
    """Returns the descriptors and the MiB of memory of this process, the server and the agent."""
    found = {}
    for pid in [os.getpid(), *processes()]:
        resident = int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        found[pid] = (len(os.listdir(f"/proc/{pid}/fd")), resident >> 20)
    return found


def test_ten_thousand_calls_leave_memory_and_descriptors_flat(link: sow.Link) -> None:
    Path("project/page").write_bytes(os.urandom(8000))

    def calls(count: int) -> None:
        for i in range(count // 20):
            link.write("scratch", [str(i)])
            assert link.exec(["cat"], stdin=["x"], stdout=len, pull=True).stdout == "x"
            for _ in range(9):
                assert len(link.read("page")) == link.hash("page").size

    calls(3000)
    before, threads = usage(), threading.active_count()
    calls(7000)
    after = usage()
    assert len(before) >= 3
    assert after.keys() == before.keys()
    for pid, (descriptors, memory) in after.items():
        assert descriptors <= before[pid][0] + 4, (before, after)
        assert memory <= before[pid][1] + 12, (before, after)
    assert threading.active_count() <= threads + 4
