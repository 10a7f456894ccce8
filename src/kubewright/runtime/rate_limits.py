"""How long to wait before trying again."""

import random


def backoff(failures: int, first: float, longest: float) -> float:
    """Seconds to wait after this many failures in a row: doubling, less up to a fifth."""
    return min(first * 2.0 ** min(failures - 1, 32), longest) * random.uniform(0.8, 1)
