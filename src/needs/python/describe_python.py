"""Prints this interpreter's path, and then its variables. A NUL precedes each, and two more end the answer."""

import os
import sys

fields = [sys.executable] + [name + "=" + value for name, value in os.environ.items()]
sys.stdout.buffer.write(b"\0" + os.fsencode("\0".join(fields)) + b"\0\0")
