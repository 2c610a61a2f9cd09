"""What a plan does to scale sets: their labels, their jobs' sizes and pools, their version and their controller."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from osdc_config import ConfigError
from osdc_config._internal import NODEPOOLS, parse_documents
from osdc_generators import InstanceFacts, InstanceType, Manifest, allocatable, names
from osdc_generators._internal import JobNetwork, PoolFinder, pod_request
from osdc_generators.kit import version_numbers

from ..._adapters.helm import owning_release
from ..._adapters.kube import identify, is_terminating, labels_of, name_of
from ..._builtin import arc, karpenter
from ..._builtin.arc import (
    SCALE_SET,
    SCALE_SET_CHART,
    agent_images,
    is_outdated,
    outdated_advice,
    release_of,
    runs_on_labels,
)
from ..._core.consequences import Consequence
from ..._core.errors import DeployError
from ..._core.wording import count, listed
from ..._target.runner_image import is_behind, is_githubs_numbering
from ..executors.scripts import has_script
from ..survey import Survey

_JOB_POD_KEY = "job-pod.yaml"


class ScaleSetPods(NamedTuple):
    """`job` is the spec of a `container` runner's second pod. `component` deployed the scale set, if that is known."""

    label: str
    runner: Manifest
    job: Manifest | None
    is_open: bool
    component: str | None
    network: JobNetwork | None

    @property
    def job_container(self) -> Manifest:
        """The container in which the steps run. It is empty if the pods have none of the usual name."""
        spec, name = (self.job, "$job") if self.job else (self.runner, "runner")
        return next((container for container in spec.get("containers", ()) if container["name"] == name), {})


def read_pods(label: str, values: Mapping[str, Any], hook: Manifest | None) -> ScaleSetPods:
    """Read a release's values or a scale set's spec, which have these keys in common."""
    text = (hook or {}).get("data", {}).get(_JOB_POD_KEY)
    template = values.get("template") or {}
    try:
        pod = parse_documents(text.encode(), Path(_JOB_POD_KEY))[0] if text else template
        job, network = pod["spec"] if text else None, JobNetwork.of_pod(pod)
    except (ConfigError, LookupError, TypeError, ValueError):
        # It was edited by hand, and the plan shows the repair.
        job, network = None, None
    component = labels_of(hook).get(names.MODULE_LABEL) if hook else None
    return ScaleSetPods(label, template.get("spec") or {}, job, values.get("maxRunners") != 0, component, network)


def live_pods(survey: Survey) -> dict[str, ScaleSetPods]:
    """Read the live scale sets, by their release."""
    hooks = {
        arc.release_of_hook(name_of(each)): each for each in survey.live.find("v1", "ConfigMap", names.RUNNER_NAMESPACE)
    }
    found = {}
    for live in survey.live.find(*arc.SCALE_SET, names.RUNNER_NAMESPACE):
        if not is_terminating(live):
            release = arc.release_of(live) or name_of(live)
            found[release] = read_pods(runs_on_labels(live)[0], live["spec"], hooks.get(release))
    return found


def planned_pods(survey: Survey) -> dict[str, ScaleSetPods]:
    """Read the planned scale sets, by their release."""
    hooks = {arc.release_of_hook(name_of(each)): each for each in survey.wanted_objects("ConfigMap")}
    return {
        release.name: read_pods(
            arc.runs_on_label(release.values) or release.name, release.values, hooks.get(release.name)
        )
        for release in survey.wanted_releases(arc.SCALE_SET_CHART)
    }


def touches_scale_sets(survey: Survey) -> bool:
    """Tell whether the plan updates something among the runners. If not, their pods need not be read."""
    changes = [change for work in survey.components.values() for change in work.changes]
    return any(change.action == "update" and change.namespace == names.RUNNER_NAMESPACE for change in changes)


def labels(survey: Survey) -> Iterator[Consequence]:
    """Say which `runs-on` labels vanish, with the jobs that run on each, and which appear."""
    installed, wanted = survey.installed_releases(arc.SCALE_SET_CHART), survey.wanted_releases(arc.SCALE_SET_CHART)
    before = {arc.runs_on_label(each.values) or each.name: each.values.get("githubConfigUrl") for each in installed}
    after = {arc.runs_on_label(each.values) or each.name: each.values.get("githubConfigUrl") for each in wanted}
    urls = before | after
    serves_several = len(set(urls.values())) > 1

    def spelt(label: str) -> str:
        return f"{label} for {urls[label]}" if serves_several else label

    if vanishing := before.keys() - after.keys():
        jobs: Counter[str] = Counter()
        for pod in arc.runner_pods(survey.live):
            jobs[arc.scale_set_name(pod["metadata"]["labels"].get(arc.SCALE_SET_LABEL, ""))] += 1
        named = listed(f"{spelt(each)} ({count(jobs[arc.scale_set_name(each)], 'running job')})" for each in vanishing)
        yield Consequence("label-vanishes", f"runs-on labels vanish, and jobs that ask for them will queue: {named}")
    if appearing := after.keys() - before.keys():
        yield Consequence("label-appears", f"runs-on labels appear: {listed(map(spelt, appearing))}")


