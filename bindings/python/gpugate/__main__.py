"""`python -m gpugate`: the command, with this interpreter as its default Python environment."""

import os
import signal
import subprocess
import sys

from . import _binary
from ._errors import ToolError


def main() -> int:
    try:
        command = [_binary.locate(), *sys.argv[1:]]
        if sys.platform == "win32":
            # Ctrl-C reaches the command by itself.
            signal.signal(signal.SIGINT, lambda *_: None)
            return subprocess.call(command, env=_binary.environment())
        # Python ignores these, and a command that `run` starts would inherit that.
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        os.execve(command[0], command, _binary.environment())
    except (OSError, ToolError) as error:
        print(f"error: cannot run gpugate: {error}", file=sys.stderr)
        return 125 if sys.argv[1:2] == ["run"] else 2


if __name__ == "__main__":
    sys.exit(main())
