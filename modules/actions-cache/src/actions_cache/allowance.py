"""Limits what is uploaded between two sweeps. S3 cannot say how much a repository has, so each replica counts."""

import time
from collections import Counter

from .errors import Refused

_HOUR = 3600
# S3 charges for each request too, so many tiny uploads must not be free.
_LEAST_BYTES = 2**20


class Allowance:
    """The bytes that this replica takes in an hour: from one repository, and from all together."""

    def __init__(self, repository_bytes: int, all_bytes: int) -> None:
        self._repository_bytes, self._all_bytes = repository_bytes, all_bytes
        self._taken: Counter[str] = Counter()
        self._since = time.monotonic()

    def has_room(self, repository: str) -> bool:
        """Whether the repository may begin another upload."""
        return self._share_with(repository, 0) < 1

    def take(self, repository: str, size: int) -> None:
        """Count a request before its bytes are stored. Uploads that have begun may go on to twice the allowance."""
        size = max(size, _LEAST_BYTES)
        if self._share_with(repository, size) > 2:
            message = "too much was uploaded within an hour; see actions_cache.max_repository_size and max_size"
            raise Refused(403, "AccountLimitExceeded", message)
        self._taken[repository] += size

    def _share_with(self, repository: str, more: int) -> float:
        """Return the share of the nearer limit that would be used with so many more bytes."""
        if time.monotonic() - self._since > _HOUR:
            self._taken, self._since = Counter(), time.monotonic()
        own, everyones = self._taken[repository] + more, self._taken.total() + more
        return max(own / self._repository_bytes, everyones / self._all_bytes)