def kept_scale_sets(survey: Survey) -> Iterator[tuple[str, Mapping[str, Any], Mapping[str, Any]]]:
    """Yield the label, the installed values and the wanted values of each scale set that stays."""
    installed = {arc.runs_on_label(each.values): each.values for each in survey.installed_releases(arc.SCALE_SET_CHART)}
    for release in survey.wanted_releases(arc.SCALE_SET_CHART):
        if (label := arc.runs_on_label(release.values)) and label in installed:
            yield label, installed[label], release.values


def extra_labels(survey: Survey) -> Iterator[Consequence]:
    """Say when a scale set's extra labels change, since ARC sends them to GitHub only when it registers the set."""
    changed = [
        label
        for label, before, after in kept_scale_sets(survey)
        if set(before.get("scaleSetLabels") or ()) != set(after.get("scaleSetLabels") or ())
    ]
    if changed:
        message = (
            f"GitHub keeps the old `labels` of scale sets that exist: {listed(changed)}. To register the new ones, "
            f"run `kubectl -n {names.RUNNER_NAMESPACE} delete autoscalingrunnerset NAME` for each, and deploy again"
        )
        yield Consequence("labels-not-registered", message)


def changed_hooks(survey: Survey) -> Iterator[Consequence]:
    """Name the labels whose new jobs get other container hooks."""
    changes: dict[tuple[str, str], list[str]] = {}
    for label, before, after in kept_scale_sets(survey):
        old, new = arc.hooks_source(before), arc.hooks_source(after)
        if old and new and old != new:
            changes.setdefault((old, new), []).append(label)
    for (old, new), changed in changes.items():
        message = f"the container hooks change from `{old}` to `{new}` for new jobs of {listed(changed)}. "
        message += "Running jobs keep theirs"
        if new == "osdc":
            message += (
                ". OSDC's apply a container's options or fail the job, where the others ignore them; "
                "`osdc check --workflows DIR` names the jobs that would fail"
            )
        elif old == "osdc":
            message += ", but one that is still waiting for a new node fails"
        yield Consequence("hooks-change", f"{message}. For no change, write `arc.hooks_source: {old}`")


def hooks_not_installed(survey: Survey) -> Iterator[Consequence]:
    """Refuse to give scale sets our hooks before the nodes have them, since none of their agents would start."""
    if not any(arc.hooks_source(each.values) == "osdc" for each in survey.wanted_releases(arc.SCALE_SET_CHART)):
        return
    for component in survey.rendering.components if survey.rendering else ():
        has_installer = any(identify(item) == arc.HOOKS_INSTALLER for item in component.objects)
        if has_installer and component.name not in survey.components and not survey.live.get(*arc.HOOKS_INSTALLER):
            message = f"no agent would start, since '{component.name}' has not yet put the container hooks on the nodes"
            yield Consequence("hooks-missing", f"{message}. Run `osdc deploy {survey.target.cluster.id}`", blocks=True)


def has_privileged_container(values: Mapping[str, Any]) -> bool:
    spec = (values.get("template") or {}).get("spec") or {}
    containers = [*(spec.get("initContainers") or ()), *(spec.get("containers") or ())]
    return any((container.get("securityContext") or {}).get("privileged") for container in containers)


def root_on_nodes(survey: Survey) -> Iterator[Consequence]:
    """Name the labels whose jobs become root on their nodes with this plan."""
    before = {
        each.name for each in survey.installed_releases(arc.SCALE_SET_CHART) if has_privileged_container(each.values)
    }
    gaining = [
        arc.runs_on_label(each.values) or each.name
        for each in survey.wanted_releases(arc.SCALE_SET_CHART)
        if has_privileged_container(each.values) and each.name not in before
    ]
    if gaining:
        yield Consequence("root-on-nodes", f"jobs of these labels will be root on their nodes: {listed(gaining)}")


