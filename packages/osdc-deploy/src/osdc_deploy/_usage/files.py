"""Whether a ledger's files are whole: its objects of gzipped JSON lines, and its tables in Parquet."""

import gzip
import mmap
import zlib
from pathlib import Path
from typing import BinaryIO

_LONGEST_LINE = 2**20
# In a table's metadata. The file's CRC-32 follows, as it was with eight zeros in that place.
_CHECKSUM = b"crc32:"


def unpack(packed: Path, target: BinaryIO) -> str | None:
    """Append an object's lines, and return what is wrong with it, if anything. DuckDB would not verify its checksum."""
    start, line_length = target.tell(), 0
    try:
        with gzip.open(packed) as source:
            while line_length <= _LONGEST_LINE and (chunk := source.read1(_LONGEST_LINE)):
                target.write(chunk)
                line_length = 0 if b"\n" in chunk else line_length + len(chunk)
        if line_length <= _LONGEST_LINE:
            return None if packed.stat().st_size else "it is empty"
        fault = "it has a line of over 1 MiB"
    except EOFError:
        return "it is cut short; the records before the cut are used"
    except (gzip.BadGzipFile, zlib.error):
        fault = "it is damaged or not gzipped"
    target.truncate(target.seek(start))
    return f"{fault}, so none of it is used"


def is_intact(table: Path) -> bool:
    """Whether a table is as the ledger wrote it. DuckDB would take a flipped bit for another value."""
    if not table.stat().st_size:
        return False
    with table.open("rb") as file:
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            place = content.rfind(_CHECKSUM) + len(_CHECKSUM)
        checksum = 0
        while chunk := file.read(min(2**20, place - file.tell())):
            checksum = zlib.crc32(chunk, checksum)
        stated = file.read(8)
        return stated == b"%08x" % zlib.crc32(b"0" * 8 + file.read(), checksum)
