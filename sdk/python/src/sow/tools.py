"""Tools that give an agent a Sprite: plain functions, as Google's ADK takes them.

    with SpriteTools("project") as sprite:
        agent = Agent(model=..., name="coder", tools=sprite.tools)

A model reads each tool's docstring, and gets a dictionary whose `status` is "success" or "error".
"""

import base64
import functools
import inspect
import logging
import os
import re
import threading
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ParamSpec, Self, Unpack

from . import _link, types
from ._errors import SowError, usage

__all__ = ["Closed", "SpriteTools"]

P = ParamSpec("P")

# These keep a result small enough for a model's context.
_MAX_OUTPUT = 32 << 10
_MAX_READ = 256 << 10
_MAX_PATHS = 200

_INTERPRETERS = {"python": ["python3", "-"], "javascript": ["node", "-"]}


@dataclass(frozen=True)
class Closed:
    """What became of the Sprite."""

    sprite: str | None
    """Its name, or None if no tool was called."""
    destroyed: bool = False
    unpulled: list[types.Unpulled] = field(default_factory=list)
    """The work for which an unnamed Sprite was kept, with the commands that bring it home."""


def _is_text(value: object) -> bool:
    """A model's JSON can have an object where a string belongs, or half of a surrogate pair."""
    return isinstance(value, str) and not re.search("[\ud800-\udfff]", value)


def _tool(function: Callable[P, dict[str, Any]]) -> Callable[P, dict[str, Any]]:
    """Gives a result its status, and makes a result of sow's errors, which would end an agent's run."""
    signature = inspect.signature(function)

    @functools.wraps(function)
    def tool(*args: P.args, **kwargs: P.kwargs) -> dict[str, Any]:
        try:
            for name, value in signature.bind(*args, **kwargs).arguments.items():
                if signature.parameters[name].annotation is str and not _is_text(value):
                    raise usage(f"{name} is not valid text", "give it as a string")
            return {"status": "success", **function(*args, **kwargs)}
        except SowError as error:
            return {"status": "error", "code": error.code, "error_message": str(error), "retryable": error.retryable}

    return tool


