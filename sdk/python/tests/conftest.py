import uuid
from collections.abc import Iterator
from pathlib import Path

import pytest
from rig import eventually, processes, remote

import sow


@pytest.fixture(autouse=True)
def world(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[None]:
    """Runs each test in a new directory that holds `project`, and fails it if it leaves a process."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("SOW_TEST_MARK", uuid.uuid4().hex)
    for name in ("SOW_STATE_DIR", "XDG_STATE_HOME", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    Path("project").mkdir()
    Path("project/notes.txt").write_text("one\n")
    yield
    eventually(lambda: not processes())


@pytest.fixture
def link(tmp_path: Path) -> Iterator[sow.Link]:
    with sow.open("project", **remote("bytes", tmp_path)) as link:
        link.seed()
        yield link