def reopened(survey: Survey) -> Iterator[Consequence]:
    """Say which scale sets the deploy opens again after a drain."""
    drained = []
    for change in survey.changes(arc.SCALE_SET[1], "update"):
        if any(field.path == "spec.maxRunners" and field.before == 0 for field in change.fields):
            drained.append(change.name)
    if drained:
        yield Consequence("drain-ends", f"drained scale sets take jobs again: {listed(drained)}")


def controller_version(survey: Survey) -> Iterator[Consequence]:
    """Guard against ARC's controller, which deletes every scale set whose minor version is not its own."""
    controllers = survey.wanted_releases(arc.CONTROLLER_CHART)
    for version in {each.chart.version for each in controllers}:
        yield from _behind_controller(survey, version)
    if not controllers:
        yield from _ahead_of_controller(survey)


def _behind_controller(survey: Survey, version: str) -> Iterator[Consequence]:
    """Check the live scale sets against the controller version that the plan installs."""
    upgrading = {each.name: each.chart.version for each in survey.wanted_releases(arc.SCALE_SET_CHART)}
    leaving = {each.name for each in survey.doomed_releases()}
    handled, lost = [], []
    for scale_set in survey.live.find(*arc.SCALE_SET):
        if _same_minor(scale_set["metadata"].get("labels", {}).get(arc.VERSION_LABEL, version), version):
            continue
        release = owning_release(scale_set) or ""
        if release in leaving or _same_minor(upgrading.get(release, ""), version):
            handled.append(name_of(scale_set))
        else:
            lost.append(name_of(scale_set))
    if lost:
        cluster_id = survey.target.cluster.id
        message = (
            f"ARC {version} would delete these scale sets of another minor version, which this plan does not "
            f"upgrade: {listed(lost)}. Run `osdc drain-runners {cluster_id}`, then `osdc deploy {cluster_id}`, "
            "which upgrades the controller and then its scale sets; remove any that are no longer configured first"
        )
        yield Consequence("arc-version", message, blocks=True)
    elif handled:
        message = f"ARC {version} deletes {count(len(handled), 'scale set')}, which the deploy then creates again"
        yield Consequence("arc-version", f"{message}. Drain first, or it has to wait for their jobs")


def _ahead_of_controller(survey: Survey) -> Iterator[Consequence]:
    """Check the scale sets that the plan installs against the live controller, which it leaves as it is."""
    versions = {each.chart.version for each in survey.wanted_releases(arc.SCALE_SET_CHART)}
    controller = survey.live.release(*arc.CONTROLLER_RELEASE) if versions else None
    for version in versions:
        if controller and not _same_minor(version, controller.version):
            message = f"the controller is at {controller.version}, and would delete scale sets of version {version}"
            yield Consequence("arc-version", f"{message}. Run `osdc deploy {survey.target.cluster.id}`", blocks=True)


def _same_minor(first: str, second: str) -> bool:
    return version_numbers(first)[:2] == version_numbers(second)[:2]


_WORDS = {"cpu": "vcpu", "memory": "memory", "ephemeral-storage": "disk", names.GPU_LABEL: "gpu"}


def resized(survey: Survey) -> Iterator[Consequence]:
    """Say which labels' jobs get another size, such as `memory 32Gi → 60Gi`."""
    if not touches_scale_sets(survey):
        return
    live = live_pods(survey)
    for release, planned in planned_pods(survey).items():
        before, after = _job_size(live[release]) if release in live else {}, _job_size(planned)
        changed = [word for word in after if word in before and before[word] != after[word]]
        if changed:
            steps = ", ".join(f"{word} {before[word]} → {after[word]}" for word in changed)
            yield Consequence("runner-resized", f"new jobs of {planned.label} get {steps}")


def _job_size(pods: ScaleSetPods) -> dict[str, str]:
    """Return what the container in which the steps run asks for."""
    if not pods.job_container:
        return {}
    requests = pods.job_container.get("resources", {}).get("requests", {})
    return {word: str(requests.get(resource, 0)) for resource, word in _WORDS.items()}


_POOL = karpenter.POOL[1]


