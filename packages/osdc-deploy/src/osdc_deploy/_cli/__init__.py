"""The command line: one more caller of the library."""

import atexit
import gc
import os
import signal
import sys

import typer

from osdc_config import ConfigError, OsdcError, find_root

from .._errors import ToolError
from . import capacity, deploy, facts, live, offline, operations, rehearsal, teardown

app = typer.Typer(
    help="GitHub Actions runner fleets on AWS EKS, from one clusters.yaml.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _commands in (offline, live, deploy, operations, teardown, rehearsal, capacity, facts):
    app.add_typer(_commands.app)


def main() -> None:
    # Nearly all that a command builds lives until it ends, so frequent collections and a last one free nothing.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # CI cancels with SIGTERM, which must unwind as Ctrl-C does.
    for stop in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, signal.default_int_handler)
    try:
        if (dotenv := find_root(os.environ) / ".env").is_file():
            from dotenv import load_dotenv

            load_dotenv(dotenv, encoding="utf-8-sig")
        app(prog_name="osdc")
    except ConfigError as error:
        sys.exit(str(error))
    except (OsdcError, OSError, UnicodeError) as error:
        where = "".join(f" {note}" for note in getattr(error, "__notes__", ()))
        print(f"Error{where}: {error}", file=sys.stderr)
        sys.exit(error.exit_code if isinstance(error, ToolError) and error.exit_code > 0 else 1)
