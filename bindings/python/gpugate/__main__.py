"""`python -m gpugate` runs the command. Except under `run`, this interpreter is its default Python environment."""

import os
import signal
import subprocess
import sys

from . import _binary
from ._errors import ToolError


def main() -> int:
    is_run = next((word for word in sys.argv[1:] if word in ("run", "--")), None) == "run"
    # What `run` starts may have another interpreter, and must not inherit this one.
    variables = dict(os.environ) if is_run else _binary.environment()
    try:
        command = [_binary.locate(), *sys.argv[1:]]
        if sys.platform == "win32":
            # Ctrl-C reaches the command by itself.
            signal.signal(signal.SIGINT, lambda *_: None)
            return subprocess.call(command, env=variables)
        # Python ignores these, and a command that `run` starts would inherit that.
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        os.execve(command[0], command, variables)
    except (OSError, ToolError) as error:
        print(f"error: cannot run gpugate: {error}", file=sys.stderr)
        return 125 if is_run else 2


if __name__ == "__main__":
    sys.exit(main())
