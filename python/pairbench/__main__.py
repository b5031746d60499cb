"""The wheel's `pairbench` command. Runs the C program, with this interpreter as its default."""

import os
import signal
import sys

from pairbench import _get_program_and_environment


def main() -> None:
    program, environment = _get_program_and_environment()
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execve(program, [program, *sys.argv[1:]], environment)


if __name__ == "__main__":
    main()
