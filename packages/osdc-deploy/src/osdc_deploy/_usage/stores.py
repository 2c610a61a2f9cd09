"""Where a ledger's objects are: in its bucket, or in a copy of that."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

from .._adapters.aws import Aws
from .._core.errors import AwsError, DeployError


class Entry(NamedTuple):
    """An object, with its size in bytes."""

    key: str
    size: int


class Store(Protocol):
    @property
    def name(self) -> str: ...

    def entries(self, prefix: str) -> list[Entry]:
        """List the objects under a prefix that is empty or ends with a slash, in order."""

    def fetch(self, key: str, file: Path) -> None:
        """Make `file` have the object's content."""


@dataclass(frozen=True)
class Folder:
    path: Path

    @property
    def name(self) -> str:
        return str(self.path)

    def entries(self, prefix: str) -> list[Entry]:
        if not (self.path / "v1").is_dir():
            raise DeployError(f"{self.path} has no folder v1, so it is no copy of a ledger. Copy the whole bucket")
        return sorted(self._under(self.path / prefix)) if (self.path / prefix).is_dir() else []

    def _under(self, folder: Path) -> list[Entry]:
        # `rglob` would pass over a folder that may not be read, and the bill would be too low.
        entries = []
        for path in folder.iterdir():
            if path.name.startswith("."):
                continue
            if path.is_dir():
                entries += self._under(path)
            else:
                entries.append(Entry(path.relative_to(self.path).as_posix(), path.stat().st_size))
        return entries

    def fetch(self, key: str, file: Path) -> None:
        # DuckDB would take the folder's own name for a pattern.
        file.symlink_to(self.path / key)


@dataclass(frozen=True)
class Bucket:
    aws: Aws
    region: str
    bucket: str

    @property
    def name(self) -> str:
        return f"s3://{self.bucket}"

    def entries(self, prefix: str) -> list[Entry]:
        try:
            found = self.aws.collect(
                "s3", self.region, "list_objects_v2", "Contents", Bucket=self.bucket, Prefix=prefix
            )
        except AwsError as error:
            if error.code == "NoSuchBucket":
                raise DeployError(f"there is no bucket {self.bucket}. Deploy the module job-ledger first") from error
            raise
        return [Entry(each["Key"], each["Size"]) for each in found if not each["Key"].endswith("/")]

    def fetch(self, key: str, file: Path) -> None:
        self.aws.download(self.region, self.bucket, key, file)
