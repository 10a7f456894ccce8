"""How large and how deep a file may be, and how a fault in one is reported."""

from kubewright.model.errors import KubewrightError

MAX_BYTES = 256 << 20
MAX_NESTING = 100
MAX_ALIASED_VALUES = 1_000_000
MAX_ALIASED_TEXT = 32 << 20

TOO_LARGE = "a file may be at most 256 MiB"
TOO_DEEP = f"a file may nest at most {MAX_NESTING} deep"


class AliasBudget:
    """What YAML aliases may still add to the files that are read together.

    Reading an alias is cheap, since its value is shared. Whatever then walks or prints the
    object pays for every copy, and far more for each value than for each byte of text.
    """

    def __init__(self) -> None:
        self._values = MAX_ALIASED_VALUES
        self._characters = MAX_ALIASED_TEXT

    def follow(self, trial: "AliasBudget") -> None:
        """Spends what a copy of this budget has spent."""
        self._values, self._characters = trial._values, trial._characters

    def spend(self, values: int, characters: int) -> None:
        self._values -= values
        self._characters -= characters
        if self._values < 0 or self._characters < 0:
            raise ValueError(
                f"aliases may add at most {MAX_ALIASED_VALUES:,} values and "
                f"{MAX_ALIASED_TEXT >> 20} MiB of text, over all the files together"
            )


class FileError(KubewrightError):
    """A fault at a known line. The message quotes no value, since files hold Secrets."""

    def __init__(self, origin: str, line: int, problem: str) -> None:
        super().__init__(f"{origin}:{line}: {problem}")
