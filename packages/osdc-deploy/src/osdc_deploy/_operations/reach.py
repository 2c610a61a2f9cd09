"""What each runner's jobs can reach, read and share, read from what a cluster renders."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from osdc_config import ConfigError, Finding, NotFoundError, Workspace
from osdc_config._internal import ENVIRON
from osdc_generators import Component, HarborProjects, HelmRelease, Manifest, Rendering, TerraformRoot, names
from osdc_generators._internal import JobNetwork, PoolFinder, format_table, read_job_pod
from osdc_generators._internal.results import Result

from .._adapters.kube import name_of
from .._builtin import arc, karpenter
from .._engine.rendering import render

_EVERYWHERE = ("0.0.0.0/0", "::/0")
_ROLE_ANNOTATION = "eks.amazonaws.com/role-arn"


@dataclass(frozen=True)
class ReachedService:
    """A port that jobs may reach. If it is `writable`, one job can leave something there that another then gets."""

    name: str
    host: str
    port: int
    writable: bool


@dataclass(frozen=True)
class RunnerReach:
    """What the jobs of one `runs-on` label can do, besides reaching the internet and DNS.

    Attributes:
        group: The GitHub runner group, which decides who may start them.
        isolation: `node` if each gets a node that no other job uses, else `pod`.
        filtered: Whether the firewall holds them. If so, they also take no connection from another pod.
        networks: The private ranges that they may reach.
        role: The IAM role that they get.
        root_on_node: Whether they can take over their node, and with it its firewall and `node_roles`.
        node_reaches: What that node's security groups then leave them besides the internet. None if all is open.
        ecr_repositories: Those of the account's ECR from which their node pulls any image that they name.
        harbor_logins: The registries from which they can pull all that Harbor's login can.
        kubernetes_token: Whether they get their account's token.
        secrets: The Kubernetes Secrets that their pod is given.
        node_folders: The node's folders that they mount, each with `read` or `write`.
    """

    label: str
    group: str
    isolation: Literal["pod", "node"]
    filtered: bool
    networks: tuple[str, ...]
    services: tuple[ReachedService, ...]
    role: str | None
    root_on_node: bool
    node_roles: tuple[str, ...]
    node_reaches: tuple[str, ...] | None
    ecr_repositories: tuple[str, ...]
    harbor_logins: tuple[str, ...]
    kubernetes_token: bool
    secrets: tuple[str, ...]
    node_folders: Mapping[str, str]

    def _rows(self) -> Iterator[tuple[str, str]]:
        yield "Started by", f"workflows that may use the runner group '{self.group}'"
        yield "Reaches", "the internet and DNS" if self.filtered else "all that its node does, other jobs included"
        for service in self.services:
            yield "", f"{service.name} at {service.host}:{service.port}"
        if self.filtered:
            for network in self.networks:
                yield "", f"{network}, with any of the cluster's nodes and Services in it, but no job"
        yield "Takes connections", "from no pod" if self.filtered else "from any pod"
        yield "IAM role", self.role or "none"
        yield "Kubernetes token", "yes" if self.kubernetes_token else "none"
        yield "Secrets", ", ".join(self.secrets) or "none"
        yield "Pulls from ECR", ", ".join(self.ecr_repositories) or "nothing of the account's"
        yield "Harbor's logins", ", ".join(self.harbor_logins) or "none"
        if self.root_on_node:
            roles = "".join(f", and use the role {role}" for role in self.node_roles)
            yield "Root on its node", f"yes: it can lift the node's firewall{roles}"
            pods = (
                "its own node's pods" if self.isolation == "node" else "every pod and event, with the VPC CNI's token"
            )
            yield "Reads as root", f"the cluster's nodes and Services, and {pods}"
            if self.node_reaches is None:
                yield "Reaches as root", "all that the VPC routes to"
            else:
                yield "Reaches as root", "the internet, and the VPC's name servers and endpoints that a node needs"
                yield from (("", each) for each in self.node_reaches)
        for path, access in self.node_folders.items():
            yield f"{access.capitalize()}s on its node", path
        shared = ["its node's kernel"] if self.isolation == "pod" else []
        shared += [f"what it writes to {each.name}" for each in self.services if each.writable]
        yield "Shares with others", ", ".join(dict.fromkeys(shared)) or "nothing that it can write"

    def __str__(self) -> str:
        return "\n".join([f"{self.label} (isolation: {self.isolation})", *format_table(self._rows(), indent=2)])


@dataclass(frozen=True)
class Reach(Result):
    """What a cluster's jobs can do. `private_ranges` are closed to them, but for a runner's networks and services.

    `builds_reach` is what a build on BuildKit reaches besides the internet and DNS. It is None without builders.
    """

    cluster_id: str
    runners: tuple[RunnerReach, ...]
    private_ranges: tuple[str, ...]
    builds_reach: tuple[str, ...] | None = None

    def __str__(self) -> str:
        if not self.runners:
            return f"Cluster {self.cluster_id} renders no runners."
        closed = f"Private, and closed unless listed above: {', '.join(self.private_ranges) or 'nothing'}"
        parts = [*map(str, self.runners), closed]
        if self.builds_reach is not None:
            parts.insert(-1, f"Builds on BuildKit reach: {', '.join(['the internet', 'DNS', *self.builds_reach])}")
        return "\n\n".join(parts)


def reach(
    workspace: Workspace, cluster_id: str, runner: str | None = None, *, environ: Mapping[str, str] = ENVIRON
) -> Reach:
    """Tell, offline, what each runner's jobs can reach, read and share. A module's patch changes the answer.

    `runner` is a definition's name or a `runs-on` label. Raises NotFoundError if there is none such, and ConfigError.
    """
    rendering = render(workspace, cluster_id, environ=environ)
    objects = _Objects(rendering)
    found = {}
    for component in rendering.components:
        for release in component.releases:
            if release.chart.name == arc.SCALE_SET_CHART:
                each = _read_or_blame(component, release, objects)
                found[each.label] = each
    if runner is not None:
        label = runner if runner in found else rendering.blueprint.cluster.arc_runners.runner_name_prefix + runner
        if label not in found:
            raise NotFoundError.among("runner", runner, found)
        found = {label: found[label]}
    runners = tuple(found[label] for label in sorted(found))
    return Reach(cluster_id, runners, objects.private_ranges(), objects.builds_reach())


class _Objects:
    """A rendering's objects, by kind and name, and the variables of its terraform."""

    def __init__(self, rendering: Rendering) -> None:
        self._by_kind: dict[str, dict[str, Manifest]] = {}
        self._variables: dict[str, Any] = {}
        self._cluster_name = rendering.blueprint.cluster.cluster_name
        self.harbor_logins: tuple[str, ...] = ()
        for component in rendering.components:
            for step in component.steps:
                if isinstance(step, TerraformRoot) and {"eks", "karpenter"} & set(component.module.lineage):
                    self._variables |= step.variables
                if isinstance(step, HarborProjects):
                    self.harbor_logins += tuple(mirror.registry for mirror in step.mirrors if mirror.secret)
            for item in component.objects:
                is_elsewhere = item["metadata"].get("namespace") not in (None, names.RUNNER_NAMESPACE)
                if item["kind"] in ("DaemonSet", "Deployment") or not is_elsewhere:
                    self._by_kind.setdefault(item["kind"], {})[name_of(item)] = item

    def get(self, kind: str, name: str) -> Manifest:
        return self._by_kind.get(kind, {}).get(name, {})

    def private_ranges(self) -> tuple[str, ...]:
        firewall = self.get("DaemonSet", names.JOB_FIREWALL)
        return tuple(firewall["spec"]["template"]["spec"]["containers"][0].get("args", ())) if firewall else ()

    def builds_reach(self) -> tuple[str, ...] | None:
        """Return the ranges and services that any builder reaches, or None if there is no builder."""
        reached: list[str] = []
        for deployment in self._by_kind.get("Deployment", {}).values():
            pod = deployment["spec"]["template"]
            if (pod["spec"].get("nodeSelector") or {}).get(names.WORKLOAD_LABEL) == names.BUILDKIT_WORKLOAD:
                network = self.network(pod)
                reached += [*network.networks, *(each.name for each in network.services)] if network else _EVERYWHERE
        return tuple(dict.fromkeys(reached)) or None

    def network(self, pod: Manifest) -> JobNetwork | None:
        """Return what the firewall grants a pod, or None if it does not filter it."""
        return JobNetwork.of_pod(pod) if self.private_ranges() and not pod["spec"].get("hostNetwork") else None

    def node_classes(self, pod: Manifest) -> list[Manifest]:
        """Return the specs of the node classes of the pools that would take the pod."""
        nodes = self._pools.accepting(pod)
        return [self.get("EC2NodeClass", node["nodeClassRef"]["name"]).get("spec", {}) for node in nodes]

    @cached_property
    def _pools(self) -> PoolFinder[Manifest]:
        pools = []
        for pool in self._by_kind.get(karpenter.POOL[1], {}).values():
            node = pool["spec"]["template"]["spec"]
            pools.append((node, karpenter.pool_labels(pool), node.get("taints") or ()))
        return PoolFinder(pools)

    def ecr_repositories(self, roles: Sequence[str]) -> tuple[str, ...]:
        """Return the repositories that nodes with these roles may pull from. Of a role that is not ours, any may be."""
        by_role = {
            f"{self._cluster_name}-node-role": ["mirror/*", *self._variables.get("ecr_repositories", "").split(",")],
            f"{self._cluster_name}-single-use-node": [
                arn.partition(":repository/")[2] for arn in self._variables.get("single_use_repositories", ())
            ],
        }
        return tuple(dict.fromkeys(name for role in roles for name in by_role.get(role, ["*"]) if name))

    def node_reaches(self, classes: Sequence[Manifest]) -> tuple[str, ...] | None:
        """Return the private places that these nodes' security groups allow, or None if they have other groups."""
        rules: dict[str, list[Manifest]] = {}
        for group in self._variables.get("single_use_groups", {}).values():
            tag = "/".join(filter(None, (self._cluster_name, group["fleet"])))
            rules.setdefault(tag, []).extend(group["egress"])
        terms = [term for each in classes for term in each.get("securityGroupSelectorTerms", ())]
        tags = [term.get("tags", {}).get(names.SINGLE_USE_LABEL) for term in terms]
        if not tags or not set(tags) <= rules.keys():
            return None
        places, ports = [], set()
        for rule in (rule for tag in dict.fromkeys(tags) for rule in rules[tag]):
            places += [f"{each}, port {rule['port']}" if rule["port"] else each for each in rule["ipv4"] + rule["ipv6"]]
            ports |= {rule["port"]} if rule["to_cluster"] else set()
        in_cluster = f"the API server and pods that are no job's, at the ports {', '.join(map(str, sorted(ports)))}"
        return (in_cluster, *places)

    def job_pod(self, values: Mapping[str, Any]) -> Manifest:
        """Return the pod in which a scale set's steps run: the one that its agent's hooks make, or else its own."""
        for volume in values["template"]["spec"].get("volumes") or ():
            files = self.get("ConfigMap", volume.get("configMap", {}).get("name", "")).get("data") or {}
            if "job-pod.yaml" in files:
                return dict(read_job_pod(files["job-pod.yaml"]))
        return dict(values["template"])


