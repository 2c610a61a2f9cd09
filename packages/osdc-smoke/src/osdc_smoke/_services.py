"""Reaching a Service of the cluster from outside it."""

import itertools
import os
import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from osdc_generators import names

from ._assertions import read_secret
from ._commands import environment

_PAGE_SIZE = 100


@contextmanager
def tunnel(namespace: str, service: str, port: int) -> Iterator[str]:
    """A URL that reaches a Service: the one that `$OSDC_TUNNELS` gives, else a port-forward on a free port."""
    given = dict(entry.partition("=")[::2] for entry in os.environ.get("OSDC_TUNNELS", "").split())
    if url := given.get(f"{namespace}/{service}:{port}"):
        yield url
        return
    command = ["kubectl", "port-forward", "--address=127.0.0.1", "-n", namespace, f"service/{service}", f":{port}"]
    pipes: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, env=environment(), **pipes) as process:
        try:
            said = ""
            for line in process.stdout or ():
                if ready := re.search(r"Forwarding from (127\.0\.0\.1:\d+)", line):
                    yield f"http://{ready[1]}"
                    return
                said += line
            raise AssertionError(f"cannot reach Service {namespace}/{service}: {said}")
        finally:
            process.kill()


def list_in_harbor(collection: str) -> dict[str, Any]:
    """Harbor's `projects`, `registries` or `robots` by name, as its admin sees them."""
    import httpx

    secret = read_secret(names.HARBOR_ADMIN_SECRET, names.HARBOR_NAMESPACE)
    assert secret is not None, f"there is no Secret {names.HARBOR_ADMIN_SECRET}"
    found: dict[str, Any] = {}
    pages = itertools.count(1)
    with tunnel(names.HARBOR_NAMESPACE, names.HARBOR_SERVICE, 80) as url:
        while True:
            query, login = {"page": next(pages), "page_size": _PAGE_SIZE}, ("admin", secret["password"])
            response = httpx.get(f"{url}/api/v2.0/{collection}", params=query, auth=login, timeout=30, trust_env=False)
            assert response.is_success, f"Harbor answers {response.status_code} for its {collection}"
            entries = response.json() or []
            found |= {entry["name"]: entry for entry in entries}
            if len(entries) < _PAGE_SIZE:
                return found
