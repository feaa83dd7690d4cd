"""Seed a remote sandbox, keep it current, and bring its edits home.

    with sow.open("project", target="host:ws") as link:
        link.seed()
        ran = link.exec(["make", "test"], pull=True)

`sow.aio` has the same for asyncio.
"""

from . import adapters as adapters
from . import aio as aio
from ._binary import binary as binary
from ._blocking import *
from ._errors import SowError as SowError
from ._link import Link as Link
from ._link import open as open
from ._sandbox import Process as Process
from ._sandbox import RunSandbox as RunSandbox
from ._sandbox import Sandbox as Sandbox
from ._sandbox import SpawnSandbox as SpawnSandbox
from ._session import RanAndPulled as RanAndPulled
from ._streams import Input as Input
from ._streams import Output as Output
from ._terminal import Terminal as Terminal
from .types import *
