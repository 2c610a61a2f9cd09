"""Kubernetes objects."""

import time
from collections.abc import Iterator
from typing import Any

from osdc_generators import Change, Deferred, Manifest, Objects, unknowns_in

from .._adapters.kube import identify
from .._errors import KubeError
from .._results import Consequence
from .run import Run

_FIRST = ("CustomResourceDefinition", "Namespace")
_BOOKKEEPING = ("metadata.managedFields", "metadata.resourceVersion", "metadata.generation", "status")
_NEW_KIND_SECONDS = 10


def changed_fields(before: Any, after: Any, path: str = "") -> Iterator[str]:
    """The dotted paths at which two values differ. A list counts as one field."""
    if isinstance(before, dict) and isinstance(after, dict):
        for key in sorted(before.keys() | after.keys()):
            yield from changed_fields(before.get(key), after.get(key), f"{path}.{key}" if path else key)
    elif before != after:
        yield path


def summarise(fields: list[str]) -> str:
    return ", ".join(fields[:3]) + (f" and {len(fields) - 3} more" if len(fields) > 3 else "")


def _difference(live: Manifest, wanted: Manifest) -> str:
    return summarise([path for path in changed_fields(live, wanted) if not path.startswith(_BOOKKEEPING)])


def _preview(run: Run, item: Manifest, live: Manifest) -> str:
    if unknowns := unknowns_in(item):
        return f"known after deploy of {', '.join(unknowns)}"
    try:
        return _difference(live, run.kube.apply(item, dry_run=True))
    except KubeError as error:
        # An unknown field comes back as 500. An earlier step may yet bring the schema that accepts it.
        if error.status not in (400, 422, 500):
            raise
        run.consequences.append(Consequence("refused", f"as the cluster stands, it would refuse {error}"))
        return "refused in a dry run"


def diff(run: Run, step: Objects) -> None:
    cluster_exists = run.target.exists()
    for item in step.objects:
        _, kind, name, namespace = identify(item)
        live = run.kube.get(*identify(item)) if cluster_exists and not unknowns_in([name, namespace]) else None
        if live is None:
            run.record(Change("create", kind, name, namespace))
        elif detail := _preview(run, item, live):
            run.record(Change("update", kind, name, namespace, detail))


def _await_kind(run: Run, api_version: str, kind: str) -> None:
    """A definition takes a moment to be served."""
    reason = f"the cluster has no kind {kind} in {api_version}; deploy the module that defines it first"
    run.wait(time.monotonic() + _NEW_KIND_SECONDS, lambda: None if run.kube.serves(api_version, kind) else reason)


def _await_rollout(run: Run, item: Manifest, deadline: float) -> None:
    def problem() -> str | None:
        live = run.kube.get(*identify(item)) or item
        status = live.get("status", {})
        progress: Manifest = next((each for each in status.get("conditions", ()) if each["type"] == "Progressing"), {})
        is_current = status.get("observedGeneration") == live["metadata"].get("generation")
        # Unlike replica counts, this condition holds while an autoscaler is adding pods.
        if is_current and progress.get("reason") == "NewReplicaSetAvailable":
            return None
        counts = f"{status.get('readyReplicas', 0)} of {live['spec'].get('replicas')} pods are ready"
        return f"Deployment {item['metadata'].get('namespace')}/{item['metadata']['name']} has not rolled out; {counts}"

    run.wait(deadline, problem)


def apply(run: Run, step: Objects) -> None:
    for item in sorted(step.objects, key=lambda item: item["kind"] not in _FIRST):
        api_version, kind, name, namespace = identify(item)
        run.target.processes.pause(0)
        _await_kind(run, api_version, kind)
        live = run.kube.get(*identify(item))
        applied = run.kube.apply(item)
        if live is None:
            run.record(Change("create", kind, name, namespace))
        elif detail := _difference(live, applied):
            run.record(Change("update", kind, name, namespace, detail))
    deadline = time.monotonic() + step.wait_seconds
    for item in step.objects:
        if step.wait_seconds and item["kind"] == "Deployment":
            _await_rollout(run, item, deadline)


def diff_deferred(run: Run, step: Deferred) -> None:
    run.record(Change("create", step.kind, "*", detail=f"known after deploy of {', '.join(unknowns_in(step))}"))
