"""The releases that jobs have downloaded from upstream, according to nginx's logs."""

import json
import re
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import NamedTuple

from packaging.utils import canonicalize_name, parse_sdist_filename, parse_wheel_filename

_DATED_LOG = re.compile(r"fallback\.(\d{4}-\d\d-\d\d)\.log")
_LOG_FORMAT = 1
_SERVED = ("200", "206", "304")


class Release(NamedTuple):
    name: str
    version: str

    def __str__(self) -> str:
        return f"{self.name}=={self.version}"


def _downloaded(line: bytes) -> Release | None:
    try:
        entry = json.loads(line)
        if entry["format"] != _LOG_FORMAT or entry["method"] != "GET" or entry["status"] not in _SERVED:
            return None
        file = entry["path"].rpartition("/")[2]
        name, version = parse_wheel_filename(file)[:2] if file.endswith(".whl") else parse_sdist_filename(file)
        # The name goes on to a builder and into a URL.
        return Release(canonicalize_name(name, validate=True), str(version))
    except (ValueError, KeyError, TypeError):
        # Metadata files, and lines torn by two pods that appended over NFS at once.
        return None


@dataclass
class _Progress:
    offset: int = 0
    releases: set[Release] = field(default_factory=set)


class DownloadLogs:
    """Each byte is read once: a month of logs is gigabytes, and EFS bills for every read."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._progress: dict[Path, _Progress] = {}

    def releases(self) -> set[Release]:
        """Raises OSError if the folder cannot be read."""
        files = (file for file in self._folder.iterdir() if file.suffix == ".log")
        self._progress = {file: self._read_on(file) for file in files}
        return {release for progress in self._progress.values() for release in progress.releases}

    def _read_on(self, file: Path) -> _Progress:
        progress = self._progress.get(file)
        if progress is None or file.stat().st_size < progress.offset:
            progress = _Progress()
        with file.open("rb") as log:
            log.seek(progress.offset)
            for line in log:
                if not line.endswith(b"\n"):
                    break
                progress.offset += len(line)
                if release := _downloaded(line):
                    progress.releases.add(release)
        return progress

    def delete_before(self, day: date) -> None:
        for file in self._folder.iterdir():
            if (dated := _DATED_LOG.fullmatch(file.name)) and dated[1] < day.isoformat():
                file.unlink()
