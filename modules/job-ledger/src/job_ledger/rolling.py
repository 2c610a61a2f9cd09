"""Keeps a copy of each day's objects as one Parquet table, which is far quicker to read.

A table is replaced in one write, and says which objects it has. Nothing is deleted and nothing is remembered, so a kill
at any point only leaves a table older than it could be.
"""

import asyncio
import logging
import re
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

from .pace import Pace
from .records import VERSION
from .store import CHECKPOINT, S3_FAILURES, Store

_OBJECT = re.compile(rf"v{VERSION}/(jobs|nodes|gaps)/(day=[\d-]+)/[\w-]+\.jsonl\.gz")
# In a table's metadata in S3: the size of all its day's objects, when it was made.
_MADE_OF = "object-bytes"


def by_table(keys: Iterable[str]) -> dict[tuple[str, str], list[str]]:
    """Sort the keys of ended records by their kind and the key of their table."""
    tables = defaultdict(list)
    for key in sorted(keys):
        if filed := _OBJECT.fullmatch(key):
            kind, day = filed.groups()
            tables[kind, f"v{VERSION}/tables/{kind}/{day}/all.parquet"].append(key)
    return tables


async def keep_rolling(store: Store, pace: Pace) -> None:
    # After a start, catching up comes first.
    await asyncio.sleep(pace.snapshot)
    while True:
        try:
            sizes = await asyncio.to_thread(store.sizes, f"v{VERSION}/")
            for (kind, table), keys in by_table(sizes).items():
                await asyncio.to_thread(_roll, store, kind, table, {key: sizes[key] for key in keys})
        except (*S3_FAILURES, OSError) as error:
            logging.error("cannot bring the tables up to date, so reports are slower: %s", error)
        await asyncio.sleep(pace.roll)


def _roll(store: Store, kind: str, table: str, sizes: Mapping[str, int]) -> None:
    # Objects only grow. A day that has shrunk is expiring, and a new table would outlive its retention.
    if sum(sizes.values()) <= int((store.metadata(table) or {}).get(_MADE_OF, 0)):
        return
    # Always the same folder, so that what a kill leaves behind does not pile up.
    folder = Path(tempfile.gettempdir(), "job-ledger-roll")
    shutil.rmtree(folder, ignore_errors=True)
    for key in sizes:
        store.download(key, folder / key)
    made = subprocess.run([sys.executable, "-m", f"{__package__}.tables", kind, folder, folder / "table"])
    if made.returncode:
        logging.error("cannot make %s, so reports are slower", table)
    # Without the state, the bucket is being emptied.
    elif store.metadata(CHECKPOINT) is not None:
        store.upload(table, folder / "table", {_MADE_OF: str(sum(sizes.values()))})
    shutil.rmtree(folder)
