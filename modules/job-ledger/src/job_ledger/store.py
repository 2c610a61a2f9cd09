"""The bucket. Every call blocks.

A record is first saved with the state that it came from, and only then added to its object, unless it is there already.
So a process can be killed at any point. Each write names the version that it replaces, so two processes cannot undo
each other's.
"""

import gzip
import io
import json
import logging
import shutil
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from uuid import uuid4

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from .records import VERSION
from .state import Record, State

# It sorts before the records, so whoever empties the bucket deletes it first.
CHECKPOINT = "state/checkpoint.json.gz"
S3_FAILURES = (BotoCoreError, ClientError)
_CONFIG = Config(connect_timeout=3, read_timeout=20, retries={"mode": "standard", "total_max_attempts": 3})
_DAMAGE = (gzip.BadGzipFile, zlib.error, EOFError, ValueError, KeyError, TypeError)


class Superseded(Exception):
    """Another process has taken the state over."""


class Emptied(Exception):
    """Somebody has deleted the state."""


class Store:
    def __init__(self, bucket: str, region: str) -> None:
        self._bucket, self._s3 = bucket, boto3.client("s3", region_name=region, config=_CONFIG)
        self._writer = uuid4().hex
        self._version: str | None = None

    def take_over(self) -> State:
        """Read the state and write it back, after which the next write of any earlier process fails."""
        body, self._version = self._read(CHECKPOINT)
        state = State()
        try:
            if body is not None:
                state = State.load(gzip.decompress(body))
        except _DAMAGE as error:
            logging.error("%s is damaged, so the ledger starts anew: %r", CHECKPOINT, error)
        self.save(state.dump())
        return state

    def save(self, state: bytes) -> None:
        # With the writer's name in the header, even the same state gets another version.
        body = _compressed([state], name=self._writer)
        try:
            self._version = self._replace(CHECKPOINT, body, self._version)
        except ClientError as error:
            if _code(error) not in ("PreconditionFailed", "NoSuchKey"):
                raise
            standing, version = self._read(CHECKPOINT)
            if standing is None:
                raise Emptied from error
            if self._writer.encode() not in standing[:64]:
                raise Superseded from error
            # An earlier write of ours arrived, and its answer did not.
            self._version = self._replace(CHECKPOINT, body, version)

    def forget(self) -> None:
        """Let the next `save` make the state's object anew."""
        self._version = None

    def add(self, key: str, records: Iterable[Record]) -> None:
        """Add the records that the object lacks. If it is damaged it stays as it is, and they go beside it."""
        body, version = self._read(key)
        try:
            lines = gzip.decompress(body).splitlines() if body is not None else []
            ids = {json.loads(line)["id"] for line in lines}
        except _DAMAGE as error:
            logging.error("%s is damaged: %r", key, error)
            self.add(key.replace(".jsonl", "-more.jsonl"), records)
            return
        if new := [_line(record) for record in records if record["id"] not in ids]:
            self._replace(key, _compressed(line + b"\n" for line in (*lines, *new)), version)

    def show_open(self, kind: str, body: bytes) -> None:
        self._s3.put_object(Bucket=self._bucket, Key=open_key(kind), Body=body)

    def sizes(self, prefix: str) -> dict[str, int]:
        pages = self._s3.get_paginator("list_objects_v2").paginate(Bucket=self._bucket, Prefix=prefix)
        return {each["Key"]: each["Size"] for page in pages for each in page.get("Contents", ())}

    def metadata(self, key: str) -> dict[str, str] | None:
        """Return None if there is no such object."""
        try:
            return dict(self._s3.head_object(Bucket=self._bucket, Key=key)["Metadata"])
        except ClientError as error:
            if _code(error) == "404":
                return None
            raise

    def download(self, key: str, file: Path) -> None:
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("wb") as target:
            shutil.copyfileobj(self._s3.get_object(Bucket=self._bucket, Key=key)["Body"], target)

    def upload(self, key: str, file: Path, metadata: Mapping[str, str]) -> None:
        # In one request, since a kill would leave the parts of several behind.
        with file.open("rb") as body:
            self._s3.put_object(Bucket=self._bucket, Key=key, Body=body, Metadata=metadata)

    def _read(self, key: str) -> tuple[bytes | None, str | None]:
        try:
            answer = self._s3.get_object(Bucket=self._bucket, Key=key)
        except ClientError as error:
            if _code(error) == "NoSuchKey":
                return None, None
            raise
        return answer["Body"].read(), answer["ETag"]

    def _replace(self, key: str, body: bytes, version: str | None) -> str:
        condition = {"IfMatch": version} if version else {"IfNoneMatch": "*"}
        return str(self._s3.put_object(Bucket=self._bucket, Key=key, Body=body, **condition)["ETag"])


def open_key(kind: str) -> str:
    return f"v{VERSION}/open/{kind}.jsonl.gz"


def packed(records: Iterable[Record]) -> bytes:
    """Make an object's content, without holding all the records at once."""
    return _compressed(_line(record) + b"\n" for record in records)


def _line(record: Record) -> bytes:
    return json.dumps(record, separators=(",", ":")).encode()


def _compressed(parts: Iterable[bytes], name: str = "") -> bytes:
    buffer = io.BytesIO()
    with gzip.GzipFile(name, "wb", compresslevel=3, fileobj=buffer) as file:
        file.writelines(parts)
    return buffer.getvalue()


def _code(error: ClientError) -> str:
    return str(error.response["Error"].get("Code"))
