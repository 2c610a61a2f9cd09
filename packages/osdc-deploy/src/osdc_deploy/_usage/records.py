"""Checks a ledger's records, and puts the sound ones of each kind in the database.

There, times are seconds since 1970 and ids are hashes. `last_at` is a record's end or, if it `is_open`, when it was
last seen. Texts are few and would take most of the room, so the table `all_jobs` has only their hash, `texts`, and
`texts_of_jobs` has each combination once. The view `jobs` joins the two, and so for nodes and gaps.
"""

import json
from bisect import bisect_left
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from .files import unpack

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

VERSION = 1
NEWER = "it has a newer version of the format; upgrade OSDC"
_HEADING = "osdc_object"
# From 2018 to 2100. Tools write 1970 or the year 1 for a time that they lack, and a node that old would cost a fortune.
_TIMES = "BETWEEN 1514764800 AND 4102444800"
_AMOUNTS = "BETWEEN 0 AND 1e15"
_CLOCKS_DIFFER_SECONDS = 300
_SIZE = ("cpu_cores", "memory_bytes", "gpus")
_ROWS_IN_A_FILE, _FIRST_OF_TABLES = 2**32, 2**62


class _Fields(NamedTuple):
    """What is read of a kind of record, besides its version, id and end. It begins at the first of its `times`."""

    times: tuple[str, ...]
    texts: tuple[str, ...]
    amounts: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    has_pods: bool = False


KINDS = {
    "jobs": _Fields(
        times=("started_at", "requested_at", "placed_at"),
        texts=("repository", "workflow", "label", "instance_type", "result", "cause"),
        amounts=("peak_memory_bytes", "peak_cpu_cores"),
        has_pods=True,
    ),
    "nodes": _Fields(("launched_at", "ready_at"), ("instance_type", "capacity_type", "pool"), _SIZE, ("single_use",)),
    "gaps": _Fields(("started_at",), ("reason",)),
}


class Problem(NamedTuple):
    """What could not be read: in which object, which of its records from 1 if only one, and why."""

    object: str
    record: int | None
    problem: str


class _Spelling(NamedTuple):
    """How to write SQL that makes a number of a column."""

    time: Callable[[str], str]
    amount: Callable[[str], str]
    flag: Callable[[str], str]


def _parsed(text: str, converted: str) -> str:
    """Write SQL that keeps an absent value NULL, and makes -1 of one that cannot be read."""
    return f"coalesce({converted}, CASE WHEN {text} IS NOT NULL THEN -1 END)"


# JSON's values are read as text, or DuckDB would take a wrong one for absent.
_OF_TEXT = _Spelling(
    time=lambda text: _parsed(text, f"epoch(try_cast({text} AS TIMESTAMPTZ))"),
    amount=lambda text: _parsed(text, f"try_cast({text} AS DOUBLE)"),
    flag=lambda text: _parsed(text, f"try_cast({text} AS BOOLEAN)::INT"),
)
_OF_TABLES = _Spelling(time="epoch_us({}) / 1e6".format, amount="{}::DOUBLE".format, flag="{}::INT".format)


def _values(fields: _Fields, spelling: _Spelling) -> dict[str, str]:
    """Write SQL for each value that is read."""
    values = {"id": "if(id <> '', hash(id), NULL)", "version": spelling.amount("version")}
    values |= {name: name for name in fields.texts}
    values |= {name: spelling.time(name) for name in (*fields.times, "ended_at", "seen_at")}
    values |= {name: spelling.amount(name) for name in fields.amounts}
    values |= {name: spelling.flag(name) for name in fields.flags}
    if fields.has_pods:
        of_pod = {"node_id": "if(pod.node_id IS NULL, NULL, hash(pod.node_id))"}
        of_pod |= {name: spelling.time(f"pod.{name}") for name in ('"from"', "until")}
        of_pod |= {name: spelling.amount(f"pod.{name}") for name in _SIZE}
        members = ", ".join(f"{name} := {sql}" for name, sql in of_pod.items())
        values["pods"] = f"[struct_pack({members}) FOR pod IN pods]"
    return values


