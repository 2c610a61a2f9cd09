"""Every pool must have a name of its own, and its nodes must become ready and go away again."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from osdc_config import ConfigError, Finding, Fleet, Model, Position
from osdc_config._internal import Pool
from osdc_generators import Manifest, RuleContext, names
from osdc_generators._internal import Daemon
from osdc_generators.kit import node_type_findings, version_numbers

from .boot_scripts import boot_script_findings

# From Karpenter's definitions of NodePool and EC2NodeClass, and its chart's feature gates.
FIRST_WITH_KUBERNETES_LABELS = 1, 9
FIRST_WITH_RESERVATIONS = 1, 3
FIRST_WITH_RESERVATIONS_ON = 1, 6
KUBERNETES_DOMAINS = ("kubernetes.io", "k8s.io")
OPEN_DOMAINS = ("node.kubernetes.io", "node-restriction.kubernetes.io", "kops.k8s.io")
ZONE_LABELS = ("topology.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/zone")
REGION_LABELS = ("topology.kubernetes.io/region", "failure-domain.beta.kubernetes.io/region")


def duplicates(kind: str, named: Iterable[tuple[str, Model]]) -> Iterator[Finding]:
    first: dict[str, Model] = {}
    for name, model in named:
        if first.setdefault(name, model) is not model:
            message = f"the {kind} '{name}' is also defined at {first[name].position()}"
            hint = "One would replace the other; remove or rename one."
            yield Finding.error(f"duplicate-{kind}", message, model.position(), hint)


def check_names(ctx: RuleContext) -> Iterator[Finding]:
    definitions = ctx.blueprint.definitions
    fleets = [fleet for fleets in definitions.fleets.values() for fleet in fleets if isinstance(fleet, Fleet)]
    pools = [pool for pools in definitions.pools_by_fleet.values() for pool in pools]
    yield from duplicates("fleet", ((fleet.name, fleet) for fleet in fleets))
    yield from duplicates("pool", ((pool.name, pool.options) for pool in pools))


def check_some_pool(ctx: RuleContext) -> Iterator[Finding]:
    region = ctx.cluster.region
    if ctx.blueprint.definitions.fleets_are_partial:
        return
    if ctx.fleets and all(region in fleet.exclude_regions or not fleet.pools() for fleet in ctx.fleets):
        message = f"'{ctx.module.name}' yields no pool in {region}"
        yield Finding.error("no-definitions", message, Position(ctx.path("defs")), "Take it off the cluster's list.")
    for fleet in ctx.fleets:
        if isinstance(fleet, Fleet) and not (fleet.instances or fleet.release):
            message = f"fleet '{fleet.name}' has no instances"
            yield Finding.warning("ignored-setting", message, fleet.position("instances"), "Add one, or remove it.")


def overruled_keys(pool: Pool) -> Iterator[tuple[str, str]]:
    """Yield each key that the pool's other keys leave without effect, with the rest of a sentence."""
    options = pool.options
    if options.topology_manager_policy == "none":
        yield "topology_manager_scope", "is ignored under the policy none"
    if "node_disk_size" in options.model_fields_set:
        for key in ("max_pods_per_node", "disk_size"):
            yield key, "is ignored beside node_disk_size, since it only sizes the root volume"


def check_ignored_settings(ctx: RuleContext) -> Iterator[Finding]:
    settings = ctx.cluster.nodepool_module(ctx.module.name)
    pools = ctx.blueprint.definitions.pools.get(ctx.module.name, ())
    unused, hint = "capacity_reservation_ids is ignored", "Set capacity_type: reserved, or the reservation stays idle."
    if settings.capacity_reservation_ids and pools and all(pool.options.capacity_type != "reserved" for pool in pools):
        message = f"{unused}, because '{ctx.module.name}' has no reserved pool"
        yield Finding.warning("ignored-setting", message, settings.position("capacity_reservation_ids"), hint)
    for pool in pools:
        options = pool.options
        if options.capacity_reservation_ids and options.capacity_type != "reserved":
            position = options.position("capacity_reservation_ids")
            yield Finding.warning("ignored-setting", f"{unused} unless reserved", position, hint).about(pool.name)
        for key, reason in overruled_keys(pool):
            if key in options.model_fields_set:
                finding = Finding.warning("ignored-setting", f"{key} {reason}", options.position(key), "Remove it.")
                yield finding.about(pool.name)
        if not (instance := ctx.instances.get(pool.instance_type)):
            continue
        if options.has_nvme and not instance.nvme_gb:
            message, position = "has_nvme is ignored without an instance store", options.position("has_nvme")
            yield Finding.warning("ignored-setting", message, position, "Pods get the root volume.").about(pool.name)


