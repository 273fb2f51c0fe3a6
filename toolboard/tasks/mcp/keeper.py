"""A program: `keeper.py PARENT FOLDER COMMAND...` runs an MCP server, and leaves none of its processes behind.

The SDK ends a server when it is asked to. This also ends one whose parent was killed, and then removes FOLDER; and it
ends whatever a server started and forgot. The server gets this program's own input and output.
"""

import contextlib
import os
import shutil
import signal
import subprocess
import sys


def main(parent: int, folder: str, command: list[str]) -> None:
    told: list[int] = []
    signal.signal(signal.SIGTERM, lambda number, frame: told.append(number))
    try:
        server = subprocess.Popen(command, process_group=0)
    except OSError as error:
        sys.exit(f"It cannot be run ({error.strerror}).")
    while server.poll() is None and not told and os.getppid() == parent:
        with contextlib.suppress(subprocess.TimeoutExpired):
            server.wait(0.1)
    status = server.returncode
    for number in (signal.SIGTERM, signal.SIGKILL):
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            os.killpg(server.pid, number)
            server.wait(1)
    if os.getppid() != parent:
        shutil.rmtree(folder, ignore_errors=True)
    elif status is not None:
        ending = f"It was ended by signal {-status}." if status < 0 else f"It ended with status {status}."
        print(ending, file=sys.stderr)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2], sys.argv[3:])
