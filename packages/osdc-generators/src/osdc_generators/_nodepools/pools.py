"""Turning fleets into NodePools and EC2NodeClasses, and refusing those that Karpenter or EC2 could not launch."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from osdc_config import Cluster, ConfigError, Finding, Fleet, Position, Runner
from osdc_config._internal import NODEPOOLS, RUNNER_CLASS_LABEL, LegacyNodepool, Pool, raise_for_errors

from .. import kube, names
from .._instances.facts import InstanceFacts, InstanceType
from .._model import karpenter
from .._model.display import Block, Column, Generated, Table
from .._model.node_scripts import read_node_script
from ..kube import Manifest

# From the size of the AMI's snapshot to the most that an EC2NodeClass takes.
_DISK_GIB = range(20, 59001)
_USUAL_IOPS, _USUAL_THROUGHPUT = 16000, 1000
_IOPS_PER_GIB, _IOPS_PER_MIB_PER_SECOND = 500, 4


class VolumeSpeed(NamedTuple):
    """What a volume is provisioned with. `throughput` is in MiB/s."""

    iops: int
    throughput: int


def volume_speed(pool: Pool) -> VolumeSpeed:
    """Return the speed that the pool's `volume` asks for, else our usual one as far as gp3 allows it."""
    volume = pool.options.volume
    iops = volume.iops or min(_USUAL_IOPS, _IOPS_PER_GIB * pool.disk_gib)
    return VolumeSpeed(iops, volume.throughput or min(_USUAL_THROUGHPUT, iops // _IOPS_PER_MIB_PER_SECOND))


def check_volume(pool: Pool) -> Iterator[Finding]:
    """Find what EC2 would refuse only when a node is launched."""
    options, (iops, throughput) = pool.options, volume_speed(pool)
    if pool.disk_gib not in _DISK_GIB:
        message = f"node_disk_size of '{pool.name}' is {pool.disk_gib}, outside {_DISK_GIB[0]} to {_DISK_GIB[-1]}"
        yield Finding.error("invalid-value", message, options.position("node_disk_size"), "It counts GiB.")
        return
    if iops > (most := _IOPS_PER_GIB * pool.disk_gib):
        message = f"volume.iops of '{pool.name}' is {iops}, but a volume of {pool.disk_gib} GiB takes at most {most}"
        hint = "Lower it, or raise node_disk_size."
        yield Finding.error("conflicting-values", message, options.position("volume", "iops"), hint)
    if throughput > (most := iops // _IOPS_PER_MIB_PER_SECOND):
        message = f"volume.throughput of '{pool.name}' is {throughput}, but {iops} IOPS allow at most {most}"
        hint = f"Lower it, or raise volume.iops to {throughput * _IOPS_PER_MIB_PER_SECOND}."
        yield Finding.error("conflicting-values", message, options.position("volume", "throughput"), hint)


_ROUTING_LABELS = (
    names.FLEET_LABEL,
    names.INSTANCE_TYPE_LABEL,
    names.WORKLOAD_LABEL,
    names.GPU_LABEL,
    names.PRIVILEGED_LABEL,
    names.SINGLE_USE_LABEL,
)
_KUBELET_LABELS = (
    "kubernetes.io/arch",
    "kubernetes.io/os",
    "kubernetes.io/hostname",
    "node.kubernetes.io/instance-type",
)


def reservations_of(cluster: Cluster, module: str, pool: Pool) -> Sequence[str]:
    """Return the pool's capacity reservations: those of the module's block in `clusters.yaml`, else its own."""
    return cluster.nodepool_module(module).capacity_reservation_ids or pool.options.capacity_reservation_ids


def _check_hardware(pool: Pool, instance: InstanceType, position: Position | None) -> Iterator[Finding]:
    if instance.arch != pool.arch:
        message = f"{instance.name} is {instance.arch}, but fleet '{pool.fleet}' is {pool.arch}"
        yield Finding.error("arch-mismatch", message, position, "It would never launch; move it to another fleet.")
    if pool.gpu != bool(instance.gpus):
        says = "gpu: true" if pool.gpu else "gpu: false"
        message = f"{instance.name} has {instance.gpus} NVIDIA GPUs, but fleet '{pool.fleet}' says {says}"
        yield Finding.error("gpu-mismatch", message, position, "Correct 'gpu', or move the type to another fleet.")


def _check_labels(pool: Pool) -> Iterator[Finding]:
    options = pool.options
    for label in sorted(options.extra_labels.keys() & _ROUTING_LABELS):
        message = f"the label '{label}' routes jobs, and is set from the fleet"
        yield Finding.error("invalid-value", message, options.position("extra_labels", label), "Remove it.")
    for label in options.extra_labels:
        if label in _KUBELET_LABELS or label.partition("/")[0].endswith(("karpenter.sh", "karpenter.k8s.aws")):
            message = f"the label '{label}' is set by Karpenter or the kubelet"
            yield Finding.error("invalid-value", message, options.position("extra_labels", label), "Remove it.")


def _type_position(pool: Pool) -> Position | None:
    return pool.options.position("type" if "type" in pool.options.model_fields_set else "instance_type")


def _check_name(pool: Pool) -> Iterator[Finding]:
    if len(pool.name) > 63:
        message = f"the pool's name, '{pool.name}', has {len(pool.name)} characters; a node label holds 63"
        yield Finding.error("name-too-long", message, _type_position(pool), "Shorten the fleet's name.")


def check_pool(cluster: Cluster, module: str, pool: Pool, instances: InstanceFacts) -> Iterator[Finding]:
    """Find every mistake in one pool."""
    options, position = pool.options, _type_position(pool)
    try:
        instance = instances.require(pool.instance_type, position)
    except ConfigError as error:
        yield from error.findings
        return
    yield from _check_hardware(pool, instance, position)
    yield from _check_name(pool)
    yield from _check_labels(pool)
    yield from check_volume(pool)
    is_live = cluster.region not in pool.exclude_regions
    if is_live and options.capacity_type == "reserved" and not reservations_of(cluster, module, pool):
        message = f"pool '{pool.name}' is reserved, but cluster '{cluster.id}' names no reservation for it"
        hint = f"Set {module}.capacity_reservation_ids."
        yield Finding.error("no-reservation", message, options.position("capacity_type"), hint)


# Karpenter appends a NodeConfig of its own, with the cluster's certificate.
_MAX_SCRIPT_BYTES = karpenter.MAX_USER_DATA_BYTES - 4096


_COLUMNS = (
    Column("Pool", "name"),
    Column("Fleet", "fleet"),
    Column("Instance", "instance_type"),
    Column("Arch", "arch"),
    Column("Weight", "weight", "d"),
    Column("Disk (GiB)", "disk_gib", "d"),
    Column("Class", "runner_class"),
)


@dataclass(frozen=True, repr=False)
class NodePoolPair(Generated):
    """One pool, and the two objects that Karpenter launches its nodes from."""

    pool: Pool
    node_pool: Manifest
    node_class: Manifest

    def documents(self) -> list[Mapping[str, Any]]:
        return [self.node_class, self.node_pool]

    def blocks(self) -> Iterator[Block]:
        return NodePools([self]).blocks()


class NodePools(Generated, list[NodePoolPair]):
    """A list of pools that prints as a table."""

    def documents(self) -> list[Mapping[str, Any]]:
        return [document for pair in self for document in pair.documents()]

    def blocks(self) -> Iterator[Block]:
        yield Table("NodePools", _COLUMNS, [vars(pair.pool) for pair in self]) if self else "No NodePools."


def _boot_script(pool: Pool, find_script: Callable[[str], Path], read: Callable[[Path], str]) -> str | None:
    """Read the pool's `user_data_script`, if it has one. Raises ConfigError."""
    relative = pool.options.user_data_script
    if not relative:
        return None
    position = pool.options.position("user_data_script")
    if not find_script(relative).is_file():
        message, hint = f"there is no file {find_script(relative)}", "The path starts at the module's folder."
        raise ConfigError(Finding.error("unreadable-file", message, position, hint))
    script = read(find_script(relative))
    if len(script.encode()) > _MAX_SCRIPT_BYTES or f"--{karpenter.BOUNDARY}" in script:
        message = f"{relative} must stay under {_MAX_SCRIPT_BYTES} bytes and not contain '--{karpenter.BOUNDARY}'"
        raise ConfigError(Finding.error("invalid-value", message, position, "EC2 allows 16 KiB of user data in all."))
    return script


def consolidate_after(cluster: Cluster, pool: Pool) -> str:
    """Return how long Karpenter keeps an idle node of this pool."""
    settings = cluster.nodepools
    if pool.single_use:
        # Long enough for the pod that it was launched for to be bound.
        return "10s"
    if pool.options.baremetal and settings.baremetal_consolidate_after:
        return settings.baremetal_consolidate_after
    return settings.gpu_consolidate_after if pool.gpu else settings.cpu_consolidate_after


def _disruption(cluster: Cluster, pool: Pool, *, compacted: bool) -> Manifest:
    settings, after = cluster.nodepools, consolidate_after(cluster, pool)
    if pool.single_use:
        # A used node can take no job, so there is nothing to pace.
        return karpenter.disruption("WhenEmpty", after, "100%")
    if compacted:
        # The compactor empties nodes by tainting them, which never evicts a job.
        budget = settings.gpu_disruption_budget if pool.gpu else settings.cpu_disruption_budget
        return karpenter.disruption("WhenEmpty", after, budget)
    return karpenter.disruption("WhenEmptyOrUnderutilized", after, "0" if pool.gpu else settings.cpu_disruption_budget)


def _routing(pool: Pool) -> dict[str, str]:
    """Return what is both a label and a taint of the pool's nodes, so that a pod lands there only by asking."""
    routing = {names.FLEET_LABEL: pool.fleet, names.INSTANCE_TYPE_LABEL: pool.instance_type}
    if pool.single_use:
        routing[names.SINGLE_USE_LABEL] = "true"
    return routing | {names.GPU_LABEL: "true"} if pool.gpu else routing


def node_labels(pool: Pool) -> dict[str, str]:
    """Return the labels that the pool gives its nodes."""
    labels = {names.WORKLOAD_LABEL: names.RUNNER_WORKLOAD, **_routing(pool), **pool.options.extra_labels}
    if pool.privileged:
        labels[names.PRIVILEGED_LABEL] = "true"
    return labels | kube.present({RUNNER_CLASS_LABEL: pool.runner_class})


def node_taints(pool: Pool) -> list[Manifest]:
    """Return the taints that the pool's nodes keep for life."""
    return [kube.taint(key, value) for key, value in _routing(pool).items()]


def _node_pool(cluster: Cluster, module: str, pool: Pool, startup_taints: Sequence[str]) -> Manifest:
    options = pool.options
    compacted = cluster.block("node_compactor").enabled if options.node_compactor is None else options.node_compactor
    compacted = compacted and not pool.single_use
    return karpenter.node_pool(
        pool.name,
        labels=kube.present({names.MODULE_LABEL: module, names.COMPACTOR_LABEL: "true" if compacted else None}),
        node_class=pool.name,
        arch=pool.arch,
        instance_type=pool.instance_type,
        capacity_type=options.capacity_type,
        node_labels=node_labels(pool),
        taints=node_taints(pool),
        startup_taints=startup_taints,
        weight=pool.weight,
        disruption=_disruption(cluster, pool, compacted=compacted),
    )


def _ami(cluster: Cluster, pool: Pool) -> Manifest | None:
    """Return the term that selects the pool's AMI, or None for the standard one."""
    if pool.options.ami_selector_tags:
        return {"tags": dict(pool.options.ami_selector_tags)}
    if pool.gpu:
        # Naming the version keeps nodes from getting ahead of the control plane.
        arch = "x86_64" if pool.arch == "amd64" else "arm64"
        return {"name": f"amazon-eks-node-al2023-{arch}-nvidia-{cluster.base.eks_version}-*"}
    return None


def _pulls_fast(cluster: Cluster, pool: Pool) -> bool:
    own = pool.options.fast_image_pull
    return cluster.nodepools.fast_image_pull if own is None else own


def _node_class(
    cluster: Cluster, module: str, pool: Pool, script: str | None, max_processes: int, *, hides_images: bool
) -> Manifest:
    options, speed = pool.options, volume_speed(pool)
    tags = {
        "InstanceType": pool.instance_type,
        "GPU": "nvidia" if pool.gpu else None,
        # Karpenter copies it to the node's network interface, by which a deploy finds the groups that are in use.
        names.SINGLE_USE_LABEL: cluster.cluster_name if pool.single_use else None,
    }
    # The groups of all single-use nodes, and that of this fleet's.
    groups = [cluster.cluster_name, f"{cluster.cluster_name}/{pool.fleet}"] if pool.single_use else []
    return karpenter.node_class(
        pool.name,
        cluster,
        labels={names.MODULE_LABEL: module},
        ami=_ami(cluster, pool),
        reservations=reservations_of(cluster, module, pool),
        disk_gib=pool.disk_gib,
        iops=speed.iops,
        throughput=speed.throughput,
        raid0=options.has_nvme,
        tags=kube.present(tags),
        role="single-use-node" if pool.single_use else "node-role",
        group_tags=[{names.SINGLE_USE_LABEL: each} for each in groups],
        boot=karpenter.user_data(
            options.topology_manager_policy,
            options.topology_manager_scope,
            script,
            fast_image_pull=_pulls_fast(cluster, pool),
            max_processes=max_processes,
            hides_images=hides_images,
        ),
    )


def _process_limits(cluster: Cluster, runners: Iterable[Runner]) -> Mapping[tuple[str, bool], int]:
    """Find the limit on a pod's processes, by a pool's fleet and `single_use`. The kubelet has one for all its pods."""
    limits: dict[tuple[str, bool], int] = defaultdict(lambda: cluster.arc.job_max_processes)
    for runner in runners:
        nodes = runner.fleet, runner.owns_node
        limits[nodes] = max(limits[nodes], runner.max_processes or 0)
    return limits


def generate_nodepools(
    cluster: Cluster,
    fleets: Iterable[Fleet | LegacyNodepool],
    *,
    module: str = NODEPOOLS,
    runners: Sequence[Runner] = (),
    startup_taints: Sequence[str] = (),
    taint_exemptions: Mapping[str, Sequence[str]] | None = None,
    instances: InstanceFacts | None = None,
    find_script: Callable[[str], Path] = Path,
) -> NodePools:
    """Generate a pair for each pool that the cluster's region allows. Raises ConfigError with every mistake.

    `startup_taints` are keys that a DaemonSet will remove, and `taint_exemptions` maps a key to the runner classes
    that do not get it. `find_script` locates a `user_data_script`. `runners` are the cluster's: a fleet's pools get
    their `max_processes`, and each has a single-use twin if one of them has `isolation: node`.
    """
    instances = instances or InstanceFacts.load()
    exempt = taint_exemptions or {}
    read = cache(partial(read_node_script, ip_family=cluster.base.ip_family))
    single_use_fleets = {runner.fleet for runner in runners if runner.owns_node}
    # Root on a single-use node has kube-proxy's token, which reads every Node, and so the images that its status lists.
    hides_images = bool(single_use_fleets)
    process_limits = _process_limits(cluster, runners)
    pairs = NodePools()
    findings: list[Finding] = []
    for fleet in fleets:
        for pool in fleet.pools():
            findings += check_pool(cluster, module, pool, instances)
            try:
                script = _boot_script(pool, find_script, read)
            except ConfigError as error:
                findings += error.findings
                continue
            if cluster.region in pool.exclude_regions:
                continue
            taints = [key for key in startup_taints if pool.runner_class not in exempt.get(key, ())]
            variants = [pool]
            if pool.fleet in single_use_fleets:
                variants.append(pool.for_single_use())
                findings += _check_name(variants[-1])
            for each in variants:
                limit = process_limits[each.fleet, each.single_use]
                node_class = _node_class(cluster, module, each, script, limit, hides_images=hides_images)
                pairs.append(NodePoolPair(each, _node_pool(cluster, module, each, taints), node_class))
    raise_for_errors(findings)
    return pairs