def _read_or_blame(component: Component, release: HelmRelease, objects: _Objects) -> RunnerReach:
    try:
        return _read(release, objects)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        message = f"the job's pod of release '{release.name}' cannot be read: {error!r}"
        raise ConfigError(Finding.error("invalid-object", message, component.position)) from error


def _read(release: HelmRelease, objects: _Objects) -> RunnerReach:
    values = release.values
    pod = objects.job_pod(values)
    spec = pod["spec"]
    containers = [*(spec.get("initContainers") or ()), *spec["containers"]]
    account = objects.get("ServiceAccount", spec.get("serviceAccountName", "default"))
    network = objects.network(pod)
    classes = objects.node_classes(spec)
    roles = tuple(sorted({each["role"] for each in classes if "role" in each}))
    services = network.services if network else ()
    # The chart's own `dind` mode adds a privileged container.
    is_root = (values.get("containerMode") or {}).get("type") == "dind"
    is_root |= any((each.get("securityContext") or {}).get("privileged") for each in containers)
    return RunnerReach(
        label=arc.runs_on_label(values) or release.name,
        group=values.get("runnerGroup") or "default",
        isolation="node" if names.SINGLE_USE_LABEL in (spec.get("nodeSelector") or {}) else "pod",
        filtered=network is not None,
        networks=network.networks if network else _EVERYWHERE,
        services=tuple(ReachedService(each.name, each.host, each.port, each.writable) for each in services),
        role=(account.get("metadata", {}).get("annotations") or {}).get(_ROLE_ANNOTATION),
        root_on_node=is_root,
        node_roles=roles if is_root else (),
        node_reaches=objects.node_reaches(classes) if is_root else (),
        ecr_repositories=objects.ecr_repositories(roles),
        harbor_logins=objects.harbor_logins,
        kubernetes_token=spec.get("automountServiceAccountToken", account.get("automountServiceAccountToken", True)),
        secrets=tuple(sorted({*_secrets_in(spec), *_secrets_in(values.get("proxy"))})),
        node_folders=_node_folders(spec, containers),
    )


def _secrets_in(value: object) -> Iterator[str]:
    """Yield the name of each Secret that a pod's spec, or the chart's `proxy`, refers to at any depth."""
    if isinstance(value, list):
        for item in value:
            yield from _secrets_in(item)
    elif isinstance(value, dict):
        for key, item in value.items():
            if key in ("secret", "secretRef", "secretKeyRef"):
                yield item.get("secretName") or item["name"]
            elif key == "credentialSecretRef":
                yield item
            else:
                yield from _secrets_in(item)


def _node_folders(spec: Manifest, containers: list[Manifest]) -> dict[str, str]:
    paths = {each["name"]: each["hostPath"]["path"] for each in spec.get("volumes") or () if "hostPath" in each}
    folders: dict[str, str] = {}
    for container in containers:
        for mount in container.get("volumeMounts") or ():
            path = paths.get(mount["name"])
            # The firewall's folder is empty.
            if path not in (None, names.HOST_FIREWALL_PATH) and folders.get(path) != "write":
                folders[path] = "read" if mount.get("readOnly") else "write"
    return folders
