import threading

from ._callback import Callback, Handler


class Terminal:
    """A terminal for a command to run in. All its output then comes as `stdout`."""

    def __init__(self, rows: int = 24, columns: int = 80) -> None:
        self._size = {"rows": rows, "columns": columns}
        self._changed = threading.Condition()

    def resize(self, rows: int, columns: int) -> None:
        """Changes the size, also while the command runs."""
        self._size = {"rows": rows, "columns": columns}
        self._wake()

    def _wake(self) -> None:
        with self._changed:
            self._changed.notify_all()

    def _handler(self) -> Handler:
        reported = None

        def size(callback: Callback) -> dict[str, int]:
            nonlocal reported
            callback.cancelled.add_done_callback(lambda _: self._wake())
            with self._changed:
                self._changed.wait_for(lambda: self._size != reported or callback.cancelled.done())
            reported = self._size
            return reported

        return Handler({"size": size})
