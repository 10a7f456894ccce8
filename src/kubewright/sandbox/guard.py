"""A program: `guard FOLDER` waits for its input to end, then kills its process group.

The input is a pipe from the sandbox's owner, which the kernel closes however the owner dies.
It also removes the folder. It uses only the standard library, so it starts at once.
"""

import os
import shutil
import signal
import sys

if __name__ == "__main__":
    for ignored in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(ignored, signal.SIG_IGN)
    sys.stdin.buffer.read()
    group = os.getpid()
    if os.fork():
        os.wait()
    else:
        # Only a process outside the group is still there afterwards to remove the folder.
        os.setsid()
        os.killpg(group, signal.SIGKILL)
        shutil.rmtree(sys.argv[1], ignore_errors=True)
