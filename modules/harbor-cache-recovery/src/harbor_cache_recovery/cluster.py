"""The one thing that the recovery asks of the API server."""

import json
from collections.abc import Iterator
from typing import Any

from kubernetes import client, config


def pending_pods(kubeconfig: str) -> Iterator[Any]:
    """A page at a time, and as plain JSON: the client's models of a large cluster take gigabytes."""
    if kubeconfig:
        config.load_kube_config(kubeconfig)
    else:
        config.load_incluster_config()
    core, token = client.CoreV1Api(), None
    while True:
        reply = core.list_pod_for_all_namespaces(
            field_selector="status.phase=Pending",
            limit=500,
            _continue=token,
            _preload_content=False,
            _request_timeout=(10, 60),
        )
        page = json.loads(reply.data)
        yield from page["items"]
        if not (token := page["metadata"].get("continue")):
            return
