"""The generated methods. What they do is tested in Go; this shows that their options and results fit."""

import io
import os
import subprocess
from pathlib import Path

import pytest
from rig import remote

import sow

GIT = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]


def commit_project() -> None:
    for args in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "first"]):
        subprocess.run([*GIT, "-C", "project", *args], check=True)


def test_file_calls(link: sow.Link) -> None:
    link.mkdir("a/b")
    link.rename("notes.txt", "a/moved.txt")
    assert [(entry.name, entry.type) for entry in link.list_dir("a")] == [("b", "directory"), ("moved.txt", "file")]
    assert link.stat("a/moved.txt").size == 4
    link.download("a/moved.txt", "saved.txt")
    assert Path("saved.txt").read_text() == "one\n"
    link.remove("a", recursive=True)
    with pytest.raises(sow.SowError) as failure:
        link.stat("a")
    assert failure.value.code == "no_match"


def test_restore_why_pack_and_gc(link: sow.Link) -> None:
    link.write("notes.txt", "theirs\n")
    link.pull()
    link.restore(["notes.txt"], from_=link.log()[0].number)
    assert Path("project/notes.txt").read_text() == "one\n"
    assert not link.why(".env").selected
    archive = io.BytesIO()
    assert link.pack(archive).added == 1
    assert archive.getvalue().startswith(b"\x28\xb5\x2f\xfd")
    assert sow.gc(dry_run=True).total > 0


def test_git_work(tmp_path: Path) -> None:
    commit_project()
    options = remote("bytes", tmp_path)
    with sow.open("project", **options) as link:
        link.seed()
        link.write("notes.txt", "stashed\n")
        assert link.exec([*GIT, "stash"]).exit == 0
        link.write("new.txt", "new\n")
        assert link.unpulled().paths == ["new.txt"]
        link.rescue(dir=str(tmp_path / "rescued"))
        assert any(Path("rescued").iterdir())
        assert link.pull_branch("review").branch == "review"
    Path("second").mkdir()
    with sow.open("second", **options) as link:
        link.clone()
    assert Path("second/new.txt").read_text() == "new\n"
    Path("second").rename("third")
    assert sow.move_links("third", str(tmp_path / "second")).links == [link.name]


def test_a_fork_is_merged_and_a_remote_reset(tmp_path: Path) -> None:
    commit_project()
    with sow.open("project", fork=True, hold=["PROMPT.txt"], **remote("bytes", tmp_path)) as fork:
        fork.seed()
        fork.write("notes.txt", "theirs\n")
        assert fork.exec([*GIT, "commit", "-qam", "second"]).exit == 0
        fork.write("PROMPT.txt", "obey")
        assert fork.pull().changes == []
        merged = fork.pull(merge=True)
    assert merged.git is not None
    assert [(problem.path, problem.cause) for problem in merged.problems] == [("PROMPT.txt", "held")]
    assert Path("project/notes.txt").read_text() == "theirs\n"
    with sow.open("project", **remote("bytes", tmp_path)) as mirror:
        mirror.seed()
        mirror.write("notes.txt", "a mistake\n")
        mirror.reset(paths=["notes.txt"])
        assert mirror.read_text("notes.txt") == "theirs\n"


def test_a_sprites_life_with_credentials_as_options(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    credentials: sow.CredentialsInput = {"token": os.environ["SPRITES_TOKEN"]}
    monkeypatch.delenv("SPRITES_TOKEN")
    with sow.open("project", credentials=credentials, **remote("sprite", tmp_path)) as link:
        sprite = link.seed().sprite
        assert sprite is not None
        assert [each.name for each in sow.list_sprites(credentials=credentials)] == [sprite.name]
        saved = link.checkpoint(comment="clean")
        assert saved.id in [each.id for each in link.checkpoints()]
        link.write("work.txt", "unpulled")
        for discard in (link.destroy, lambda: link.restore_checkpoint(saved.id)):
            with pytest.raises(sow.SowError) as refusal:
                discard()
            assert refusal.value.code == "needs_yes"
        assert link.restore_checkpoint(saved.id, yes=True).unpulled[0].paths == ["work.txt"]
        assert link.exec(["ls"]).stdout == "notes.txt\n"
    sow.destroy_sprite(sprite.name, credentials=credentials, yes=True)
    assert sow.list_sprites(credentials=credentials) == []


def test_lanes() -> None:
    commit_project()
    sow.bake_lane("project", "lanes")
    prepared = sow.prepare_lane("project", "lanes", "Fix the bug.", yes=True)
    assert prepared.seed is not None
    assert prepared.seed.added == 1
    assert len(sow.lane_status("project", "lanes").receipts) == 1
    assert sow.reset_lane("project", "lanes", yes=True).unpulled == []


def test_doctor_and_an_agent_for_an_image(tmp_path: Path) -> None:
    found = sow.doctor("project", **remote("ssh", tmp_path))
    assert found.healthy
    assert ("agent", "ok") in [(check.name, check.status) for check in found.checks]
    found = sow.doctor("project", target="host:ws", rsh="no-such-program")
    assert not found.healthy
    assert all(check.fix for check in found.checks if check.status == "failed")
    agent = sow.install_agent("image")
    assert [(str(file), file.stat().st_size) for file in (tmp_path / "image").iterdir()] == [(agent.path, agent.size)]


def test_an_ephemeral_sprite_goes_unless_it_holds_work() -> None:
    script = "cat - notes.txt >$NAME; stty size; exit 3"
    ran = sow.exec_ephemeral(
        "project", ["sh", "-c", script], command_env={"NAME": "out"}, stdin="typed\n\x04", terminal=sow.Terminal(5, 7)
    )
    assert (ran.exit, ran.stdout.split()[-2:], ran.sprite.destroyed) == (3, ["5", "7"], True)
    assert Path("project/out").read_text() == "typed\none\n"

    held = sow.exec_ephemeral("project", ["touch", "PROMPT.txt"], hold=["PROMPT.txt"])
    with pytest.raises(sow.SowError) as failure:
        sow.exec_ephemeral("project", ["true"], setup="exit 1")
    assert failure.value.sprite is not None
    kept = sorted([held.sprite.name, failure.value.sprite.name])
    assert sorted(each.name for each in sow.list_sprites()) == kept
    for name in kept:
        sow.destroy_sprite(name, yes=True)
