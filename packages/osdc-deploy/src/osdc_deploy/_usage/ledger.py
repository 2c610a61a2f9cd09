"""Opening a cluster's ledger as a database with the views `jobs`, `pods`, `nodes` and `gaps`.

JSON is slow to read, so an object is opened only if the ledger has not yet copied all of it to its day's table.
"""

import itertools
import json
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from osdc_generators._internal import Blueprint
from osdc_generators._internal.capacity import DAY

from .._adapters.aws import Aws
from .._core.errors import DeployError
from .files import is_intact
from .period import Moment, Period, period_of, read_edge
from .records import KINDS, NEWER, VERSION, Problem, Records
from .stores import Bucket, Entry, Folder, Store

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

ENDED = "NOT is_open AND last_at >= since() AND last_at < until()"
"""SQL for whether a job counts in the period."""
WAIT = "if(started_at < requested_at, 0, started_at - requested_at)"
"""SQL for a job's wait, in seconds."""
_MODULE = "job-ledger"
_PREFIX = f"v{VERSION}/"
_FILED = re.compile(rf"{_PREFIX}(?P<table>tables/)?(?P<kind>{'|'.join(KINDS)})/(?:day=(?P<day>\d{{4}}-\d\d-\d\d)/)?")
_DOWNLOADS_AT_ONCE = 10
# They are unpacked together, and each can have 5,000 records.
_OBJECTS_AT_ONCE = 32
# Each thread of DuckDB has buffers of its own, so more would only take memory.
_THREADS = min(os.cpu_count() or 1, 4)
_SETTINGS = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "threads": _THREADS,
    "enable_external_file_cache": False,
    # DuckDB cannot tell how many pods the jobs have, and would hold them all in memory to look nodes up in them.
    # So each join here is written with its small side on the right.
    "disabled_optimizers": "join_order,build_side_probe_side",
}

Progress = Callable[[float], object]


@dataclass(frozen=True)
class Ledger:
    """The records that may bear on a period, each once. `problems` are those that could not be read."""

    database: "DuckDBPyConnection"
    source: str
    period: Period
    problems: Sequence[Problem]

    def select(self, query: str) -> list[dict[str, Any]]:
        """Run a query, in which `since()` and `until()` are the period's edges."""
        result = self.database.execute(query)
        names = [column[0] for column in result.description]
        return [dict(zip(names, row, strict=True)) for row in result.fetchall()]

    def add_table(self, name: str, columns: Mapping[str, str], rows: Iterable[Mapping[str, object]]) -> None:
        """Make a table with columns of these types. The rows go in as data, never as SQL."""
        query = f"CREATE TABLE {name} AS SELECT unnest(from_json(?, ?), recursive := true)"
        self.database.execute(query, [json.dumps(list(rows)), json.dumps([columns])])


class _Filed(NamedTuple):
    """An object of ended records, or the table that the ledger has made of its day's objects."""

    kind: str
    day: date
    is_table: bool
    entry: Entry


def _filed(entries: Iterable[Entry]) -> tuple[list[_Filed], list[Problem]]:
    """Find the objects of ended records, and name those that seem to hold records but are out of place."""
    found, strays = [], {}
    for entry in entries:
        if parts := _FILED.match(entry.key):
            try:
                found.append(_Filed(parts["kind"], date.fromisoformat(parts["day"] or ""), bool(parts["table"]), entry))
            except ValueError:
                strays[entry.key] = "it is not in a folder such as day=2026-03-01"
        elif (version := re.match(r"v(\d{1,9})/", entry.key)) and int(version[1]) > VERSION:
            strays[version[0]] = NEWER
    return found, [Problem(key, None, problem) for key, problem in strays.items()]


def _day_of(seconds: float) -> date:
    return datetime.fromtimestamp(seconds, UTC).date()