def _listed(values: Mapping[str, str]) -> str:
    return ", ".join(f"{sql} AS {name}" for name, sql in values.items())


def _faults(fields: _Fields) -> dict[str, str]:
    """Give each fault that a record can have, in words, by the SQL that finds it."""
    faults = {
        f"version > {VERSION}": NEWER,
        f"version IS DISTINCT FROM {VERSION}": "it is not a JSON object with a version",
        "id IS NULL": "it has no id",
        **{f"{name} NOT {_TIMES}": f"its {name} is not a time" for name in (*fields.times, "ended_at", "seen_at")},
        **{f"{name} NOT {_AMOUNTS}": f"its {name} is not an amount" for name in fields.amounts},
        **{f"{name} < 0": f"its {name} is neither true nor false" for name in fields.flags},
        "last_at IS NULL": "it has no ended_at",
        f"last_at < {fields.times[0]} - {_CLOCKS_DIFFER_SECONDS}": "it ends before it begins",
    }
    if fields.has_pods:
        wrong = [f'pod."from" NOT {_TIMES}', f"pod.until NOT {_TIMES}", *(f"pod.{n} NOT {_AMOUNTS}" for n in _SIZE)]
        faults[f"len([1 FOR pod IN pods IF {' OR '.join(wrong)}]) > 0"] = "one of its pods has a wrong time or amount"
    return faults


