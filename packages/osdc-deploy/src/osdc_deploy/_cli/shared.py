"""Arguments and output that several commands have in common."""

import sys
from collections.abc import Iterable
from typing import Annotated

import typer
from pydantic_core import to_json

from osdc_config import Finding

ClusterId = Annotated[str, typer.Argument(metavar="ID", help="A key under `clusters:`.")]
OptionalId = Annotated[str | None, typer.Argument(metavar="[ID]", help="By default, every cluster.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document; all else goes to stderr.")]
Serial = Annotated[bool, typer.Option("--serial", help="Work on one component at a time.")]


def print_json(document: object) -> None:
    sys.stdout.buffer.write(to_json(document, indent=2) + b"\n")
    sys.stdout.flush()


def print_findings(findings: Iterable[Finding]) -> None:
    for finding in findings:
        print(finding, file=sys.stderr)
