import base64
import inspect
import json
import subprocess
import typing
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import sow
from sow.tools import SpriteTools


def sprites() -> list[str]:
    return [sprite.name for sprite in sow.list_sprites()]


def test_each_tool_declares_itself_and_none_is_called_to_do_so() -> None:
    with SpriteTools("project") as sprite:
        assert len({tool.__name__ for tool in sprite.tools}) == 9
        for tool in sprite.tools:
            hints = typing.get_type_hints(tool)
            for name in inspect.signature(tool).parameters:
                assert hints[name] in (str, int, bool)
                assert f"{name}: " in (inspect.getdoc(tool) or "")
    assert sprite.close().sprite is None
    assert sprite.run_command("true")["code"] == "link_closed"
    assert sprites() == []


def test_an_unnamed_sprite_is_destroyed_once_its_work_is_home() -> None:
    with SpriteTools("project", setup="echo ready >~/setup") as sprite:
        with ThreadPoolExecutor() as pool:
            first = list(pool.map(sprite.run_command, ["cat ~/setup", "cat notes.txt"]))
        assert [ran["stdout"] for ran in first] == ["ready\n", "one\n"]
        Path("project/notes.txt").write_text("two\n")
        assert sprite.read_file("notes.txt") == {"status": "success", "content": "two\n", "encoding": "utf-8"}
        sprite.write_file("lib/é.txt", "draft\n")
        assert sprite.write_file("lib/é.txt", "naïve\n")["size"] == 7
        assert sprite.run_code("print(open('notes.txt').read().upper(), end='')")["stdout"] == "TWO\n"
        assert sprite.run_code("cat\necho after", "bash")["stdout"] == "after\n"
        ran = sprite.run_command("printf '\\377' >raw; echo oops >&2; exit 3", directory="lib")
        assert (ran["status"], ran["exit_code"], ran["stderr"]) == ("error", 3, "oops\n")
        assert base64.b64decode(sprite.read_file("lib/raw")["content"]) == b"\xff"
        Path("project/new.txt").write_text("new\n")
        assert sprite.seed_workspace()["changes"] == [{"path": "new.txt", "action": "added"}]
        assert {"path": "lib/é.txt", "action": "added"} in json.loads(json.dumps(sprite.pull_changes()))["changes"]
        assert len(sprites()) == 1
    assert sprite.close().destroyed
    assert sprites() == []
    assert Path("project/lib/é.txt").read_text() == "naïve\n"


@pytest.mark.parametrize("path", ["answer.txt", ".envrc", ".env"])
def test_an_unnamed_sprite_with_work_is_kept(path: str, caplog: pytest.LogCaptureFixture) -> None:
    with SpriteTools("project") as sprite:
        sprite.write_file(path, "42\n")
        if path != "answer.txt":
            assert sprite.pull_changes()["status"] == "success"
    closed = sprite.close()
    assert not closed.destroyed
    assert sprites() == [closed.sprite]
    assert path in caplog.text
    if path == "answer.txt":
        for step in closed.unpulled[0].next:
            subprocess.run(step, shell=True, check=True, capture_output=True)
        assert Path("project/answer.txt").read_text() == "42\n"


def test_a_named_sprite_persists() -> None:
    name = f"t{uuid.uuid4().hex[:8]}"
    with SpriteTools(name=name) as sprite:
        sprite.write_file("kept.txt", "still here\n")
    assert sprites() == [name]
    with SpriteTools(name=name) as sprite:
        assert sprite.read_file("kept.txt")["content"] == "still here\n"


def test_a_restore_waits_for_its_confirmation() -> None:
    with SpriteTools("project") as sprite:
        saved = sprite.create_checkpoint("clean")
        listed = json.loads(json.dumps(sprite.list_checkpoints()))["checkpoints"]
        assert [(one["id"], one["comment"]) for one in listed] == [(saved["id"], "clean")]
        sprite.run_command("touch ~/installed draft.txt")
        for confirm in (False, "false"):
            refused = sprite.restore_checkpoint(saved["id"], confirm)
            assert (refused["code"], refused["unpulled"]) == ("needs_confirmation", ["draft.txt"])
        assert sprite.run_command("ls ~/installed draft.txt")["exit_code"] == 0
        assert sprite.restore_checkpoint("v99", confirm=True)["code"] == "no_checkpoint"
        assert sprite.restore_checkpoint(saved["id"], confirm=True)["status"] == "success"
        assert sprite.run_command("test ! -e ~/installed && ls")["stdout"] == "notes.txt\n"
    assert sprites() == []


def test_mistakes_and_floods_are_small_results() -> None:
    with SpriteTools() as sprite:
        assert sprite.pull_changes not in sprite.tools
        for draft in ("one", "two"):
            sprite.write_file("scratch", draft)
        assert sprite.read_file("missing")["code"] == "no_match"
        assert sprite.write_file("../outside", "")["status"] == "error"
        for content in ({"a": 1}, "\ud800"):
            assert sprite.write_file("a.json", content)["code"] == "usage"
        assert sprite.run_code("1", "cobol")["code"] == "usage"
        assert sprite.run_command("true", timeout_seconds=0)["code"] == "usage"
        assert sprite.run_command("sleep 600", timeout_seconds=1)["timed_out"]
        flood = sprite.run_command("seq 200000 | tee big")["stdout"]
        assert flood.startswith("1\n") and flood.endswith("200000\n") and "bytes left out" in flood
        assert len(flood) < 40_000
        assert sprite.read_file("big")["code"] == "too_large"
    assert sprites() == []


@pytest.mark.parametrize("options", [{"setup": "exit 1"}, {"secrets": [{"local": "missing"}]}])
def test_a_failed_first_run_leaves_no_sprite(options: sow.OpenOptions) -> None:
    with SpriteTools("project", **options) as sprite:
        assert "exit_code" not in sprite.run_command("true")
    assert sprites() == []


def test_without_a_token_the_tools_say_so_and_close(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.delenv("SPRITES_TOKEN")
    monkeypatch.delenv("SPRITE_TOKEN", raising=False)
    with SpriteTools("project", env={"PATH": str(Path("empty").absolute())}) as sprite:
        assert sprite.run_command("true")["code"] == "sprite_no_credentials"
