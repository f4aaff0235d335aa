"""Starts the search for modules with the folders in the arguments, where `python -c` puts the working folder."""

import sys

sys.path[:] = sys.argv[1:] + [folder for folder in sys.path if folder]
