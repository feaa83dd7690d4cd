import asyncio
import base64
import codecs
import io
from collections.abc import AsyncIterable, Awaitable, Callable, Iterable
from typing import IO, Any, Protocol, TypeAlias, cast

from ._callback import Callback
from ._errors import usage

PIECE_SIZE = 512 << 10
"""The most that one message carries."""

Content: TypeAlias = str | bytes | bytearray | memoryview


class Readable(Protocol):
    def read(self, size: int, /) -> bytes | str | Awaitable[bytes | str]: ...


class Writable(Protocol):
    def write(self, data: bytes, /) -> object: ...


Input: TypeAlias = Content | Readable | Iterable[bytes | str] | AsyncIterable[bytes | str]
"""Content for sow to read. Text is sent as UTF-8."""

Output: TypeAlias = Callable[[bytes], object] | Writable | IO[str]
"""Where sow writes: a function that takes bytes, or a file. It waits for each write, and closes nothing."""


def bytes_of(data: object) -> bytes:
    if isinstance(data, str):
        return data.encode()
    if isinstance(data, bytes | bytearray | memoryview):
        return bytes(data)
    raise usage(f"content must be str or bytes, not {type(data).__name__}", "correct the call")


def to_base64(data: object) -> str:
    return base64.b64encode(bytes_of(data)).decode()


class Reader:
    """Hands out an input in pieces."""

    def __init__(self, source: object) -> None:
        self._next = _chunks_of([source] if isinstance(source, Content) else source)
        self._unread = memoryview(b"")

    def read(self, callback: Callback) -> str | None:
        """Returns the next piece in base64, or None at the end."""
        while not self._unread:
            if (chunk := self._next(callback)) is _END:
                return None
            self._unread = memoryview(bytes_of(chunk))
        piece, self._unread = self._unread[:PIECE_SIZE], self._unread[PIECE_SIZE:]
        return to_base64(piece)


_END = object()


def _chunks_of(source: object) -> Callable[[Callback], object]:
    """Returns a function that returns the next chunk, or _END."""
    # Where it can, a read returns what has come, and does not wait for a whole piece.
    read = getattr(source, "read1", None) or getattr(source, "read", None)
    if isinstance(source, io.TextIOBase) and not source.seekable():
        read = source.readline
    if read:
        return lambda callback: callback.finish(read(PIECE_SIZE)) or _END
    if isinstance(source, AsyncIterable):
        stream = aiter(source)
        return lambda callback: callback.finish(cast(object, anext(stream, _END)))
    if isinstance(source, Iterable):
        chunks = iter(source)
        return lambda _: next(chunks, _END)
    raise usage(f"an input cannot be {type(source).__name__}", "give str, bytes, an open file or an iterable")


class Writer:
    """Gives every kind of output one shape."""

    def __init__(self, sink: Any, *, text: bool = False) -> None:
        if not callable(sink) and not hasattr(sink, "write"):
            raise usage(f"an output cannot be {type(sink).__name__}", "give a function or an open file")
        self._sink = sink
        if isinstance(sink, io.IOBase | asyncio.StreamWriter):
            text = isinstance(sink, io.TextIOBase)
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace") if text else None

    def write(self, callback: Callback) -> None:
        raw = base64.b64decode(callback.params["data"])
        data = self._decoder.decode(raw) if self._decoder else raw
        if not hasattr(self._sink, "write"):
            callback.on_loop(lambda: self._sink(data))
            return
        self._do(callback, lambda: self._sink.write(data))
        if flush := getattr(self._sink, "drain", None) or getattr(self._sink, "flush", None):
            self._do(callback, flush)

    def close(self, callback: Callback) -> None:
        self._do(callback, self._sink.close)

    def _do(self, callback: Callback, step: Callable[[], object]) -> None:
        if isinstance(self._sink, asyncio.StreamWriter):
            callback.on_loop(step)
        else:
            callback.finish(step())
