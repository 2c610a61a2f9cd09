"""Deletes the entries that nobody uses, and the bytes that no entry has.

S3's lifecycle rules cannot do this, since they count from an object's creation and not from its last use.
"""

import logging
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from functools import partial
from itertools import groupby
from operator import attrgetter

from . import entries, layout
from .bucket import THREADS, Bucket, Listed
from .layout import Marker

# For clocks that differ, and for an upload that was finalised at the last moment.
_MARGIN = timedelta(minutes=15)


def sweep(bucket: Bucket, now: datetime, *, unused_for: timedelta, repository_bytes: int, all_bytes: int) -> None:
    """Delete entries that were not used for so long, and the least recently used of a repository that has too much.

    Their bytes are left for the next sweep, so that a restore which is under way can end.
    """
    sizes: Counter[str] = Counter()
    for blob in bucket.objects(layout.BLOBS):
        sizes[blob.name.removeprefix(layout.BLOBS).partition("/")[0]] += blob.size

    oldest = now - unused_for
    in_use: Counter[str] = Counter()
    for each in bucket.objects(layout.AGES):
        if each.modified >= oldest:
            marker = Marker.parse(each.name)
            in_use[marker.repository] += sizes[marker.upload]
    most_bytes = _fair_share(in_use.values(), repository_bytes, all_bytes)

    closed_before = (now - _MARGIN).timestamp()
    abandoned = {upload for upload in sizes if layout.deadline_of(upload) < closed_before}
    with ThreadPoolExecutor(THREADS) as pool:
        for repository, listed in groupby(bucket.objects(layout.AGES), lambda each: Marker.parse(each.name).repository):
            markers = list(listed)
            abandoned.difference_update(Marker.parse(each.name).upload for each in markers)
            unwanted = list(_unwanted(markers, sizes, oldest, most_bytes))
            bucket.delete(filter(None, pool.map(partial(_entry_of, bucket), unwanted)))
            bucket.delete(unwanted)
            logging.info("repository %s: deleted %d of %d entries", repository, len(unwanted), len(markers))
        list(pool.map(partial(_delete_upload, bucket), abandoned))
    freed = sum(sizes[upload] for upload in abandoned)
    logging.info("the sweep freed %d bytes and left %d", freed, sizes.total() - freed)


def _fair_share(sizes: Collection[int], most: int, room: int) -> int:
    """Return the most that a repository may keep, so that all fit. The largest shrink first, and spare the small."""
    for index, size in enumerate(sorted(sizes)):
        share = room // (len(sizes) - index)
        if min(size, most) > share:
            return share
        room -= min(size, most)
    return most


def _unwanted(markers: Iterable[Listed], sizes: Mapping[str, int], oldest: datetime, most_bytes: int) -> Iterator[str]:
    total = 0
    for marker in sorted(markers, key=attrgetter("modified"), reverse=True):
        total += sizes[Marker.parse(marker.name).upload]
        if marker.modified < oldest or total > most_bytes:
            yield marker.name


def _entry_of(bucket: Bucket, marker: str) -> str | None:
    """Name the marker's entry. A replica that died may have left a marker for a key that another job then saved."""
    name = Marker.parse(marker).entry
    entry = entries.read(bucket, name)
    return name if entry and entry.marker == marker else None


def _delete_upload(bucket: Bucket, upload: str) -> None:
    bucket.delete(blob.name for blob in bucket.objects(f"{layout.BLOBS}{upload}/"))
