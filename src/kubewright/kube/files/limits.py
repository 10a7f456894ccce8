"""How large and how deep a file may be, and how a fault in one is reported."""

from kubewright.model.errors import KubewrightError

MAX_BYTES = 256 << 20
MAX_NESTING = 100

TOO_LARGE = "a file may be at most 256 MiB"
TOO_DEEP = f"a file may nest at most {MAX_NESTING} deep"


class FileError(KubewrightError):
    """A fault at a known line. The message quotes no value, since files hold Secrets."""

    def __init__(self, origin: str, line: int, problem: str) -> None:
        super().__init__(f"{origin}:{line}: {problem}")
