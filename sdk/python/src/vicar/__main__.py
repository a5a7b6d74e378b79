"""Runs the vicar program that the wheel carries."""

import os
import subprocess
import sys

from ._process import program


def main() -> None:
    command = [program(), *sys.argv[1:]]
    if sys.platform == "win32":
        sys.exit(subprocess.call(command))
    os.execv(command[0], command)


if __name__ == "__main__":
    main()
