"""Options to JSON, and JSON to results."""

import dataclasses
import functools
import os
import typing
from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from typing import Any, TypeVar, cast

from . import types
from ._callback import Callback, Handler, Json
from ._streams import PIECE_SIZE, Reader, Writer, to_base64
from ._terminal import Terminal

T = TypeVar("T")
Register = Callable[[Handler], int]


@dataclasses.dataclass
class Listener:
    """A function that is told of events, and their type."""

    event: type
    tell: Callable[[Any], object]

    def handler(self) -> Handler:
        def event(callback: Callback) -> None:
            decoded: object = from_wire(self.event, callback.params["event"])
            if callback.loop:
                callback.loop.call_soon_threadsafe(self.tell, decoded)
            else:
                self.tell(decoded)

        return Handler({"event": event})


def to_wire(value: object, register: Register) -> Json:
    """Turns options into params, with handles for streams and functions."""
    match value:
        case Mapping():
            given = {key.removesuffix("_"): member for key, member in value.items() if member is not None}
            return {key: _member_to_wire(key, member, register) for key, member in given.items()}
        case list() | tuple():
            return [to_wire(item, register) for item in value]
        case os.PathLike():
            return os.fspath(value)
        case timedelta():
            return value.total_seconds()
        case Listener():
            return register(value.handler())
        case Terminal():
            return register(value._handler())
    return value


def _member_to_wire(key: str, value: object, register: Register) -> Json:
    if key in types._INPUT_KEYS:
        if isinstance(value, str | bytes) and len(value) <= PIECE_SIZE:
            return to_base64(value)
        return register(Handler({"read": Reader(value).read}))
    if key in types._OUTPUT_KEYS:
        return register(Handler({"write": Writer(value).write}))
    if key in types._MAP_KEYS and isinstance(value, Mapping):
        return {name: to_wire(item, register) for name, item in value.items() if item is not None}
    if key == "progress" and callable(value):
        value = Listener(types.Progress, value)
    return to_wire(value, register)


def from_wire(kind: type[T], value: Json) -> T:
    return cast(T, _decoder(cast(Any, kind))(value))


@functools.cache
def _decoder(kind: Any) -> Callable[[Json], object]:
    arguments = typing.get_args(kind)
    if type(None) in arguments:
        return _decoder(arguments[0])
    if typing.get_origin(kind) is list:
        item = _decoder(arguments[0])
        return lambda items: [item(each) for each in items]
    if kind is datetime:
        return datetime.fromisoformat
    if kind is float:
        return float
    if not dataclasses.is_dataclass(kind):
        return lambda value: value
    fields = [
        (each.name, each.name.removesuffix("_"), _decoder(cast(Any, each.type))) for each in dataclasses.fields(kind)
    ]
    make = cast(Callable[..., object], kind)
    return lambda value: make(**{name: decode(value[key]) for name, key, decode in fields if key in value})