class SpriteTools:
    """The tools of one Sprite, which the first call creates and seeds. Threads may share them.

    Args:
        dir: The local workspace. Without one, the Sprite's workspace starts empty, and is never pulled.
        name: The name of a Sprite that persists. An unnamed one is destroyed by `close`.
        env, options: As for `sow.open`.
    """

    def __init__(
        self,
        dir: str | os.PathLike[str] | None = None,
        *,
        env: Mapping[str, str] | None = None,
        **options: Unpack[types.OpenOptions],
    ) -> None:
        if "target" in options:
            raise usage("the tools choose their own target", "give the Sprite's name as `name`")
        name = options.pop("name", None)
        if name == "":
            raise usage("the Sprite's name is empty", "give a name, or leave it out for a temporary Sprite")
        self._has_dir = dir is not None
        self._persists = name is not None
        options["target"] = "sprite://" + (name or "").removeprefix("sprite://")
        if not self._persists:
            options["sprite"] = {**(options.get("sprite") or {}), "scope": "session"}
            options["scope_key"] = uuid.uuid4().hex[:12]
        self._open = functools.partial(_link.open, None if dir is None else os.path.abspath(dir), env=env, **options)
        self._lock = threading.Lock()
        self._link: _link.Link | None = None
        self._seeded = False
        self._closed: Closed | None = None

    @property
    def tools(self) -> list[Callable[..., dict[str, Any]]]:
        """Every tool, for an agent's `tools`. With no local workspace, those that sync it are left out."""
        return [
            self.run_command,
            self.run_code,
            self.read_file,
            self.write_file,
            *([self.seed_workspace, self.pull_changes] if self._has_dir else []),
            self.create_checkpoint,
            self.list_checkpoints,
            self.restore_checkpoint,
        ]

    @_tool
    def run_command(self, command: str, directory: str = ".", timeout_seconds: int = 300) -> dict[str, Any]:
        """Runs a bash command in the sandbox, a Linux machine with an up-to-date copy of the user's workspace.

        Files and installed packages last between calls. Variables and the current directory do not.

        Args:
            command: The command line.
            directory: Where it runs, relative to the workspace.
            timeout_seconds: When to end it.

        Returns:
            exit_code, timed_out, stdout and stderr. Long output keeps its start and its end.
            `problems` names the files that could not be brought up to date.
        """
        return self._run(["bash", "-c", command], timeout_seconds, dir=directory)

    @_tool
    def run_code(self, code: str, language: str = "python", timeout_seconds: int = 300) -> dict[str, Any]:
        """Runs a program in the sandbox's workspace, in a new process. Print what you want to see.

        Args:
            code: The program's source.
            language: "python", "javascript" or "bash".
            timeout_seconds: When to end it.

        Returns:
            The same as run_command.
        """
        language = language.strip().lower()
        if language == "bash":
            # On standard input, a command in the script could swallow the rest of it.
            return self._run(["bash", "-c", code], timeout_seconds)
        if language not in _INTERPRETERS:
            raise usage(f"{language!r} is not a language of this tool", "use python, javascript or bash")
        return self._run(_INTERPRETERS[language], timeout_seconds, stdin=code)

    @_tool
    def read_file(self, path: str) -> dict[str, Any]:
        """Reads a file of up to 256 KiB in the sandbox's workspace. For other files, use run_command.

        Args:
            path: The file, relative to the workspace.

        Returns:
            content, and its encoding: "utf-8", or "base64" for a file that is not text.
        """
        data = bytearray()

        def take(piece: bytes) -> None:
            data.extend(piece)
            if len(data) > _MAX_READ:
                raise BufferError

        try:
            self._current().read_to(path, take)
        except SowError:
            if len(data) <= _MAX_READ:
                raise
            raise SowError("too_large", f"{path!r} is over 256 KiB", "read a part of it with run_command") from None
        try:
            return {"content": data.decode(), "encoding": "utf-8"}
        except UnicodeDecodeError:
            return {"content": base64.b64encode(data).decode(), "encoding": "base64"}

    @_tool
    def write_file(self, path: str, content: str) -> dict[str, Any]:
        """Creates or replaces a text file in the sandbox's workspace. The user gets it with pull_changes.

        Args:
            path: The file, relative to the workspace. Missing directories are made.
            content: All of its text.

        Returns:
            The path, and the size in bytes.
        """
        written = self._current().write(path, content)
        return {"path": written.path, "size": written.size}

    @_tool
    def seed_workspace(self) -> dict[str, Any]:
        """Copies the user's workspace to the sandbox, or what has changed in it, and runs its setup if that is due.

        Returns:
            The numbers of added, modified, deleted and merged files, their `changes`, and `problems`:
            files that were left as they are, such as those that both sides changed.
        """
        with self._lock:
            return _summary(self._seed())

    @_tool
    def pull_changes(self) -> dict[str, Any]:
        """Brings the sandbox's edits and commits to the user's workspace. Call it when your work is done.

        Returns:
            The same as seed_workspace. If `pending` is true, tell the user of the `problems` and `notes`:
            those files stay in the sandbox until the user decides.
        """
        return _summary(self._ready().pull())

    @_tool
    def create_checkpoint(self, comment: str = "") -> dict[str, Any]:
        """Saves the sandbox's whole disk. Do this before a risky change.

        Args:
            comment: What to know it by.

        Returns:
            Its id, for restore_checkpoint.
        """
        return _checkpoint(self._current().checkpoint(comment=comment))

    @_tool
    def list_checkpoints(self) -> dict[str, Any]:
        """Lists the sandbox's checkpoints.

        Returns:
            checkpoints, oldest first, each with its id, its comment and when it was created.
        """
        return {"checkpoints": [_checkpoint(saved) for saved in self._ready().checkpoints()]}

    @_tool
    def restore_checkpoint(self, checkpoint_id: str, confirm: bool = False) -> dict[str, Any]:
        """Replaces the sandbox's whole disk with a checkpoint. All that was done there since is lost for good.

        The user's workspace does not change, and is copied to the sandbox again, with the edits that were pulled.

        Args:
            checkpoint_id: An id from list_checkpoints.
            confirm: Leave it false at first: nothing changes, and the result names the work that would be lost.
                Set it only once the user has agreed.

        Returns:
            `unpulled`, the work in the workspace that is lost.
        """
        link = self._ready()
        # A model may send the text "false".
        if confirm is not True:
            preview = link.restore_checkpoint(checkpoint_id, dry_run=True)
            return {
                "status": "error",
                "code": "needs_confirmation",
                "error_message": "Nothing was restored. Ask the user, and if they agree, call again with confirm=true.",
                "retryable": False,
                "unpulled": _describe(preview.unpulled),
            }
        with self._lock:
            self._seeded = False
            restored = link.restore_checkpoint(checkpoint_id, yes=True)
        return {"id": checkpoint_id, "unpulled": _describe(restored.unpulled)}

    def close(self) -> Closed:
        """Ends the connection, and destroys an unnamed Sprite unless it has work that was not pulled."""
        with self._lock:
            if self._closed is None:
                self._closed = self._dispose(self._link) if self._link else Closed(None)
            return self._closed

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _dispose(self, link: _link.Link) -> Closed:
        name = link.target.removeprefix("sprite://").partition("/")[0]
        if self._persists:
            link.close()
            return Closed(name)
        try:
            unpulled = link.destroy(dry_run=True).unpulled
            if any(work.kept for work in unpulled):
                # A draft that write_file replaced is saved here, and is then no reason to keep a Sprite.
                link.rescue()
                unpulled = link.destroy(dry_run=True).unpulled
            if not unpulled:
                link.destroy(yes=True)
        except SowError as error:
            # The first call failed before it made one.
            if error.code not in ("sprite_not_found", "sprite_no_credentials"):
                raise
            link.close()
            return Closed(name)
        link.close()
        if unpulled:
            steps = [step for work in unpulled for step in work.next]
            logging.getLogger("sow").warning(
                "the Sprite %s is kept for its unpulled work: %r\n  next: %s\n  once that is home: %s",
                name,
                _describe(unpulled),
                "; ".join(steps),
                f"sow sprite destroy {name} --yes",
            )
        return Closed(name, destroyed=not unpulled, unpulled=unpulled)

    def _opened(self) -> _link.Link:
        if self._closed:
            raise SowError("link_closed", "the tools are closed", "make new ones", exit=2)
        self._link = self._link or self._open()
        return self._link

    def _seed(self) -> types.Result:
        seeded = self._opened().seed()
        self._seeded = True
        return seeded

    def _ready(self) -> _link.Link:
        with self._lock:
            if not self._seeded:
                self._seed()
            return self._opened()

    def _current(self) -> _link.Link:
        link = self._ready()
        link.push()
        return link

    def _run(self, args: list[str], seconds: int, *, dir: str = ".", stdin: str = "") -> dict[str, Any]:
        if not isinstance(seconds, int | float) or seconds <= 0:
            raise usage(f"{seconds!r} is not a time limit", "give timeout_seconds as a number above 0")
        ran = self._ready().exec(args, dir=dir, stdin=stdin, timeout=seconds, capture=_MAX_OUTPUT)
        return {
            "status": "success" if ran.exit == 0 else "error",
            "exit_code": ran.exit,
            "timed_out": ran.timed_out,
            "stdout": _output(ran.stdout, ran.stdout_cut),
            "stderr": _output(ran.stderr, ran.stderr_cut),
            "problems": _problems(ran.push) if ran.push else [],
        }


