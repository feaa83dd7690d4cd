import asyncio
import gc
import io
import os
import signal
import threading
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from rig import eventually, processes, remote

import sow


def test_a_conflict_is_data_and_blocks_no_command(link: sow.Link) -> None:
    link.write("notes.txt", "theirs\n")
    Path("project/notes.txt").write_text("mine\n")
    Path("project/other.txt").write_text("sent\n")
    ran = link.exec(["cat", "notes.txt", "other.txt"], pull=True)
    assert (ran.exit, ran.stdout, ran.stderr) == (0, "theirs\nsent\n", "")
    assert ran.pull.pending
    assert [(p.path, p.cause) for p in ran.pull.problems] == [("notes.txt", "conflict")]
    assert "+theirs" in link.diff().files[0].patch
    link.resolve("remote", ["notes.txt"])
    assert Path("project/notes.txt").read_text() == "theirs\n"
    link.undo()
    assert Path("project/notes.txt").read_text() == "mine\n"
    assert link.log()[0].time.tzinfo is not None


def test_long_output_keeps_its_start_and_its_end(link: sow.Link) -> None:
    whole = io.BytesIO()
    ran = link.exec(["seq", "500000"], stdout=whole)
    assert ran.stdout.startswith("1\n2\n")
    assert ran.stdout.endswith("499999\n500000\n")
    assert ran.stdout_cut is not None
    assert len(ran.stdout) + ran.stdout_cut.omitted == len(whole.getvalue())
    assert ran.stderr_cut is None


def test_options_reach_the_command(link: sow.Link) -> None:
    link.write("sub/file", b"")
    ran = link.exec(["sh", "-c", 'echo "$path_" "$stdin"; ls'], env={"path_": "a b", "stdin": "$x"}, dir="sub")
    assert ran.stdout == "a b $x\nfile\n"
    assert link.exec(["sleep", "60"], timeout=0.1, push=False).timed_out


def test_input_and_output_stream_in_turn(link: sow.Link) -> None:
    answered = threading.Event()

    def questions() -> Iterator[str]:
        yield "first\n"
        assert answered.wait(60)
        yield "second\n"

    assert link.exec(["cat"], stdin=questions(), stdout=lambda _: answered.set()).stdout == "first\nsecond\n"


def test_a_terminal_has_its_size_and_follows_it(link: sow.Link) -> None:
    terminal = sow.Terminal(10, 20)
    script = 'stty size; until [ "$(stty size)" = "30 40" ]; do sleep 0.02; done; echo resized'
    ran = link.exec(["sh", "-c", script], terminal=terminal, stdout=lambda _: terminal.resize(30, 40), timeout=60)
    assert ran.stdout.split() == ["10", "20", "resized"]


def test_an_output_that_fails_ends_only_its_command(link: sow.Link) -> None:
    def full(_: bytes) -> None:
        raise OSError("no room")

    with pytest.raises(sow.SowError) as failure:
        link.exec(["yes"], stdout=full)
    assert failure.value.code == "callback_failed"
    assert isinstance(failure.value.__cause__, OSError)
    assert link.read_text("notes.txt") == "one\n"


def test_an_input_that_fails_leaves_the_file(link: sow.Link) -> None:
    def half() -> Iterator[bytes]:
        yield b"half"
        raise OSError("gone")

    with pytest.raises(sow.SowError, match="gone"):
        link.write("notes.txt", half())
    assert link.read_text("notes.txt") == "one\n"


def test_a_refused_pull_keeps_the_commands_outcome(link: sow.Link) -> None:
    for i in range(300):
        Path(f"project/{i}.txt").write_text(str(i))
    with pytest.raises(sow.SowError) as failure:
        link.exec(["sh", "-c", "rm [0-9]*.txt; echo removed"], pull=True)
    assert (failure.value.code, failure.value.exit) == ("mass_deletion", 4)
    assert failure.value.ran is not None
    assert failure.value.ran.stdout == "removed\n"
    assert Path("project/7.txt").exists()


def test_a_conditional_write_and_a_name_that_is_not_utf8(link: sow.Link) -> None:
    link.exec(["sh", "-c", "printf old >\"$(printf 'caf\\351')\""])
    [change] = link.status().to_pull
    link.write(change.path, "new", if_hash=link.hash(change.path).hash)
    with pytest.raises(sow.SowError) as failure:
        link.write(change.path, "lost", if_hash="none")
    assert failure.value.code == "file_changed"
    link.pull(paths=[change.path])
    assert Path(os.fsdecode(b"project/caf\xe9")).read_text() == "new"


