"""The sow command, from this package's binary."""

import os
import signal
import sys

from ._binary import binary


def main() -> None:
    # Python ignores SIGPIPE, and sow would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execvp(binary(), ["sow", *sys.argv[1:]])


if __name__ == "__main__":
    main()