def pools_in_region(ctx: RuleContext) -> list[Pool]:
    """List the module's pools that this cluster gets."""
    pools = ctx.blueprint.definitions.pools.get(ctx.module.name, ())
    return [pool for pool in pools if ctx.cluster.region not in pool.exclude_regions]


def check_node_types(ctx: RuleContext) -> Iterator[Finding]:
    for pool in pools_in_region(ctx):
        position = pool.options.position("type" if "type" in pool.options.model_fields_set else "instance_type")
        yield from node_type_findings(ctx.cluster, pool.instance_type, position, for_gpu_jobs=pool.gpu)


def check_labels(ctx: RuleContext) -> Iterator[Finding]:
    version, region = ctx.cluster.karpenter.chart_version, ctx.cluster.region
    is_old = version_numbers(version) < FIRST_WITH_KUBERNETES_LABELS
    for pool in pools_in_region(ctx):
        # Karpenter launches only a node of which such a label is true.
        facts = dict.fromkeys(REGION_LABELS, region) | {
            "beta.kubernetes.io/arch": pool.arch,
            "beta.kubernetes.io/os": "linux",
            "beta.kubernetes.io/instance-type": pool.instance_type,
        }
        for label, value in pool.options.extra_labels.items():
            domain, position = label.partition("/")[0], pool.options.position("extra_labels", label)
            if label in ZONE_LABELS or label in facts:
                zones = ctx.cluster.base.availability_zones
                is_zone = value in zones if zones and not ctx.cluster.base.vpc_id else value.startswith(region)
                if not (is_zone if label in ZONE_LABELS else value == facts[label]):
                    message = f"no node of '{pool.name}' in {region} can have {label}: {value}, so none is launched"
                    yield Finding.error("invalid-value", message, position, "Remove it; every node gets its own.")
            elif is_old and domain.endswith(KUBERNETES_DOMAINS) and not domain.endswith(OPEN_DOMAINS):
                message = f"Karpenter {version} refuses the label '{label}' for its domain"
                hint = "Use a domain of your own, or set karpenter.chart_version to 1.9.0 or later."
                yield Finding.error("conflicting-values", message, position, hint)


def check_karpenter_has_reservations(ctx: RuleContext) -> Iterator[Finding]:
    version = ctx.cluster.karpenter.chart_version
    hint = "Set karpenter.chart_version to 1.6.0 or later."
    for pool in pools_in_region(ctx) if version_numbers(version) < FIRST_WITH_RESERVATIONS_ON else ():
        if pool.options.capacity_type == "reserved":
            subject = f"'{pool.name}' is reserved, but Karpenter {version}"
            position = pool.options.position("capacity_type")
            if version_numbers(version) < FIRST_WITH_RESERVATIONS:
                yield Finding.error("conflicting-values", f"{subject} knows no reservations", position, hint)
            else:
                message = f"{subject} uses reservations only with the feature gate reservedCapacity"
                yield Finding.warning("conflicting-values", message, position, hint)


def check_boot_scripts(ctx: RuleContext) -> Iterator[Finding]:
    scripts = {pool.options.user_data_script for pool in pools_in_region(ctx)}
    for script in sorted(filter(None, scripts)):
        # The generator reports a file that is missing.
        if ctx.path(script).is_file():
            yield from boot_script_findings(ctx.path(script), ip_family=ctx.cluster.base.ip_family)


def check_mixed_gpu_counts(ctx: RuleContext) -> Iterator[Finding]:
    """The scheduler counts a node's free GPUs as one heap, but the kubelet needs a job's on one socket."""
    for pool in pools_in_region(ctx):
        instance = ctx.instances.get(pool.instance_type)
        if not instance or pool.options.topology_manager_policy != "single-numa-node":
            continue
        sockets = ctx.instances.numa_nodes(instance)
        counts = set()
        for runner in ctx.blueprint.definitions.all_runners:
            lands_here = runner.fleet == pool.fleet and runner.runner_class == pool.runner_class
            # The proof reports a runner that no socket could ever hold.
            if lands_here and 0 < runner.gpu <= instance.gpus // sockets:
                counts.add(runner.gpu)
        if sockets > 1 and len(counts) > 1:
            message = (
                f"{max(counts)}-GPU and {min(counts)}-GPU runners share fleet '{pool.fleet}', whose policy is "
                "single-numa-node. Small jobs scatter over the sockets, and a large one then fails with "
                "TopologyAffinityError"
            )
            hint = "Give each size a fleet of its own, or set topology_manager_policy: best-effort."
            yield Finding.warning("numa-fragmented", message, pool.options.position("topology_manager_policy"), hint)


