"""Reading a module's `defs/`."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

from ._definitions import Fleet, LegacyNodepool, Runner
from ._errors import ConfigError
from ._findings import Finding, Position
from ._model import Model, validate
from ._yaml_load import load_tree

T = TypeVar("T")


class _FleetFile(Model):
    fleet: Fleet | None = None
    fleets: tuple[Fleet, ...] = ()
    nodepool: LegacyNodepool | None = None


class _RunnerFile(Model):
    runner: Runner


def load_fleets(file: Path) -> list[Fleet | LegacyNodepool]:
    """The fleets of one nodepool definition. Raises ConfigError."""
    content = validate(_FleetFile, load_tree(file))
    if sum(map(bool, (content.fleet, content.fleets, content.nodepool))) != 1:
        message = "expected exactly one of 'fleet', 'fleets' and 'nodepool'"
        raise ConfigError(Finding.error("wrong-shape", message, Position(file)))
    return [fleet for fleet in (content.fleet, *content.fleets, content.nodepool) if fleet]


def load_runners(file: Path) -> list[Runner]:
    """The runner of one runner definition. Raises ConfigError."""
    return [validate(_RunnerFile, load_tree(file)).runner]


def load_definitions(directories: Iterable[Path], load: Callable[[Path], list[T]]) -> tuple[list[T], list[Finding]]:
    """Read every `*.yaml` in file-name order, and report all that are wrong.

    A file hides one of the same name in a later directory. Finding no file at all is an error.
    """
    directories = list(directories)
    files: dict[str, Path] = {}
    findings: list[Finding] = []
    for directory in directories:
        for file in sorted(directory.glob("[!.]*")):
            if file.suffix == ".yaml":
                files.setdefault(file.name, file)
            elif file.suffix.lower() in (".yml", ".yaml"):
                hint = "Rename it to end in '.yaml'."
                findings.append(Finding.warning("ignored-file", "this file is not read", Position(file), hint))
    if not files:
        findings.append(Finding.error("no-definitions", "no *.yaml definitions here", Position(directories[0])))
    definitions: list[T] = []
    for name in sorted(files):
        try:
            definitions += load(files[name])
        except ConfigError as error:
            findings += error.findings
    return definitions, findings
