"""The command line. Heavy libraries load only in the command that needs them."""

import gc

# At Python's 700, the collector goes over modules and decoded objects again and again. This is
# set here so that it already holds while `main` imports its libraries.
gc.set_threshold(20_000)


def collect_rarely() -> None:
    """For a command that keeps what it reads until it ends. A small one ends before the first."""
    gc.set_threshold(200_000)