def without_a_pool(survey: Survey) -> Iterator[Consequence]:
    """Block a plan after which a label's jobs would be taken from GitHub, and never get a node."""
    deleted = {change.name for change in survey.changes(_POOL, "delete")}
    if not (deleted or survey.changes(_POOL, "update") or touches_scale_sets(survey)):
        return
    pools_now = {name_of(pool): pool for pool in survey.live.find(*karpenter.POOL) if not is_terminating(pool)}
    pools_after = {name: pool for name, pool in pools_now.items() if name not in deleted}
    pools_after |= {name_of(pool): pool for pool in survey.wanted_objects(_POOL)}
    instances = InstanceFacts.load(survey.target.workspace.root)
    present, planned_pools = Pools(pools_now.values(), instances), Pools(pools_after.values(), instances)
    planned, leaving = planned_pods(survey), {release.name for release in survey.doomed_releases()}
    # What a script will make of its scale sets or pools cannot be seen.
    scripted = {name: work.module.family for name, work in survey.components.items() if has_script(work.steps)}
    stranded = []
    for release, now in live_pods(survey).items():
        after = planned.get(release, now)
        # One that is only drained will be opened again, and then needs its pool.
        is_closed_for_good = release in planned and not after.is_open
        if release in leaving or now.component in scripted or is_closed_for_good:
            continue
        if present.run(now) and not planned_pools.run(after):
            stranded.append(after.label)
    if stranded:
        is_part_of_a_script = any(work.module.resolution == "delegated" for work in survey.components.values())
        may_be_mended = is_part_of_a_script or NODEPOOLS in scripted.values()
        message = (
            f"no pool could run the jobs of {listed(stranded)} any more. Change the pools and their runners together, "
            f"with `osdc deploy {survey.target.cluster.id}`, or remove those runners first"
        )
        yield Consequence("labels-stranded", message, blocks=not may_be_mended)


class Pools:
    """A cluster's pools, as far as they decide where a pod can run."""

    def __init__(self, pools: Iterable[Manifest], instances: InstanceFacts) -> None:
        nodes = []
        for pool in pools:
            labels = karpenter.pool_labels(pool)
            instance = instances.get(labels.get(karpenter.INSTANCE_TYPE_LABEL, ""))
            if instance:
                labels.setdefault(names.GPU_COUNT_LABEL, str(instance.gpus))
            nodes.append((instance, labels, pool["spec"]["template"]["spec"].get("taints") or ()))
        self._finder = PoolFinder(nodes)

    def run(self, pods: ScaleSetPods) -> bool:
        """Tell whether each of a scale set's pods has a pool that would run it."""
        specs = filter(None, (pods.runner, pods.job))
        return all(any(_fits(spec, instance) for instance in self._finder.accepting(spec)) for spec in specs)


def _fits(pod: Manifest, instance: InstanceType | None) -> bool:
    """Tell whether a node would have room for the pod. DaemonSets are left out, since `check` has counted those."""
    if instance is None:
        return True
    room, request = allocatable(instance), pod_request(pod)
    return request.cpu_m <= room.cpu_m and request.memory_mib <= room.memory_mib and request.gpus <= room.gpus


def outdated_scale_sets(survey: Survey) -> Iterator[Consequence]:
    """Name the scale sets that ARC has shut down for their runner version, and whether this plan cures that."""
    wanted = {release.name: release.values for release in survey.wanted_releases(SCALE_SET_CHART)}
    if not wanted:
        return
    cured: list[str] = []
    stuck: list[str] = []
    for live in filter(is_outdated, survey.live.find(*SCALE_SET, names.RUNNER_NAMESPACE)):
        values = wanted.get(release_of(live))
        if values is None:
            continue
        if agent_images(values) == agent_images(live["spec"]):
            stuck.append(name_of(live))
        else:
            cured.append(name_of(live))
    if cured:
        yield Consequence("runner-outdated", f"scale sets in the phase Outdated get another image: {listed(cured)}")
    if stuck:
        advice = outdated_advice(survey.target.cluster.id)
        yield Consequence("runner-outdated", f"scale sets stay in the phase Outdated: {listed(stuck)}. {advice}")


def behind_latest_release(survey: Survey) -> Iterator[Consequence]:
    """Warn if the pinned or locked runner is older than GitHub's latest."""
    if not survey.wanted_releases(SCALE_SET_CHART):
        return
    target, pin = survey.target, survey.target.cluster.arc.runner_image_tag
    tag = pin or target.runner_image.locked_tag()
    if not (tag and is_githubs_numbering(tag)):
        return
    try:
        latest = target.runner_image.latest_tag
    except DeployError as error:
        yield Consequence("unproved", f"runner {tag} may be out of date: {error}")
        return
    if is_behind(tag, latest):
        remedy = "Raise arc.runner_image_tag" if pin else f"Run: osdc update-runner-image {target.cluster.id}"
        message = f"the runner is {'pinned' if pin else 'locked'} at {tag}, and GitHub has released {latest}"
        yield Consequence("runner-behind", f"{message}; it stops giving jobs to old runners. {remedy}")