class _Reader:
    """Reads a store into a database, by way of a folder of its own."""

    def __init__(self, store: Store, scratch: Path, database: "DuckDBPyConnection") -> None:
        self._store, self._scratch, self._database = store, scratch, database
        self._records = {kind: Records(database, kind, scratch) for kind in KINDS}
        self._problems: list[Problem] = []
        self._numbers = itertools.count()

    def read(self, since: datetime | None, until: datetime | None, progress: Progress) -> Ledger:
        # First what is open, so that a record which ends meanwhile is found twice rather than never.
        still_open, days = {entry.key for entry in self._store.entries(f"{_PREFIX}open/")}, []
        for kind, records in self._records.items():
            self._problems += records.add_objects(self._fetch(still_open & {f"{_PREFIX}open/{kind}.jsonl.gz"}))
            if seen_at := records.last_seen():
                days.append(_day_of(seen_at))
        filed, strays = _filed(self._store.entries(""))
        period = period_of(since, until, max([*days, *(each.day for each in filed)], default=None))
        for name, edge in period._asdict().items():
            self._database.execute(f"CREATE MACRO {name}() AS {edge.timestamp()}::DOUBLE")

        # Whatever ended later may have been alive in the period.
        for kind in ("nodes", "gaps"):
            self._load(kind, filed, period.since.timestamp() - DAY, sys.maxsize, lambda _: None)
        # All of a single-use node is its job's, however long before or after the job it was alive.
        ((first, last),) = self._database.execute("""
            SELECT least(min(launched_at), since()), greatest(max(last_at), until())
            FROM nodes WHERE single_use = 1 AND last_at > since() AND launched_at < until()
        """).fetchall()
        self._load("jobs", filed, first - DAY, last + DAY, progress)
        return Ledger(self._database, self._store.name, period, [*strays, *self._problems])

    def _load(self, kind: str, filed: Sequence[_Filed], first: float, last: float, progress: Progress) -> None:
        """Read what was alive between two times: from the tables, and from the objects that those lack."""
        records = self._records[kind]
        wanted = [each for each in filed if each.kind == kind and each.day >= _day_of(max(first, 0))]
        rolled = self._add_tables(records, self._fetch(each.entry.key for each in wanted if each.is_table))
        # An object that has grown since is read again, and `finish` drops what is then there twice.
        keys = [each.entry.key for each in wanted if not each.is_table and each.entry not in rolled]
        for start in range(0, len(keys), _OBJECTS_AT_ONCE):
            progress((len(wanted) - len(keys) + start) / len(wanted))
            self._problems += records.add_objects(self._fetch(keys[start : start + _OBJECTS_AT_ONCE]))
        self._problems += records.finish(last)
        progress(1)

    def _add_tables(self, records: Records, tables: Mapping[str, Path]) -> set[Entry]:
        """Add those that can be read, and return the objects that they were made of."""
        intact = [str(file) for file in tables.values() if is_intact(file)]
        query = "SELECT file_name, decode(key), decode(value) FROM parquet_kv_metadata(?)"
        rows = self._database.execute(query, [intact]).fetchall() if intact else []
        about, rolled = {(Path(file), name): value for file, name, value in rows}, set[Entry]()
        for key, file in tables.items():
            version = about.get((file, "osdc_version"))
            if version == str(VERSION):
                records.add_table(key, file)
                rolled.update(Entry(*each) for each in json.loads(about[file, "osdc_objects"]).items())
            else:
                fault = NEWER if version else "it is damaged; delete it, and the ledger makes it anew"
                self._problems.append(Problem(key, None, f"{fault}. Its day's objects are read in its place"))
        return rolled

    def _fetch(self, keys: Iterable[str]) -> dict[str, Path]:
        files = {key: self._scratch / str(next(self._numbers)) for key in keys}
        with ThreadPoolExecutor(_DOWNLOADS_AT_ONCE) as downloads:
            list(downloads.map(self._store.fetch, files, files.values()))
        return files


def _bucket(blueprint: Blueprint, environ: Mapping[str, str]) -> Bucket:
    cluster = blueprint.cluster
    for module, (name, _) in blueprint.ask("owned_buckets"):
        if any(folder.path.name == _MODULE for folder in (*module.folders, *module.replaced)):
            return Bucket(Aws(environ), cluster.region, name)
    raise DeployError(f"cluster '{cluster.id}' keeps no record of its jobs. Add {_MODULE} to its modules, and deploy")


@contextmanager
def open_ledger(
    blueprint: Blueprint,
    *,
    since: Moment | None,
    until: Moment | None,
    folder: str | Path | None,
    environ: Mapping[str, str],
    progress: Progress | None,
) -> Iterator[Ledger]:
    """Read the cluster's bucket, or the copy in `folder`. Raises DeployError, or InvalidValueError for the period."""
    import duckdb

    edges = read_edge("since", since), read_edge("until", until)
    store: Store = Folder(Path(folder).resolve()) if folder else _bucket(blueprint, environ)
    with tempfile.TemporaryDirectory(prefix="osdc-usage-") as scratch:
        settings: dict[str, Any] = _SETTINGS | {"temp_directory": f"{scratch}/spilled"}
        try:
            with duckdb.connect(config=settings) as database:
                database.execute("SET GLOBAL TimeZone = 'UTC'; SET enable_progress_bar = false")
                yield _Reader(store, Path(scratch), database).read(*edges, progress or (lambda _: None))
        except duckdb.Error as error:
            raise DeployError(f"reading {store.name}: {error}") from error