def _output(text: str, cut: types.Cut | None) -> str:
    return f"{cut.head}\n[{cut.omitted} bytes left out]\n{cut.tail}" if cut else text


def _problems(result: types.Result) -> list[dict[str, str]]:
    return [{"path": problem.path, "cause": problem.cause} for problem in result.problems[:_MAX_PATHS]]


def _summary(result: types.Result) -> dict[str, Any]:
    return {
        "added": result.added,
        "modified": result.modified,
        "deleted": result.deleted,
        "merged": result.merged,
        "changes": [{"path": change.path, "action": change.action} for change in result.changes[:_MAX_PATHS]],
        "problems": _problems(result),
        "notes": [note.message for note in result.notes],
        "pending": result.pending,
    }


def _checkpoint(saved: types.Checkpoint) -> dict[str, Any]:
    return {"id": saved.id, "comment": saved.comment, "created": str(saved.created)}


def _describe(unpulled: list[types.Unpulled]) -> list[str]:
    lines: list[str] = []
    for work in unpulled:
        lines += [*work.paths, *work.withheld, *work.git_work]
        lines += [f"an earlier version of {path}" for path in work.kept]
        if work.unknown:
            lines.append(f"the sandbox could not be checked: {work.unknown}")
    if len(lines) > _MAX_PATHS:
        lines[_MAX_PATHS:] = [f"and {len(lines) - _MAX_PATHS} more"]
    return lines
