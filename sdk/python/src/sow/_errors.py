from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .types import EphemeralSprite, Ran


class SowError(Exception):
    """A failure with a stable code and a next step. A conflict is none: it is in the result."""

    def __init__(
        self,
        code: str,
        message: str,
        next: str = "",
        *,
        retryable: bool = False,
        exit: int = 1,
        remote: bool = False,
        ran: Ran | None = None,
        sprite: EphemeralSprite | None = None,
    ) -> None:
        super().__init__(code, message)
        self.code = code
        """Stable, and for programs to act on."""
        self.message = message
        """For people. It may hold remote text."""
        self.next = next
        """What the user can do about it."""
        self.retryable = retryable
        """The same call may succeed later."""
        self.exit = exit
        """The code that the sow command would exit with: 1 failed, 2 usage, 3 pending, 4 refused."""
        self.remote = remote
        """The remote chose these words, so they must not pass for sow's advice."""
        self.ran = ran
        """The command's outcome, if `exec` ran it and then failed to pull."""
        self.sprite = sprite
        """What became of the Sprite, if `exec_ephemeral` made one."""

    def __str__(self) -> str:
        source = "next (from the remote)" if self.remote else "next"
        return f"{self.message}\n  {source}: {self.next}" if self.next else self.message


def usage(message: str, next: str) -> SowError:
    return SowError("usage", message, next, exit=2)
