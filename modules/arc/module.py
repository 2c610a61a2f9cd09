from collections.abc import Iterator

from osdc_generators import (
    Action,
    Change,
    Chart,
    Context,
    HelmRelease,
    Image,
    LiveCluster,
    Manifest,
    Objects,
    Step,
    Switch,
    kube,
    names,
)
from osdc_generators.kit import read_node_script

from . import node_access, other_hooks, single_use
from .firewall import job_firewall
from .pod_network import pod_network

LISTENER = "actions.github.com/v1alpha1", "AutoscalingListener"
# `ask` counts as yes, since the plan lists the listeners and the deploy asks about the plan.
RESTART_LISTENERS = Switch("ARC_RESTART_LISTENERS", ("yes", "no", "ask"))


def steps(ctx: Context) -> Iterator[Step]:
    arc = ctx.cluster.arc
    yield Objects([*ctx.manifests(), *other_hooks.rights(ctx)])
    if arc.is_fork:
        yield Objects(ctx.manifests("kubernetes/fork"))
    yield Objects(job_firewall(ctx))
    if arc.hooks == "osdc":
        image = Image("job-hooks", ctx.path("src/job_hooks"), ctx.path("docker/requirements.txt"), user="0")
        yield image
        yield Objects(hooks_installer(ctx, image))
    if arc.downloads_hooks:
        yield Objects([hooks_warmer(ctx)])
    if certificates := ctx.cluster.arc_runners.github_ca_certificate:
        # Here and not beside a scale set, since the controller needs it to take a deleted one off GitHub.
        files = {names.GITHUB_CA_KEY: certificates}
        yield Objects([kube.config_map(names.GITHUB_CA_CONFIG_MAP, names.RUNNER_NAMESPACE, files)])
    if any(runner.owns_node for runner in ctx.blueprint.definitions.all_runners):
        yield Objects([*single_use.node_policy(ctx), pod_network(ctx), *single_use.sealer(ctx)])
    yield Objects(job_reaper(ctx))
    requests = arc.controller_cpu_request, arc.controller_memory_request
    values = {
        "replicaCount": arc.replica_count,
        "image": {"repository": arc.controller_repository, "tag": arc.controller_tag},
        "flags": {"logLevel": arc.log_level},
        "resources": kube.resources(requests, (arc.controller_cpu_limit, arc.controller_memory_limit)),
        **kube.on_base_nodes(),
    }
    chart = Chart(arc.charts, "gha-runner-scale-set-controller", arc.chart_version)
    yield HelmRelease(names.ARC_RELEASE, names.ARC_NAMESPACE, chart, ctx.values(values), timeout_seconds=600)
    yield restart_stale_listeners(f"{arc.controller_repository}:{arc.controller_tag}")
    if not other_hooks.may_run(ctx):
        yield other_hooks.withdraw_unused_rights(ctx)


def restart_stale_listeners(image: str) -> Action:
    """Listeners keep their old image through an upgrade. The controller recreates any that are deleted."""

    def diff(live: LiveCluster) -> Iterator[Change]:
        may_restart = RESTART_LISTENERS.read(live.environ) != "no"
        for listener in live.kube.find(*LISTENER, names.ARC_NAMESPACE):
            name = listener["metadata"]["name"]
            if listener["spec"].get("image") == image or listener["metadata"].get("deletionTimestamp"):
                continue
            if not may_restart:
                live.warn(f"listener {name} keeps its old image, as ARC_RESTART_LISTENERS asks")
            else:
                yield Change("replace", LISTENER[1], name, names.ARC_NAMESPACE, "runs an old controller image")

    def apply(live: LiveCluster) -> None:
        for change in diff(live):
            live.kube.delete(*LISTENER, change.name, change.namespace)

    return Action("restart stale listeners", diff, apply, switches=[RESTART_LISTENERS])


def job_reaper(ctx: Context) -> list[Manifest]:
    """The Deployment that deletes the pods and Secrets of jobs whose agent has died, with its script and rights."""
    # Not among the runners: their account may enter any pod there.
    name, namespace = "job-reaper", names.ARC_NAMESPACE
    script = read_node_script(ctx.path("scripts/job_reaper.py"))
    container = {
        "name": "reaper",
        "image": names.AMAZON_LINUX_IMAGE,
        "command": ["python3", "-u", "/scripts/job_reaper.py", names.RUNNER_NAMESPACE],
        "resources": kube.resources(("10m", "64Mi"), ("500m", "256Mi")),
        "securityContext": kube.hardened(),
        "volumeMounts": [kube.mount("script", "/scripts", read_only=True)],
    }
    pod = {
        "serviceAccountName": name,
        # It holds no state to wait for.
        "terminationGracePeriodSeconds": 1,
        **kube.on_base_nodes(),
        "containers": [container],
        "volumes": [kube.config_map_volume("script", name)],
    }
    rules = [kube.rule("pods secrets", "list delete")]
    return [
        kube.service_account(name, namespace),
        *kube.grant(name, kube.account_subject(name, namespace), rules, names.RUNNER_NAMESPACE),
        kube.config_map(name, namespace, {"job_reaper.py": script}),
        kube.workload("Deployment", name, namespace, selector={"app": name}, pod=pod, restart_on=[script], replicas=1),
    ]


