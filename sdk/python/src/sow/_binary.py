import os
from pathlib import Path

from ._errors import SowError


def binary() -> str:
    """Returns the path of the sow program: the one that SOW_BINARY names, or else this package's own."""
    if named := os.environ.get("SOW_BINARY"):
        return named
    own = Path(__file__).parent / "bin" / "sow"
    if not own.exists():
        raise SowError("no_binary", "this package has no sow program", "install a wheel, or set SOW_BINARY")
    return str(own)
