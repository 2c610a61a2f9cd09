"""Harbor's repositories. No cookie is kept: with one, Harbor would enforce CSRF."""

from datetime import datetime
from urllib.parse import quote

import urllib3

from .decision import Repository
from .settings import Settings


class HarborError(Exception):
    pass


class Harbor:
    """Every method raises HarborError."""

    def __init__(self, settings: Settings) -> None:
        self._url = settings.harbor_url.rstrip("/")
        login = urllib3.make_headers(basic_auth=f"{settings.harbor_user}:{settings.harbor_password}")
        # One retry is enough, as the next run is near.
        retries = urllib3.Retry(total=1, redirect=False, status_forcelist=(502, 503, 504))
        self._pool = urllib3.PoolManager(headers=login, timeout=10, retries=retries)

    def cached_since(self, repository: Repository) -> datetime | None:
        """When the first pull after its last purge created it; None if it is not in the cache."""
        reply = self._request("GET", repository)
        return datetime.fromisoformat(reply.json()["creation_time"]) if reply.status == 200 else None

    def purge(self, repository: Repository) -> None:
        self._request("DELETE", repository)

    def _request(self, method: str, repository: Repository) -> urllib3.BaseHTTPResponse:
        # Harbor's proxy decodes the path once before routing it.
        path = quote(quote(repository.path, safe=""))
        try:
            reply = self._pool.request(
                method, f"{self._url}/api/v2.0/projects/{repository.project}/repositories/{path}"
            )
        except urllib3.exceptions.HTTPError as error:
            raise HarborError(str(error)) from error
        if reply.status not in (200, 404):
            raise HarborError(f"HTTP {reply.status} {reply.data[:300].decode(errors='replace').strip()}")
        return reply
