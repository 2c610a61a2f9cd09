"""Removing the objects of a component that a setting has switched off."""

import time

from osdc_generators import Blueprint, Change, Component, Manifest, Offline, names

from .._adapters.kube import identify
from .run import Run

_WORKLOADS = ("Deployment", "DaemonSet")
# These hold data or other components' objects.
_KEPT = ("Namespace", "PersistentVolumeClaim", "CustomResourceDefinition")
_SHUTDOWN_SECONDS = 300


def _still_tainted(run: Run) -> list[str]:
    """The pools and nodes that would be stranded without the component's DaemonSet."""
    if not run.module.spec.startup_taint:
        return []
    key = names.STARTUP_TAINT_PREFIX + run.module.spec.startup_taint
    pools = run.kube.find("karpenter.sh/v1", "NodePool")
    carriers = [(pool, pool["spec"]["template"]["spec"].get("startupTaints", ())) for pool in pools]
    carriers += [(node, node["spec"].get("taints", ())) for node in run.kube.find("v1", "Node")]
    return [item["metadata"]["name"] for item, taints in carriers if any(taint["key"] == key for taint in taints)]


def _await_shutdown(run: Run, workload: Manifest) -> None:
    """Its pods may need their permissions to clean up."""
    selector = ",".join(f"{key}={value}" for key, value in workload["spec"]["selector"]["matchLabels"].items())
    namespace, reason = workload["metadata"].get("namespace"), f"{workload['metadata']['name']} still has pods"
    run.wait(
        time.monotonic() + _SHUTDOWN_SECONDS,
        lambda: reason if run.kube.find("v1", "Pod", namespace, selector) else None,
    )


def retire(blueprint: Blueprint, run: Run) -> None:
    """Plans or applies, as the run does. An object that is labelled as another component's is left alone."""
    if not run.target.exists():
        return
    name, ours = run.module.name, []
    for item in reversed(Component(run.module, blueprint.steps(run.module, Offline())).objects):
        live = None if item["kind"] in _KEPT else run.kube.get(*identify(item))
        if live and live["metadata"].get("labels", {}).get(names.MODULE_LABEL, name) == name:
            ours.append(item)
    if ours and run.is_applying and (tainted := _still_tainted(run)):
        run.warn(
            f"kept, because {', '.join(tainted[:3])} still carry its startup taint; deploy the nodepools, then this"
        )
        return
    for item in sorted(ours, key=lambda item: item["kind"] not in _WORKLOADS):
        if run.is_applying:
            run.kube.delete(*identify(item))
            if item["kind"] in _WORKLOADS:
                _await_shutdown(run, item)
        run.record(Change("delete", *identify(item)[1:], detail="switched off"))
