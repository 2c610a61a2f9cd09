"""Seeing a deploy's real pods through: each stays up or completes, and the gates open each real node."""

import time

from osdc_generators import Manifest, Rendering, kube, names
from osdc_generators._internal import is_ready

from ..._adapters.kube import Kube
from ..._builtin.karpenter import POOL
from ..._core.errors import DeployError
from ..._core.times import parse_timestamp, polling
from .conventions import ARCHITECTURE, PLACEMENT_GATE, REAL_LABEL, is_meant_for_a_real_node

_FATAL_CRASHES = 3
# A container without a probe is ready from its start, even one that is about to crash.
_STEADY_SECONDS = 10


def trigger_cron_jobs(api: Kube, rendering: Rendering) -> None:
    """Run each deployed CronJob once, as the Job `NAME-rehearsal`."""
    for item in (item for component in rendering.components for item in component.objects if item["kind"] == "CronJob"):
        name, namespace = item["metadata"]["name"], item["metadata"]["namespace"]
        job = ("batch/v1", "Job", f"{name}-rehearsal", namespace)
        if (live := api.get("batch/v1", "CronJob", name, namespace)) and not api.get(*job):
            api.create(kube.manifest(*job, spec=live["spec"]["jobTemplate"]["spec"]))


def settle(api: Kube, agent_fleet: str, seconds: int = 300) -> list[Manifest]:
    """Wait, and give every pod that a workload owns. Raises DeployError with the log of a container that fails."""
    for _ in polling(seconds, every=1):
        # Nodes first: once a node is open, the pods of its DaemonSets exist.
        nodes = api.find("v1", "Node", selector=REAL_LABEL)
        waiting = [*_startup_taints(nodes), *_absent_agent_node(api, nodes, agent_fleet), *_jobs_without_pods(api)]
        pods = [pod for pod in api.find("v1", "Pod") if pod["metadata"].get("ownerReferences")]
        for pod in filter(_is_starting, pods):
            _raise_if_failing(api, pod)
            waiting.append(f"pod {_named(pod)}: {why_waiting(pod)}")
        if not waiting:
            return pods
    headline = f"the real nodes did not settle in {seconds} seconds:"
    raise DeployError("\n  ".join([headline, *waiting, *_last_warnings(api, pods)]))


def _named(item: Manifest) -> str:
    return f"{item['metadata']['namespace']}/{item['metadata']['name']}"


def _last_warnings(api: Kube, pods: list[Manifest]) -> list[str]:
    """The kubelet reports some causes, such as a sandbox that it cannot make, only as events."""
    last = {each["involvedObject"].get("uid"): each for each in api.find("v1", "Event") if each["type"] == "Warning"}
    warned = [pod for pod in pods if _is_starting(pod) and pod["metadata"]["uid"] in last]
    return [f"last warning of pod {_named(pod)}: {last[pod['metadata']['uid']]['message']}" for pod in warned]


def _startup_taints(nodes: list[Manifest]) -> list[str]:
    return [
        f"node {node['metadata']['name']} still has the taint {taint['key']}"
        for node in nodes
        for taint in node["spec"].get("taints", ())
        if taint["key"].startswith(names.STARTUP_TAINT_PREFIX)
    ]


def _absent_agent_node(api: Kube, nodes: list[Manifest], fleet: str) -> list[str]:
    """The agents' fleet gets a real node if it has a pool of this machine's architecture."""
    fits_this_machine = kube.requirement("kubernetes.io/arch", ARCHITECTURE)
    templates = [pool["spec"]["template"] for pool in api.find(*POOL)]
    is_due = any(_fleet_of(each) == fleet and fits_this_machine in each["spec"]["requirements"] for each in templates)
    has_joined = fleet in map(_fleet_of, nodes)
    return [f"no real node of the fleet {fleet} has joined"] if is_due and not has_joined else []


def _fleet_of(node_or_template: Manifest) -> str:
    return str(node_or_template.get("metadata", {}).get("labels", {}).get(names.FLEET_LABEL, ""))


def _jobs_without_pods(api: Kube) -> list[str]:
    jobs = [job for job in api.find("batch/v1", "Job") if not job["spec"].get("suspend")]
    counts = ("active", "succeeded", "failed")
    return [f"job {_named(job)} has no pod" for job in jobs if not any(map(job["status"].get, counts))]


def _is_starting(pod: Manifest) -> bool:
    status = pod["status"]
    if pod["metadata"].get("deletionTimestamp") or status["phase"] == "Succeeded":
        return False
    if not is_meant_for_a_real_node(pod):
        return status["phase"] == "Pending" and {"name": PLACEMENT_GATE} in pod["spec"].get("schedulingGates", ())
    is_of_a_job = pod["metadata"]["ownerReferences"][0]["kind"] == "Job"
    return is_of_a_job or not is_ready(pod) or any(map(_has_just_started, _container_statuses(pod)))


def _has_just_started(container: Manifest) -> bool:
    running = container["state"].get("running")
    return bool(running) and time.time() - parse_timestamp(running["startedAt"]) < _STEADY_SECONDS


def _container_statuses(pod: Manifest) -> list[Manifest]:
    return [*pod["status"].get("initContainerStatuses", ()), *pod["status"].get("containerStatuses", ())]


def why_waiting(pod: Manifest) -> str:
    """What Kubernetes says holds the pod up, or else its phase."""
    states = [each["state"]["waiting"] for each in _container_statuses(pod) if "waiting" in each["state"]]
    messages = [each["message"] for each in (*states, *pod["status"].get("conditions", ())) if each.get("message")]
    return str(messages[0] if messages else pod["status"]["phase"])


def _raise_if_failing(api: Kube, pod: Manifest) -> None:
    for container in _container_statuses(pod):
        ended = container["state"].get("terminated") or container["lastState"].get("terminated", {})
        has_restarted = "running" in container["state"]
        crashes = container["restartCount"] + (0 if has_restarted else 1)
        if ended.get("exitCode") and (pod["status"]["phase"] == "Failed" or crashes >= _FATAL_CRASHES):
            name, namespace = pod["metadata"]["name"], pod["metadata"]["namespace"]
            # One that could not be started has a message and no log.
            said = ended.get("message") or api.logs(
                name, namespace, container["name"], lines=20, previous=has_restarted
            )
            what = f"container {container['name']} of pod {_named(pod)} exited with {ended['exitCode']}"
            raise DeployError(f"{what} on a real node:\n{said}".rstrip())