class Records:
    """The records of one kind. Add their files, and then call `finish`."""

    def __init__(self, database: "DuckDBPyConnection", kind: str, scratch: Path) -> None:
        self._database, self._kind, self._fields, self._scratch = database, kind, KINDS[kind], scratch
        self._converted: list[str] = []
        self._tables: list[str] = []
        # The `place` just before each object's first record, with its key.
        self._starts: list[tuple[int, str]] = []

    def add_objects(self, objects: Mapping[str, Path]) -> list[Problem]:
        """Add objects of JSON, given by their keys. Returns those that are not whole."""
        problems, lines, number = [], self._scratch / "lines.jsonl", len(self._converted)
        # DuckDB reads one file much faster than many, so a line of our own marks where each object begins.
        with lines.open("wb") as target:
            for key, packed in objects.items():
                target.write(f"\n{json.dumps({_HEADING: key})}\n".encode())
                if fault := unpack(packed, target):
                    problems.append(Problem(key, None, fault))
        values = _values(self._fields, _OF_TEXT)
        types = dict.fromkeys((_HEADING, *values), "VARCHAR")
        if self._fields.has_pods:
            members = ", ".join(f"{name} VARCHAR" for name in ("node_id", '"from"', "until", *_SIZE))
            types["pods"] = f"STRUCT({members})[]"
        file = str(self._scratch / f"{self._kind}-{number}.parquet")
        conversion = f"""
            SELECT {_HEADING}, {_listed(values)}
            FROM read_ndjson($lines, columns = {types}, ignore_errors = true, hive_partitioning = false)
        """
        self._database.execute(f"COPY ({conversion}) TO $file (FORMAT parquet)", {"lines": str(lines), "file": file})
        query = f"SELECT file_row_number, {_HEADING} FROM read_parquet(?) WHERE {_HEADING} IS NOT NULL"
        headings = self._database.execute(query, [file]).fetchall()
        self._starts += [(number * _ROWS_IN_A_FILE + row, key) for row, key in headings]
        self._converted.append(file)
        return problems

    def add_table(self, key: str, table: Path) -> None:
        """Add a table that is intact."""
        self._starts.append((_FIRST_OF_TABLES + len(self._tables) * _ROWS_IN_A_FILE - 1, key))
        self._tables.append(str(table))

    def last_seen(self) -> float | None:
        """Return the latest `seen_at` in the objects that have been added."""
        query = f"SELECT max(seen_at) FROM read_parquet(?) WHERE seen_at {_TIMES}"
        latest: float | None = self._database.execute(query, [self._converted]).fetchall()[0][0]
        return latest

    def finish(self, horizon: float) -> list[Problem]:
        """Keep the sound records that begin before `horizon`, each id once, and return what is wrong with the others.

        A job's pods would double the memory, so the view `pods` reads them from the files. It has a row for each `pod`.
        """
        kind, fields, faults = self._kind, self._fields, _faults(self._fields)
        texts = ", ".join(fields.texts)
        cases = " ".join(f"WHEN {test} THEN {number}" for number, test in enumerate(faults))
        kept = ["place", "id", "texts", "is_open", "last_at", *fields.times, *fields.amounts, *fields.flags]
        # A job's own pod is its largest.
        kept += [f"list_max([pod.{name} FOR pod IN pods]) AS {name}" for name in _SIZE if fields.has_pods]
        self._add_source()
        self._database.execute(f"""
            CREATE TABLE all_{kind} AS SELECT {", ".join(kept)}, (CASE {cases} END)::TINYINT AS fault
            FROM source_of_{kind} WHERE coalesce(least(last_at, {", ".join(fields.times)}), 0) < {horizon};

            CREATE TABLE texts_of_{kind} AS
            SELECT hash({texts}) AS texts, * FROM (SELECT DISTINCT {texts} FROM source_of_{kind});

            -- Of records with one id, the one counts that has ended, or else was seen last.
            CREATE TABLE dropped_{kind} AS
            SELECT place, fault FROM all_{kind} WHERE fault IS NOT NULL
            UNION ALL
            SELECT place, fault FROM all_{kind}
            WHERE fault IS NULL AND id IN (SELECT id FROM all_{kind} GROUP BY id HAVING count(*) > 1)
            QUALIFY row_number() OVER (PARTITION BY id ORDER BY is_open, last_at DESC, place) > 1;

            DELETE FROM all_{kind} WHERE place IN (SELECT place FROM dropped_{kind});
            CREATE VIEW {kind} AS FROM all_{kind} JOIN texts_of_{kind} USING (texts)
        """)
        if fields.has_pods:
            sound = f"source_of_{kind} ANTI JOIN dropped_{kind} USING (place)"
            self._database.execute(f"CREATE VIEW pods AS SELECT *, unnest(pods) AS pod FROM {sound}")

        problems, starts, words = [], sorted(self._starts), list(faults.values())
        query = f"SELECT place, fault FROM dropped_{kind} WHERE fault IS NOT NULL ORDER BY place"
        for place, fault in self._database.execute(query).fetchall():
            start, key = starts[bisect_left(starts, (place,)) - 1]
            problems.append(Problem(key, place - start, words[fault]))
        return problems

    def _add_source(self) -> None:
        """Make a view of all the files' rows, in which `place` says where each is."""
        kind, values = self._kind, _values(self._fields, _OF_TABLES)
        # A view takes no parameter.
        self._database.execute(f"SET VARIABLE converted_{kind} = ?", [self._converted])
        self._database.execute(f"SET VARIABLE tables_of_{kind} = ?", [self._tables])
        place = f"file_index::BIGINT * {_ROWS_IN_A_FILE} + file_row_number"
        rows = f"""
            SELECT {place} AS place, {", ".join(values)}
            FROM read_parquet(getvariable('converted_{kind}'), hive_partitioning = false) WHERE {_HEADING} IS NULL
        """
        if self._tables:
            rows += f"""
                UNION ALL SELECT {_FIRST_OF_TABLES} + {place}, {_listed(values | {"seen_at": "NULL"})}
                FROM read_parquet(getvariable('tables_of_{kind}'), hive_partitioning = false)
            """
        self._database.execute(f"""
            CREATE VIEW source_of_{kind} AS
            SELECT *, hash({", ".join(self._fields.texts)}) AS texts, coalesce(ended_at, seen_at) AS last_at,
                ended_at IS NULL AS is_open
            FROM ({rows})
        """)
