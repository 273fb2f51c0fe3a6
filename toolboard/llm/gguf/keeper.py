"""A program: runs the command that it is given until its own input closes, which happens however its parent ends."""

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
import threading

_PR_SET_PDEATHSIG = 1


def main(command: list[str]) -> None:
    child = subprocess.Popen(
        command, stdin=subprocess.DEVNULL, preexec_fn=_die_too if sys.platform == "linux" else None
    )

    def watch() -> None:
        with contextlib.suppress(OSError):
            os.read(0, 1)
        child.kill()

    threading.Thread(target=watch, daemon=True).start()
    status = child.wait()
    print(f"It was ended by signal {-status}." if status < 0 else f"It ended with status {status}.")


def _die_too() -> None:
    """For when the keeper itself is killed."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


if __name__ == "__main__":
    main(sys.argv[1:])
