"""What a plan takes away from jobs and their agents, and whether isolated jobs would find what they need."""

from collections.abc import Iterator

from osdc_generators import Manifest, names
from osdc_generators._internal import AGENT_POLICY_PREFIX

from ..._adapters.kube import identify
from ..._core.consequences import Consequence
from ..._core.wording import listed
from ..survey import Survey
from .runners import ScaleSetPods, live_pods, planned_pods, touches_scale_sets

_SEALER = "apps/v1", "DaemonSet", "node-sealer", "kube-system"


def _job_spec(pods: ScaleSetPods) -> Manifest:
    return pods.job or pods.runner


def _is_isolated(pods: ScaleSetPods) -> bool:
    return names.SINGLE_USE_LABEL in (_job_spec(pods).get("nodeSelector") or {})


def _has_seccomp(pods: ScaleSetPods) -> bool:
    return "seccompProfile" in (_job_spec(pods).get("securityContext") or {})


def _guards_mounts(pods: ScaleSetPods) -> bool:
    mounts = (mount for each in pods.runner.get("initContainers") or () for mount in each.get("volumeMounts") or ())
    return any(mount.get("subPath") == "runc" for mount in mounts)


def confined_jobs(survey: Survey) -> Iterator[Consequence]:
    """Name the labels whose jobs gain or lose a node of their own, get a seccomp profile or may mount less."""
    if not touches_scale_sets(survey):
        return
    live = live_pods(survey)
    kept = [(live[release], planned) for release, planned in planned_pods(survey).items() if release in live]
    if labels := [after.label for before, after in kept if _is_isolated(after) and not _is_isolated(before)]:
        message = (
            f"each new job of {listed(labels)} waits for a new node, and pays for all of it. That node's role pulls "
            "from ECR only the runner's own images, and gives no access through SSM. Its security groups close every "
            "private address outside `allow_networks`, also to root, and also an Enterprise Server's or a proxy's. "
            "For no change, write `isolation: pod` in the runner"
        )
        yield Consequence("jobs-isolated", message)
    if labels := [after.label for before, after in kept if _is_isolated(before) and not _is_isolated(after)]:
        yield Consequence("jobs-share-nodes", f"new jobs of {listed(labels)} share their nodes with other jobs")
    if labels := [after.label for before, after in kept if _has_seccomp(after) and not _has_seccomp(before)]:
        message = (
            f"new jobs of {listed(labels)} can no longer make the system calls that containerd's default profile "
            "refuses, such as those for a user namespace or io_uring. For no change, write `seccomp: unconfined` in "
            "the runner"
        )
        yield Consequence("jobs-confined", message)
    if labels := [after.label for before, after in kept if _guards_mounts(after) and not _guards_mounts(before)]:
        message = (
            f"a container of a new job of {listed(labels)} does not start if it bind-mounts a path that the job does "
            "not share with its Docker daemon. Keep such files in the workspace, the home folder, /tmp or /mnt"
        )
        yield Consequence("mounts-limited", message)


def limited_processes(survey: Survey) -> Iterator[Consequence]:
    """Name the pools on whose new nodes a pod's processes are limited for the first time."""
    updated = {change.name for change in survey.changes("EC2NodeClass", "update")}
    limited = []
    for wanted in survey.wanted_objects("EC2NodeClass"):
        if wanted["metadata"]["name"] in updated and "podPidsLimit" in wanted["spec"].get("userData", ""):
            live = survey.live.get(*identify(wanted))
            if live and "podPidsLimit" not in live["spec"].get("userData", ""):
                limited.append(wanted["metadata"]["name"])
    if limited:
        most = survey.target.cluster.arc.job_max_processes
        message = f"on new nodes of {listed(limited)}, a job may have {most} processes and threads"
        yield Consequence("processes-limited", f"{message}, unless its runner's `max_processes` is higher")


def confined_agents(survey: Survey) -> Iterator[Consequence]:
    """Say when the agents of scale sets that exist come under an admission policy."""
    created = survey.changes("ValidatingAdmissionPolicy", "create")
    if any(change.name.startswith(AGENT_POLICY_PREFIX) for change in created) and live_pods(survey):
        message = (
            "agents can make only the pod that their runner's template describes, so a webhook that adds privileges, "
            "Secrets or tolerations to jobs fails them. For no change, write `arc.confine_agents: false`"
        )
        yield Consequence("agents-confined", message)


def sealer_not_installed(survey: Survey) -> Iterator[Consequence]:
    """Refuse to isolate a runner before the DaemonSet exists that its jobs wait for."""
    for component in survey.rendering.components if survey.rendering else ():
        is_left_out = component.name not in survey.components and _SEALER in map(identify, component.objects)
        if is_left_out and any(map(_is_isolated, planned_pods(survey).values())) and not survey.live.get(*_SEALER):
            message = (
                f"no job with `isolation: node` would start, since '{component.name}' has not yet prepared for them"
            )
            yield Consequence("sealer-missing", f"{message}. Run `osdc deploy {survey.target.cluster.id}`", blocks=True)
