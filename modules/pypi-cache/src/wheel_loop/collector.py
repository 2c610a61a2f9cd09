"""Decides which of the downloaded releases are worth building."""

import json
import logging
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from http import HTTPStatus
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import urlopen

from .downloads import DownloadLogs, Release
from .lists import Lists
from .matrix import Matrix

_TIMEOUT_SECONDS = 30
_PAUSE_SECONDS = 0.1


@dataclass
class Collector:
    """A cycle asks the index at most `max_lookups` times, so that a backlog cannot outlast the liveness probe.

    Wheels may follow a release's first upload, so a wanted one is looked up again after `recheck_seconds`.
    """

    logs: DownloadLogs
    lists: Lists
    matrix: Matrix
    index_url: str
    log_max_age: timedelta
    max_lookups: int = 300
    recheck_seconds: float = 3600
    _lacking_since: dict[Release, float] = field(default_factory=dict, init=False)

    def cycle(self) -> None:
        """Raises, with no list written, if a log, the bucket or the index cannot be read."""
        if downloaded := self.logs.releases():
            self._publish(downloaded)
        self.logs.delete_before(datetime.now(UTC).date() - self.log_max_age)

    def _publish(self, downloaded: set[Release]) -> None:
        always_built, prebuilt = self.lists.always_built(), self.lists.prebuilt()
        forced = {release for release in downloaded if release.name in always_built}
        candidates = downloaded - forced - prebuilt
        lacking = {release: since for release, since in self._lacking_since.items() if release in candidates}
        expired = time.monotonic() - self.recheck_seconds
        due = sorted(candidates - lacking.keys())
        due += sorted((release for release in lacking if lacking[release] <= expired), key=lacking.__getitem__)
        for release in due[: self.max_lookups]:
            if self._needs_building(release):
                lacking[release] = time.monotonic()
            else:
                lacking.pop(release, None)
                prebuilt.add(release)
            time.sleep(_PAUSE_SECONDS)
        wanted = forced | lacking.keys()
        self.lists.write(wanted, prebuilt)
        self._lacking_since = lacking
        waiting = len(due[self.max_lookups :])
        logging.info("%d releases downloaded, %d wanted, %d still to look up", len(downloaded), len(wanted), waiting)

    def _needs_building(self, release: Release) -> bool:
        url = f"{self.index_url}/pypi/{release.name}/{quote(release.version)}/json"
        try:
            with urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
                file_names = [file["filename"] for file in json.load(response)["urls"]]
        except (OSError, ValueError, KeyError) as error:
            if isinstance(error, HTTPError) and error.code == HTTPStatus.NOT_FOUND:
                # There is no source to build it from.
                return False
            raise OSError(f"cannot read {url}: {error!r}") from error
        return not self.matrix.is_covered_by(file_names)
