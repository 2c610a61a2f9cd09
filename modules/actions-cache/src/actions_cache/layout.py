"""The names in the bucket. They all start with the format's version, so another format would start an empty cache.

    v1/entries/SPACE/LEAF                an entry: a small record, which is written once
    v1/ages/SPACE/AGE!UPLOAD!LEAF        its marker: empty, listed newest first, and written again at each use
    v1/blobs/UPLOAD/BLOCK                its bytes, in the blocks in which they came
    v1/blobs/UPLOAD/list                 the order and sizes of those blocks
    v1/pending/TICKET                    an upload that is whole, until its job finalises it

A SPACE is a repository's id, and then a hash of a git ref and a version. A LEAF stands for a key. Nothing that a job
chose gets into a name without being hashed or escaped.
"""

import hashlib
import json
import re
import secrets
from typing import NamedTuple
from urllib.parse import quote

ENTRIES, AGES, BLOBS, PENDING = "v1/entries/", "v1/ages/", "v1/blobs/", "v1/pending/"
# A key can be longer than S3 allows a name to be.
_SPELT_CHARACTERS = 200
_END_OF_TIME = 10**16


def digest(*parts: str) -> str:
    """Return 128 bits that stand for these texts."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def space(repository: str, ref: str, version: str) -> str:
    """Name the entries among which one search looks."""
    return f"{repository}/{digest(ref, version)}"


def spelling(key: str) -> str:
    """Spell a key so that the spelling of its prefix is a prefix of its own, and S3 can search for that."""
    escaped = quote(key, safe="").replace(".", "%2E").replace("%", "=")
    # An S3 server on a file system reads a whole folder to list any of it. This spreads hashes over 256 folders.
    return re.sub(r"(?<![A-Za-z0-9])[A-Za-z0-9]{2}", r"\g<0>/", escaped)[:_SPELT_CHARACTERS]


def leaf(key: str) -> str:
    """Return the end of an entry's name, which no other key has."""
    return f"{spelling(key)}!{digest(key)}"


def entry(space: str, key: str) -> str:
    """Name an entry's record."""
    return f"{ENTRIES}{space}/{leaf(key)}"


def marker(space: str, key: str, upload: str, microseconds: int) -> str:
    """Name the marker of an entry that was made at this Unix time."""
    age = f"{_END_OF_TIME - microseconds:016}"
    return f"{AGES}{space}/{age[:8]}/{age[8:]}!{upload}!{leaf(key)}"


class Marker(NamedTuple):
    """What a marker's name says."""

    repository: str
    upload: str
    entry: str

    @staticmethod
    def parse(name: str) -> "Marker":
        folders, upload, own_leaf = name.removeprefix(AGES).split("!", 2)
        repository, rest_of_space = folders.split("/")[:2]
        return Marker(repository, upload, f"{ENTRIES}{repository}/{rest_of_space}/{own_leaf}")


def ticket(repository: str, job: str, key: str, version: str) -> str:
    """Name a job's upload for a key. The call that finalises it names no URL, and may reach another replica."""
    return f"{repository}-{digest(job, key, version)}"


def repository_of(ticket: str) -> str:
    """Return the repository that `ticket` was given."""
    return ticket.partition("-")[0]


def new_upload(deadline: int) -> str:
    """Name an upload, which can become an entry only until this Unix time."""
    return f"{secrets.token_hex(16)}-{deadline}"


def deadline_of(upload: str) -> int:
    """Return the time that `new_upload` was given."""
    return int(upload.partition("-")[2])


def block(upload: str, block_id: str) -> str:
    """Name the block to which a client gave this id."""
    return f"{BLOBS}{upload}/{digest(block_id)}"


def block_list(upload: str) -> str:
    """Name an upload's list of blocks."""
    return f"{BLOBS}{upload}/list"