def hooks_installer(ctx: Context, image: Image) -> list[Manifest]:
    """The DaemonSet that puts our hooks and the runner's Node.js on each runner node, for agents and jobs to mount."""
    name, namespace, folder = names.HOOKS_INSTALLER, names.HOOKS_NAMESPACE, names.HOST_JOB_HOOKS_PATH
    publish = ["/bin/sh", "-c", read_node_script(ctx.path("scripts/publish.sh")), "publish"]
    common = {
        # It requests nothing, so that it fits beside the jobs that fill a node, and takes no room from any runner.
        "resources": {"requests": {"cpu": "0", "memory": "0"}, "limits": {"memory": "512Mi"}},
        "securityContext": kube.hardened() | {"runAsNonRoot": False, "runAsUser": 0},
        "volumeMounts": [kube.mount("node", folder), kube.mount("shell", "/shell")],
    }
    runner_image = ctx.runner_image()
    install = ["python", "-m", "job_hooks.install", "/shell/sh"]
    # The hooks are first, since an agent needs only them.
    installers = [
        {"name": "shell", "image": names.STATIC_SHELL_IMAGE, "command": ["cp", "-fL", "/bin/sh", "/shell/sh"]},
        {"name": "runtime", "image": image.reference, "command": [*publish, f"{folder}/runtime", image.tag, *install]},
        {
            "name": "externals",
            "image": runner_image,
            "command": [*publish, f"{folder}/externals", runner_image, "cp", "-R", "/home/runner/externals"],
        },
    ]
    runs_job_pods = kube.required_nodes(
        kube.requirement(names.WORKLOAD_LABEL, names.RUNNER_WORKLOAD),
        kube.requirement(names.PRIVILEGED_LABEL, operator="DoesNotExist"),
    )
    # Not the startup taints: until the gates have run, a node cannot pull from Harbor.
    tolerated = names.FLEET_LABEL, names.INSTANCE_TYPE_LABEL, names.GPU_LABEL, names.SINGLE_USE_LABEL
    pod = {
        "automountServiceAccountToken": False,
        "priorityClassName": name,
        "terminationGracePeriodSeconds": 1,
        "affinity": {"nodeAffinity": runs_job_pods},
        "tolerations": [kube.toleration(key) for key in tolerated],
        "initContainers": [installer | common for installer in installers],
        "containers": [common | container for container in node_access.containers()],
        "volumes": [kube.host_volume("node", folder), {"name": "shell", "emptyDir": {}}, *node_access.volumes()],
    }
    priority: Manifest = {
        "value": 1000,
        "preemptionPolicy": "Never",
        "description": "Before jobs, but never in place of one",
    }
    # What a node already has keeps working while its installer is replaced.
    strategy = kube.rolling("100%")
    return [
        *node_access.rights(),
        kube.manifest("scheduling.k8s.io/v1", "PriorityClass", name, **priority),
        kube.workload("DaemonSet", name, namespace, selector={"app": name}, pod=pod, updateStrategy=strategy),
    ]


def hooks_warmer(ctx: Context) -> Manifest:
    """The DaemonSet that downloads the container hooks to each runner-agent node."""
    arc, fleet = ctx.cluster.arc, ctx.cluster.arc_runners.runner_fleet
    url = arc.hooks_url.replace("{version}", arc.hooks_version)
    variables = {
        "HOOKS_VERSION": arc.hooks_version,
        "HOOKS_URL": url,
        "HOOKS_SHA256": arc.hooks_sha256 or ctx.live.locked("archive", url),
        "HOOKS_FOLDER": names.HOST_HOOKS_PATH,
    }
    script = read_node_script(ctx.path("scripts/install-hooks.sh"))
    container = {
        "name": "warmer",
        "image": names.ALPINE_IMAGE,
        "command": ["/bin/sh", "-c", f"{script}exec sleep infinity\n"],
        "env": kube.env(variables),
        "readinessProbe": {"exec": {"command": ["test", "-f", f"{names.HOST_HOOKS_PATH}/.version"]}},
        "resources": kube.resources(("10m", "32Mi"), ("200m", "128Mi")),
        "volumeMounts": [kube.mount("hooks", names.HOST_HOOKS_PATH)],
    }
    pod = {
        "automountServiceAccountToken": False,
        "priorityClassName": "system-node-critical",
        "terminationGracePeriodSeconds": 1,
        "nodeSelector": {names.FLEET_LABEL: fleet},
        "tolerations": [kube.toleration(names.FLEET_LABEL, fleet), kube.toleration(names.INSTANCE_TYPE_LABEL)],
        "containers": [container],
        "volumes": [kube.host_volume("hooks", names.HOST_HOOKS_PATH)],
    }
    name = "runner-hooks-warmer"
    return kube.workload(
        "DaemonSet", name, names.RUNNER_NAMESPACE, selector={"app": name}, pod=pod, updateStrategy=kube.rolling("25%")
    )
