"""Makes a day's table of its objects: python -m job_ledger.tables KIND FOLDER TABLE.

FOLDER has the objects under their keys. This is a program of its own, so that it cannot hold the ledger up, and gives
all its memory back.
"""

import gzip
import json
import mmap
import sys
import tempfile
import zlib
from collections.abc import Mapping
from pathlib import Path

from arro3.core import DataType, Field, Schema
from arro3.io import read_json, write_parquet

from .records import VERSION

_TYPES = {
    "text": DataType.string(),
    "time": DataType.timestamp("ms", tz="+00:00"),
    "whole": DataType.int64(),
    "real": DataType.float64(),
    "flag": DataType.bool(),
}
# Few of Parquet's readers would notice a flipped bit. So the file's CRC-32 takes the place of these zeros.
_CHECKSUM, _ZEROS = "crc32:", "00000000"
# A whole group is held in memory.
_ROWS_IN_A_GROUP = 16384


def _fields(**names_by_type: str) -> list[Field]:
    return [Field(name, _TYPES[kind]) for kind, names in names_by_type.items() for name in names.split()]


_POD = DataType.struct(_fields(text="node_id", time="from until", real="cpu_cores", whole="memory_bytes gpus"))
_COLUMNS = {
    "jobs": [
        *_fields(
            text="id repository workflow workflow_ref job job_id label mode runner "
            "node node_id instance_type capacity_type result cause",
            time="requested_at assigned_at placed_at started_at ended_at",
            whole="version run_id attempt peak_memory_bytes",
            real="peak_cpu_cores",
            flag="warm self_reported ended_in_gap",
        ),
        Field("pods", DataType.list(Field("element", _POD))),
    ],
    "nodes": _fields(
        text="id name instance_type capacity_type zone pool",
        time="launched_at ready_at ended_at",
        whole="version memory_bytes gpus",
        real="cpu_cores",
        flag="single_use ended_in_gap",
    ),
    "gaps": _fields(text="id reason", time="started_at ended_at", whole="version"),
}


def write_table(kind: str, objects: Mapping[str, Path], table: Path) -> None:
    """Write the records of some objects, given by their keys, as Parquet, with the size of each object that it has.

    A damaged object is left out whole, so that a reader turns to it, names the fault and uses the rest of it.
    """
    schema = Schema(_COLUMNS[kind])
    sizes = {key: file.stat().st_size for key, file in objects.items() if _is_sound(key, file, schema)}
    about = {"osdc_version": str(VERSION), "osdc_objects": json.dumps(sizes), "osdc_checksum": _CHECKSUM + _ZEROS}
    with tempfile.TemporaryFile(dir=table.parent) as joined:
        # One gzipped file after another is a gzipped file.
        joined.writelines(objects[key].read_bytes() for key in sizes)
        joined.seek(0)
        with gzip.open(joined) as lines:
            write_parquet(
                read_json(lines, schema),  # type: ignore[arg-type]
                table,
                compression="zstd(3)",
                max_row_group_size=_ROWS_IN_A_GROUP,
                key_value_metadata=about,
            )
    _seal(table)


def _is_sound(key: str, file: Path, schema: Schema) -> bool:
    try:
        with gzip.open(file) as lines:
            rows = [batch.num_rows for batch in read_json(lines, schema)]  # type: ignore[arg-type]
        return any(rows)
    except Exception as error:  # The library raises nothing more exact.
        print(f"{key} is left out of its day's table: {str(error)[:200]!r}", file=sys.stderr)
        return False


def _seal(table: Path) -> None:
    with table.open("r+b") as file:
        with mmap.mmap(file.fileno(), 0) as content:
            place = content.rfind((_CHECKSUM + _ZEROS).encode()) + len(_CHECKSUM)
        checksum = 0
        while chunk := file.read(2**20):
            checksum = zlib.crc32(chunk, checksum)
        file.seek(place)
        file.write(b"%08x" % checksum)


if __name__ == "__main__":
    folder = Path(sys.argv[2])
    files = {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*.jsonl.gz"))}
    write_table(sys.argv[1], files, Path(sys.argv[3]))
