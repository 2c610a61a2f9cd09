"""What is wrong, where, and what to do about it."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Literal, NamedTuple, Self


class Position(NamedTuple):
    """A file and a line in it, counted from 1."""

    file: Path
    line: int | None = None

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else str(self.file)


@dataclass(frozen=True)
class Finding:
    """One mistake or doubt. `code` is stable; `message` and `hint` are for people."""

    severity: Literal["error", "warning"]
    code: str
    message: str
    position: Position | None = None
    hint: str | None = None

    @classmethod
    def error(cls, code: str, message: str, position: Position | None = None, hint: str | None = None) -> Self:
        return cls("error", code, message, position, hint)

    @classmethod
    def warning(cls, code: str, message: str, position: Position | None = None, hint: str | None = None) -> Self:
        return cls("warning", code, message, position, hint)

    def __str__(self) -> str:
        where = f"{self.position}: " if self.position else ""
        hint = f" {self.hint}" if self.hint else ""
        return f"{where}{self.severity}: {self.message}.{hint} [{self.code}]"


def did_you_mean(word: str, choices: Iterable[str], *, cutoff: float = 0.7) -> str | None:
    """A hint naming the choice nearest to `word`, or None if nothing is close."""
    matches = get_close_matches(word, list(choices), n=1, cutoff=cutoff)
    return f"Did you mean '{matches[0]}'?" if matches else None