def test_calls_run_beside_a_command_and_close_ends_it(link: sow.Link) -> None:
    started = threading.Event()
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(link.exec, ["sh", "-c", "echo; sleep 600"], stdout=lambda _: started.set())
        assert started.wait(60)
        assert list(pool.map(link.read_text, ["notes.txt"] * 20)) == ["one\n"] * 20
        link.close()
        for call in (waiting.result, link.status):
            with pytest.raises(sow.SowError) as failure:
                call()
            assert failure.value.code == "link_closed"


def test_ctrl_c_ends_the_command_and_leaves_the_link(link: sow.Link) -> None:
    main = threading.get_ident()
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            link.exec(["sh", "-c", "echo; exec sleep 600"], stdout=lambda _: signal.pthread_kill(main, signal.SIGINT))
    finally:
        signal.signal(signal.SIGINT, handler)
    eventually(lambda: ["sleep", "600"] not in processes().values())
    assert link.read_text("notes.txt") == "one\n"


def test_a_watch_carries_both_ways_while_the_link_is_used(link: sow.Link) -> None:
    for event in link.watch():
        if event.event == "ready":
            Path("project/up.txt").write_text("up")
        elif event.event == "pushed":
            link.exec(["cp", "up.txt", "down.txt"], push=False)
        elif event.event == "pulled" and Path("project/down.txt").read_text():
            # A watch may first carry a file that is made and not yet written.
            break
    assert Path("project/down.txt").read_text() == "up"


def test_progress_setup_and_the_links_of_a_workspace(tmp_path: Path) -> None:
    reports: list[sow.Progress] = []
    printed = io.StringIO()
    with sow.open("project", progress=reports.append, setup="echo ready", **remote("ssh", tmp_path)) as link:
        assert link.seed(setup_output=printed).setup == "ran"
    assert printed.getvalue() == "ready\n"
    assert any(report.phase == "sending" and report.files == 1 for report in reports)
    edited = sow.edit_link("project", exclude=["*.log"], clear=["setup"])
    assert (edited.settings.exclude, edited.settings.setup) == (["*.log"], None)
    assert sow.list_links(tmp_path / "project") == [edited]
    with sow.open("project") as again:
        assert again.target == link.target
    assert sow.forget_link("project").link == link.name


def test_an_idle_connection_is_let_go_and_made_again(tmp_path: Path) -> None:
    options = remote("bytes", tmp_path)
    with sow.open("project", idle_timeout=0.05, **options) as link:
        link.seed()
        eventually(lambda: all(process.poll() is not None for process in options["sandbox"].spawned))
        assert link.read_text("notes.txt") == "one\n"


def test_a_link_that_is_dropped_ends_its_server() -> None:
    sow.open("project", target="./copy").seed()
    gc.collect()
    eventually(lambda: not processes())


@pytest.mark.parametrize(("program", "code"), [("/no/such/sow", "no_binary"), ("false", "server_ended")])
def test_a_wrong_binary_is_an_error(program: str, code: str, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("SOW_BINARY", program)
    with pytest.raises(sow.SowError) as failure:
        sow.open("project", target="./copy")
    assert failure.value.code == code


def test_asyncio_streams_cancels_and_watches(tmp_path: Path) -> None:
    async def job() -> None:
        link = await sow.aio.open("project", **remote("bytes", tmp_path))
        await link.seed()
        output: asyncio.Queue[bytes] = asyncio.Queue()

        async def never_ending() -> AsyncIterator[str]:
            yield "hello"
            await asyncio.Event().wait()

        command = asyncio.create_task(link.exec(["cat", "-"], stdin=never_ending(), stdout=output.put))
        assert await output.get() == b"hello"
        assert ["cat", "-"] in processes().values()
        command.cancel()
        with pytest.raises(asyncio.CancelledError):
            await command
        await asyncio.to_thread(eventually, lambda: ["cat", "-"] not in processes().values())

        async for event in link.watch(pull_only=True):
            if event.event == "ready":
                await link.write("down.txt", "down")
            elif event.event == "pulled":
                break
        assert Path("project/down.txt").read_text() == "down"
        await link.close()

    asyncio.run(job())
