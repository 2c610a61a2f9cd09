"""Checks that a rendered component is live."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from osdc_generators import Component, Manifest, unknowns_in

from ._commands import run_kubectl
from ._retry import retry_with_backoff


def find_helm_release(
    all_releases: Iterable[Mapping[str, Any]], name: str, namespace: str | None = None
) -> Mapping[str, Any] | None:
    return next(
        (each for each in all_releases if each["name"] == name and namespace in (None, each["namespace"])), None
    )


def live_objects(objects: Sequence[Manifest]) -> list[Manifest]:
    """The live counterparts of those objects that exist."""
    wanted = [{key: item[key] for key in ("apiVersion", "kind", "metadata")} for item in objects]
    listing = json.dumps({"apiVersion": "v1", "kind": "List", "items": wanted})
    found = run_kubectl(["get", "--ignore-not-found", "--filename=-"], stdin=listing) if objects else None
    return list(found.get("items", [found])) if found else []


def _name(item: Manifest) -> str:
    return f"{item['kind']} {item['metadata'].get('namespace', '')}/{item['metadata']['name']}"


def rollout_problem(item: Manifest) -> str | None:
    """Why a Deployment or DaemonSet is not fully rolled out; None if it is, or is something else."""
    status = item.get("status", {})
    if item["kind"] == "Deployment":
        wanted, counts = item["spec"]["replicas"], ("updatedReplicas", "readyReplicas")
    elif item["kind"] == "DaemonSet":
        wanted, counts = status.get("desiredNumberScheduled", 0), ("updatedNumberScheduled", "numberReady")
    else:
        return None
    updated, ready = (status.get(count, 0) for count in counts)
    if status.get("observedGeneration") != item["metadata"]["generation"] or min(updated, ready) < wanted:
        return f"{_name(item)} has {ready} ready and {updated} up-to-date pods of {wanted}"
    return None


def assert_objects_live(objects: Sequence[Manifest], *, delays: Sequence[float] | None = None) -> None:
    """Each object exists, and each workload among them has rolled out. `delays` is as for `retry_with_backoff`."""
    named = [item for item in objects if not unknowns_in(_name(item))]
    live = live_objects(named)
    missing = sorted({_name(item) for item in named} - {_name(item) for item in live})
    assert not missing, f"not in the cluster: {', '.join(missing)}"

    def refresh() -> None:
        live[:] = live_objects(named)

    def check() -> None:
        problems = list(filter(None, map(rollout_problem, live)))
        assert not problems, "; ".join(problems)

    retry_with_backoff(check, refresh, delays)


def assert_deployed(component: Component, all_releases: Sequence[Mapping[str, Any]]) -> None:
    """The component's releases are deployed at their versions, and its objects are live."""
    assert component.releases or component.objects, f"{component.name} renders nothing to look for"
    for release in component.releases:
        live = find_helm_release(all_releases, release.name, release.namespace)
        assert live, f"release {release.namespace}/{release.name} is not installed"
        assert live["status"] == "deployed", f"release {release.name} is {live['status']}"
        assert live["chart"] == f"{release.chart.name}-{release.chart.version}", f"{release.name} is {live['chart']}"
    assert_objects_live(component.objects)