def check_reservations(ctx: RuleContext) -> Iterator[Finding]:
    module, key = ctx.module.name, "capacity_reservation_ids"
    own = ctx.cluster.nodepool_module(module).capacity_reservation_ids
    for other in ctx.clusters_sharing(lambda each: module in each.modules) if own else ():
        # Its own check reports its mistakes.
        with suppress(ConfigError):
            shared = ", ".join(sorted({*own} & {*other.nodepool_module(module).capacity_reservation_ids}))
            if shared and other.region != ctx.cluster.region:
                first, second = ctx.in_file_order(other)
                message = f"'{first.id}' in {first.region} and '{second.id}' in {second.region} both name {shared}"
                hint = "A reservation lives in one zone, so one of them gets no node from it."
                yield Finding.warning("shared-reservation", message, second.nodepool_module(module).position(key), hint)


def check_budgets(ctx: RuleContext) -> Iterator[Finding]:
    settings = ctx.cluster.nodepools
    for key in ("cpu_disruption_budget", "gpu_disruption_budget"):
        if not int(getattr(settings, key).removesuffix("%")):
            message = f"with nodepools.{key} at {getattr(settings, key)}, not even empty or drifted nodes are removed"
            yield Finding.warning("budget-blocks-drains", message, settings.position(key), "Allow 1 or more.")


def check_order(ctx: RuleContext) -> Iterator[Finding]:
    listed = ctx.cluster.modules
    later = listed[listed.index(ctx.module.name) + 1 :]
    for module in ctx.blueprint.graph.modules:
        if module.spec.startup_taint and module.name in later:
            message = f"'{module.name}' removes a startup taint, so it must be listed before '{ctx.module.name}'"
            position = ctx.cluster.position("modules", listed.index(module.name))
            yield Finding.error("module-order", message, position, "Move it above every nodepools module.")


def stuck_taints(taints: list[Manifest], removers: list[Daemon], owners: dict[str, list[str]]) -> list[Manifest]:
    """Find the startup taints that stay, once every remover that can start has run."""
    while taints:
        running = {daemon.component for daemon in removers if daemon.placement.tolerates(taints)}
        remaining = [taint for taint in taints if running.isdisjoint(owners[taint["key"]])]
        if remaining == taints:
            break
        taints = remaining
    return taints


def check_startup_taints(ctx: RuleContext) -> Iterator[Finding]:
    components = {component.name: component for component in ctx.rendering.components}
    owners: dict[str, list[str]] = {}
    for name, component in components.items():
        if taint := component.module.spec.startup_taint:
            owners.setdefault(names.STARTUP_TAINT_PREFIX + taint, []).append(name)
    removers = [each for each in ctx.rendering.daemons if components[each.component].module.spec.startup_taint]
    nodes = {node.pool.name: node for node in ctx.rendering.nodes}
    for item in components[ctx.module.name].objects if ctx.module.name in components else ():
        if item["kind"] != "NodePool" or not (node := nodes.get(item["metadata"]["name"])):
            continue
        taints = [each for each in item["spec"]["template"]["spec"].get("startupTaints", ()) if each["key"] in owners]
        present = [daemon for daemon in node.daemons if components[daemon.component].module.spec.startup_taint]
        for stuck in stuck_taints(taints, present, owners):
            owner = components[owners[stuck["key"]][0]]
            position = owner.module.spec.position("startup_taint")
            is_seen = any(daemon.component == owner.name for daemon in removers)
            if not is_seen and any(step.hides_objects for step in owner.steps):
                message = f"nothing shows that '{owner.name}' removes the startup taint {stuck['key']}"
                hint = "Declare its DaemonSet under daemon_sets in module.yaml."
                yield Finding.warning("unproved-taint", message, position, hint)
            else:
                message = f"no DaemonSet of '{owner.name}' can start and remove {stuck['key']} on these pools"
                hint = "Their nodes would never take a job. It must select them all and tolerate every taint."
                yield Finding.error("stranded-node", message, position, hint).about(node.pool.name)
