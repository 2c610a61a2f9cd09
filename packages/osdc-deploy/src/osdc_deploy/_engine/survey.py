"""Everything that a plan has learnt of each component and of the cluster, for its review and for the apply."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from osdc_config._internal import Module
from osdc_generators import Change, HelmRelease, Manifest, Rendering, Step
from osdc_generators._internal import manifests_in, releases_in

from .._adapters.helm import InstalledRelease
from .._adapters.tofu import TofuPlan
from .._core.errors import DeployError
from .._core.plan import Plan
from .._target.inventory import Inventory, Item
from .._target.reader import ClusterReader
from .._target.target import Target
from .evaluation import Evaluation
from .executors.run import Run


@dataclass
class Work:
    """A component's run and its latest evaluation. One that is switched off, or is being removed, has no steps.

    `unchanged` has the steps in which a plan found nothing to do.
    """

    run: Run
    evaluation: Evaluation = field(default_factory=Evaluation)
    unchanged: list[Step] = field(default_factory=list)

    @property
    def module(self) -> Module:
        """The component that is being planned or applied."""
        return self.run.module

    @property
    def steps(self) -> Sequence[Step]:
        """The steps of its latest evaluation."""
        return self.evaluation.steps

    @property
    def changes(self) -> list[Change]:
        """The changes that have been recorded so far."""
        return self.run.journal.changes


@dataclass(frozen=True)
class Survey:
    """What the engine found while it made a plan.

    Attributes:
        components: The planned components, by name.
        inventories: Those of all deployed components, planned or not.
        rendering: The whole cluster as it is configured. A removal has none.
        terraform: The saved plans by slot, or None for a root that could not be planned yet.
        is_whole: Whether every component of the cluster was planned.
        doomed: What each planned component would lose.
        is_first: Whether the cluster does not exist yet.
    """

    target: Target
    components: Mapping[str, Work]
    inventories: Mapping[str, Inventory]
    rendering: Rendering | None = None
    terraform: Mapping[str, TofuPlan | None] = field(default_factory=dict)
    is_whole: bool = False
    doomed: dict[str, list[Item]] = field(default_factory=dict)
    is_first: bool = False

    @property
    def live(self) -> ClusterReader:
        """The cluster as it is now."""
        return ClusterReader(self.target)

    @property
    def changing_slots(self) -> list[str]:
        """The slots whose terraform will or may change."""
        return [slot for slot, saved in self.terraform.items() if saved is None or saved.changes]

    @cached_property
    def idle_usage(self) -> Mapping[str, Mapping[str, float]]:
        """What each component takes while no job runs. A removal leaves nothing of its module."""
        # The capacity tools are slow to import.
        from osdc_generators._internal.capacity import idle_usage

        return idle_usage(self.rendering) if self.rendering else {}

    def changes(self, kind: str, action: str) -> list[Change]:
        """Return the planned changes of one kind and action, in all components."""
        changes = [change for work in self.components.values() for change in work.changes]
        return [change for change in changes if change.kind == kind and change.action == action]

    def wanted_objects(self, kind: str) -> list[Manifest]:
        """Return the objects of one kind that the planned components describe."""
        return [item for item in manifests_in(self._steps()) if item["kind"] == kind]

    def wanted_releases(self, chart: str) -> list[HelmRelease]:
        """Return the releases of one chart that the planned components describe."""
        return [release for release in releases_in(self._steps()) if release.chart.name == chart]

    def installed_releases(self, chart: str) -> list[InstalledRelease]:
        """Return the planned components' releases of one chart, as they are now."""
        seen = [release for work in self.components.values() for release in work.run.live.seen_releases.values()]
        return [release for release in seen if release.chart == chart]

    def doomed_releases(self) -> list[InstalledRelease]:
        """Return the releases that would be uninstalled, as they are now."""
        releases = []
        for name, items in self.doomed.items():
            seen = self.components[name].run.live.seen_releases
            releases += [seen[item.namespace or "default", item.name] for item in items if item.is_release]
        return releases

    def doomed_release_objects(self) -> list[Item]:
        """Return the objects that would go with those releases."""
        return [Item.of(each) for release in self.doomed_releases() for each in release.deleted_objects]

    def _steps(self) -> list[Step]:
        return [step for work in self.components.values() for step in work.steps]


def survey_of(plan: Plan) -> Survey:
    """Return what the engine learnt while it made the plan. Raises DeployError for a plan that was built by hand."""
    if not isinstance(plan.survey, Survey):
        raise DeployError("the plan was not made by plan() on this Target")
    return plan.survey
