"""The command line: one more caller of the library."""

import os
import signal
import sys

import typer

from osdc_config import ConfigError, OsdcError, find_root

from .._errors import ToolError
from . import gates, live, offline, pipelines, quiet, rehearsal, suites

app = typer.Typer(
    help="GitHub Actions runner fleets on AWS EKS, from one clusters.yaml.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _commands in (offline, live, rehearsal, suites, gates, pipelines):
    app.add_typer(_commands.app)


def main() -> None:
    # CI cancels with SIGTERM, which must unwind as Ctrl-C does.
    for stop in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, signal.default_int_handler)
    try:
        if (dotenv := find_root(os.environ) / ".env").is_file():
            from dotenv import load_dotenv

            load_dotenv(dotenv, encoding="utf-8-sig")
        if quiet.is_quiet(sys.argv[1:]):
            sys.exit(quiet.run_quietly(sys.argv[1:]))
        app(prog_name="osdc")
    except ConfigError as error:
        sys.exit(str(error))
    except (OsdcError, OSError, UnicodeError) as error:
        where = "".join(f" {note}" for note in getattr(error, "__notes__", ()))
        print(f"Error{where}: {error}", file=sys.stderr)
        sys.exit(error.exit_code if isinstance(error, ToolError) and error.exit_code > 0 else 1)
