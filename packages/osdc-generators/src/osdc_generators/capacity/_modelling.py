"""From configuration to a CapacityModel, by the node arithmetic of `check`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from osdc_config import Cluster, ConfigError, Finding, Runner, Workspace
from osdc_config._internal import RUNNERS, LegacyNodepool, Pool, parse_duration, raise_for_errors

from .._evaluate.blueprint import Blueprint
from .._evaluate.check import Expander
from .._evaluate.definitions import Definitions
from .._evaluate.fits import pods_of
from .._evaluate.rendering import Rendering
from .._evaluate.sources import Sources
from .._instances.facts import InstanceFacts, InstanceType
from .._instances.resources import Resources, job_request, pods_per_node
from .._model.component import Component
from .._model.live import Offline
from .._nodepools.pools import consolidate_after, volume_speed
from .._runners.effective import EffectiveRunner
from .._runners.runner_pod import runner_pod
from .._scheduling.nodes import Node, daemons_of, node_of
from .._scheduling.placement import PoolFinder
from .._scheduling.runner_pods import PodShape, agent_shape
from ._model import CapacityModel, FixedNodes, NodeType, PodType, RunnerType
from ._rates import Usage, volumes
from ._standing import base_fees, claimed_gib, fixed_nodes

_AMPLE_DISK_GIB = 65_536


def node_type(node: Node, name: str, consolidate_after: float = 0) -> NodeType:
    """Model a pool's node, with its measured memory if that is known.

    Karpenter launches by its estimate of a node's memory, but the scheduler fills the real node.
    """
    instance, usable = node.instance, node.usable
    if instance.measured_mib:
        real = instance.measured_mib - instance.as_launched.reserved.memory_mib - node.overhead.memory_mib
        usable = usable._replace(memory_mib=real)
    return NodeType(name, instance, usable, consolidate_after, node.pool.options.baremetal, node)


def root_volume(pool: Pool) -> Usage:
    return volumes(1, pool.disk_gib, *volume_speed(pool))


def billed_node_type(node: Node, consolidate_after: float) -> NodeType:
    """Model a pool of a cluster, with its capacity type and its root volume."""
    pool = node.pool
    is_spot = pool.options.capacity_type == "spot"
    return replace(node_type(node, pool.name, consolidate_after), is_spot=is_spot, volume=root_volume(pool))


def pod_type(request: Resources, pools: Iterable[NodeType]) -> PodType:
    """Model a pod, with those of the pools that Karpenter would launch for it and that then hold it."""
    launched = (pool for pool in pools if pods_per_node((pool.node or pool).usable, request))
    return PodType(request, [pool for pool in launched if pods_per_node(pool.usable, request)])


def _placed(pod: PodShape, pools: PoolFinder[NodeType]) -> PodType:
    return pod_type(pod.request, pools.accepting(pod.spec))


def _fees(rendering: Rendering, fixed: Sequence[FixedNodes]) -> dict[str, Usage]:
    return {
        "root volumes of fixed nodes": volumes(1, sum(each.nodes * each.disk_gib for each in fixed)),
        "volumes of claims, such as Harbor's": volumes(1, sum(map(claimed_gib, rendering.components))),
        **base_fees(rendering.blueprint.cluster),
    }


def _runner_type(
    rendering: Rendering, module: str, runner: Runner, pools: PoolFinder[NodeType], usual_agent: PodType
) -> RunnerType:
    """Model a runner as its module renders it."""
    cluster, pods = rendering.blueprint.cluster, pods_of(rendering, runner)
    excluded = rendering.blueprint.definitions.excludes(runner.fleet, cluster.region)
    effective = EffectiveRunner.of(cluster, runner, module=module, peers=(), excluded=excluded)
    has_placeholders = cluster.arc.is_fork and runner.has_job_pod
    agent = _placed(pods.agent, pools) if pods.agent else usual_agent
    is_usual = (agent.request, agent.pools) == (usual_agent.request, usual_agent.pools)
    open_pools = pools.accepting(pods.job.spec)
    return RunnerType(
        runner.name,
        pod_type(pods.job.request, open_pools),
        max_runners=pods.idle.most,
        warm=effective.proactive_capacity if has_placeholders else 0,
        max_burst=(runner.max_burst_capacity or None) if has_placeholders else None,
        problem=f"its fleet excludes {cluster.region}" if excluded else "it fits no pool",
        definition=runner,
        has_agent=pods.agent is not None,
        own_agent=None if is_usual else agent,
        idle=pods.idle,
        labels=runner.labels,
        open_pools=open_pools,
    )


def _packs_tightly(cluster: Cluster, lineage: set[str]) -> bool:
    compactor = cluster.block("node_compactor")
    compacts = compactor.enabled and not compactor.dry_run
    return compacts or cluster.arc_runners.scheduler_name in lineage


def model_cluster(rendering: Rendering) -> CapacityModel:
    """Model one cluster: its fleets, weights, region, caps, runner agents and DaemonSets."""
    blueprint, cluster = rendering.blueprint, rendering.blueprint.cluster
    # Karpenter breaks a tie of weights by name, the last first.
    nodes = sorted(rendering.nodes, key=lambda node: (node.pool.weight or 0, node.pool.name), reverse=True)
    pools = PoolFinder(
        (billed_node_type(node, parse_duration(consolidate_after(cluster, node.pool))), node.labels, node.taints)
        for node in nodes
    )
    defined = blueprint.definitions.runners.items()
    agent = _placed(agent_shape(runner_pod(cluster, "", "")["spec"]), pools)
    runners = [_runner_type(rendering, module, each, pools, agent) for module, listed in defined for each in listed]
    used = {pool.node.pool.options.capacity_type for each in runners for pool in each.job.pools if pool.node}
    notes = []
    if "reserved" in used:
        notes.append("Reserved pools count by the hours that they run; AWS also bills a reservation while it is idle.")
    if "spot" in used:
        notes.append("Spot nodes are never interrupted in this model.")
    if any(runner.definition and runner.definition.service_resources for runner in runners):
        notes.append("Where a runner has service_resources, each of its jobs counts as having one service.")
    fixed = [nodes for _, nodes in fixed_nodes(blueprint)]
    return CapacityModel(
        runners,
        agent=agent if any(runner.has_agent and not runner.own_agent for runner in runners) else None,
        fixed=fixed,
        fees=_fees(rendering, fixed),
        metal_stays_apart=cluster.nodepools.baremetal_consolidate_after is not None,
        cluster_id=cluster.id,
        region=cluster.region,
        prefixes=[cluster.arc_runners.runner_name_prefix],
        reserves_ahead=cluster.arc.is_fork,
        packs_tightly=_packs_tightly(cluster, blueprint.graph.lineage),
        daemons=rendering.daemons,
        instances=blueprint.instances,
        fleet_names=list(blueprint.definitions.pools_by_fleet),
        notes=notes,
    )


def _clusters_without_errors(workspace: Workspace) -> dict[str, Blueprint]:
    blueprints, errors, sources = {}, list[Finding](), Sources(workspace)
    for cluster_id in workspace.cluster_ids:
        try:
            blueprints[cluster_id] = Blueprint(workspace, cluster_id, sources=sources)
        except ConfigError as error:
            errors += error.findings
    if errors and not blueprints:
        raise ConfigError(*errors)
    return blueprints


def _enabled_components(blueprints: Iterable[Blueprint], expand: Expander | None) -> Iterator[Component]:
    """Yield each component as the first cluster that has it renders it."""
    seen = set()
    for blueprint in blueprints:
        for module in blueprint.graph.modules:
            if module.name not in seen:
                seen.add(module.name)
                # Our own NodePools and scale sets are the slowest to render, and hold no DaemonSet.
                is_ours = not any(each.layer.name == "consumer" and each.has_phase() for each in module.folders)
                steps = [] if module.family and is_ours else blueprint.steps(module, Offline())
                yield Component(module, expand(module, steps) if expand else steps)


def _all_definitions(workspace: Workspace) -> Definitions:
    catalog = workspace.catalog
    modules = []
    for name in catalog.names():
        try:
            modules.append(catalog.get(name))
        except ConfigError:
            if name.startswith(RUNNERS):
                raise
    # Of two runners with one name, the consumer's counts.
    modules.sort(key=lambda module: module.folders[0].layer.name != "consumer")
    definitions = Definitions.together(map(Definitions.of, modules))
    raise_for_errors(definitions.findings)
    return definitions


def _typical_pool(instance: InstanceType, pools: Iterable[Pool]) -> Pool:
    """Choose, of the pools of this type, the one with the most disk."""
    own = [pool for pool in pools if pool.instance_type == instance.name and not pool.runner_class]
    if not own:
        gpu = bool(instance.gpus)
        own = LegacyNodepool(name="any", instance_type=instance.name, gpu=gpu, node_disk_size=_AMPLE_DISK_GIB).pools()
    return max(own, key=lambda pool: (pool.options.has_nvme, pool.disk_gib))


def _first_choice(pools: Sequence[Pool]) -> str | None:
    """Return the instance type that Karpenter tries first in a fleet."""
    return max(pools, key=lambda pool: pool.weight or 0).instance_type if pools else None


def model_definitions(
    workspace: Workspace, *, usable: Callable[[InstanceType], Resources] | None = None, expand: Expander | None = None
) -> CapacityModel:
    """Model the runners of every module, each on its `instance_type`, under the DaemonSets that any cluster enables.

    `usable` replaces the node arithmetic with figures of your own. `expand` turns a component's kustomizations into
    objects, without which their DaemonSets are not seen. Raises ConfigError.
    """
    blueprints = _clusters_without_errors(workspace)
    clusters = [blueprint.cluster for blueprint in blueprints.values()]
    daemons = list({each.name: each for each in daemons_of(_enabled_components(blueprints.values(), expand))}.values())
    definitions, instances = _all_definitions(workspace), InstanceFacts.load(workspace.root)
    pools = [pool for listed in definitions.pools_by_fleet.values() for pool in listed]
    region = clusters[0].region if clusters else None
    types: dict[tuple[str, bool], NodeType] = {}
    runners: dict[str, RunnerType] = {}
    for runner in (runner for listed in definitions.runners.values() for runner in listed):
        name = runner.instance_type or _first_choice(definitions.pools_by_fleet.get(runner.fleet, ())) or runner.fleet
        kind = name, runner.owns_node
        if kind not in types and (instance := instances.get(name)):
            if usable:
                types[kind] = NodeType(name, instance, usable(instance))
            else:
                pool = replace(_typical_pool(instance, pools), single_use=runner.owns_node)
                types[kind] = node_type(node_of(pool, region or "", daemons, instances), name)
        job = pod_type(job_request(runner), [types[kind]] if kind in types else [])
        problem = f"it does not fit a {name}" if kind in types else f"the type {name} is unknown"
        runners.setdefault(runner.name, RunnerType(runner.name, job, problem=problem, definition=runner))
    broken = ", ".join(each for each in workspace.cluster_ids if each not in blueprints)
    return CapacityModel(
        list(runners.values()),
        region=region,
        prefixes=[cluster.arc_runners.runner_name_prefix for cluster in clusters],
        daemons=daemons,
        instances=instances,
        notes=[f"DaemonSets are not counted from clusters that have errors: {broken}."] if broken else [],
    )
