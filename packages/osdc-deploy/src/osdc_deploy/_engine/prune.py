"""Keeping each component's inventory, rebuilding one that is lost, and pruning what has left it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from osdc_generators import Manifest, Rendering, names
from osdc_generators._internal import AGENT_POLICY_PREFIX, POLICY, POLICY_BINDING, unknowns_in

from .._adapters.helm import is_record
from .._adapters.kube import FIELD_MANAGER, deletion_problem, labels_of
from .._builtin import arc, karpenter
from .._core.consequences import Consequence
from .._core.errors import DeployError, TimedOut
from .._core.wording import count
from .._target.audit import was_deployed
from .._target.inventory import Inventory, Item, delete_inventory, distinct, write_inventory
from .._target.target import Target
from .deletion import (
    await_gone,
    deletable,
    delete_all,
    deletion_of,
    labelled_items,
    lingering,
    objects_of_releases,
    waits_for_jobs,
)
from .executors import executor_of, items_in
from .executors.scripts import has_script
from .ownership import belongs_to, writers_of
from .review.nodes import taint_carriers
from .survey import Survey, Work

_Keys = set[tuple[str, ...]]


class Ledger:
    """The inventories during one plan or apply."""

    def __init__(self, rendering: Rendering, components: Mapping[str, Work], stored: Mapping[str, Inventory]) -> None:
        self._rendering = rendering
        self._components = components
        self._stored = dict(stored)
        # What the prune has left of each component: on purpose, and because of a finalizer.
        self._kept: dict[str, list[Item]] = {}
        self._lingering: dict[str, dict[Item, Manifest]] = {}

    def claim(self, work: Work, also: Iterable[Item] = ()) -> None:
        """Record what the component is about to apply, so that a run that is killed halfway leaves nothing unlisted.

        What is `also` recorded, and is not among the component's steps, is the next prune's to delete.
        """
        if work.run.target.exists():
            named = [item for item in items_in(work.steps) if not unknowns_in(item)]
            stored = self._stored.get(work.module.name)
            self._store(work, [*self._held(work), *also, *named], stored.idle if stored else None)

    def plan_prune(self) -> dict[str, list[Item]]:
        """Record in each component's journal what a prune would delete, and return those items by component."""
        doomed = {}
        for name, work in self._components.items():
            doomed[name] = self._doomed(work)
            work.run.journal.record(*(deletion_of(item, self._reason(work)) for item in doomed[name]))
            for item, live in lingering(work.run, self._stale(work)).items():
                work.run.journal.note(Consequence("still-deleting", deletion_problem(live)))
                if not waits_for_jobs(live):
                    work.run.journal.record(deletion_of(item, "begun earlier"))
        return doomed

    def prune(self, survey: Survey) -> None:
        """Delete what has left each component, once all else is applied.

        Only what the plan showed is deleted. If there is more, it stays, and DeployError is raised at the end. So is
        TimedOut if a finalizer holds something up.
        """
        # From the last component to the first, so that scale sets go before their pools.
        backwards = list(reversed(list(self._components.values())))
        # What is switched off comes last, when no pool that is to be deleted still has its taint.
        surprises = []
        for work in sorted(backwards, key=self._is_disabled):
            if work.run.target.exists():
                surprises += self._prune_component(work, survey)
        for work in backwards:
            self._await_finalizers(work, survey)
        if surprises:
            listed = ", ".join(f"{item.kind} {item.name}" for item in surprises)
            raise DeployError(f"the plan could not show that {listed} would be deleted. Deploy again to review it")

    def _prune_component(self, work: Work, survey: Survey) -> list[Item]:
        """Prune one component, and return the items that stay because the plan did not show them."""
        run, name = work.run, work.module.name
        doomed, shown = self._doomed(work), {item.key for item in survey.doomed[name]}
        surprises = [item for item in doomed if item.key not in shown]
        if doomed and self._is_disabled(work) and (carriers := taint_carriers(run.kube, self._stored[name])):
            run.warn(f"kept, because {', '.join(carriers[:3])} still carry its startup taint; deploy again later")
            return surprises
        going = [item for item in doomed if item.key in shown]
        # Once a release is uninstalled, nothing else remembers its objects.
        leaving = [*self._stale(work), *objects_of_releases(run, going)]
        delete_all(run, going, self._reason(work))
        self._kept[name] = [*items_in(work.steps), *surprises, *self._awaiting_a_new_owner(work)]
        self._lingering[name] = lingering(run, leaving)
        self._settle(work, survey)
        return surprises

    def _await_finalizers(self, work: Work, survey: Survey) -> None:
        """Wait for what has been deleted, and then take it off the inventory. What waits for jobs stays on it."""
        held = self._lingering.get(work.module.name, {})
        if awaited := [item for item, live in held.items() if not waits_for_jobs(live)]:
            try:
                await_gone(work.run, awaited, work.run.target.switches.prune_seconds)
            except TimedOut as error:
                remedy = "Mend the controller of that finalizer, or take the finalizer off; then deploy again"
                raise TimedOut(f"{error}. It stays in the inventory of {work.module.name}. {remedy}") from error
            self._lingering[work.module.name] = lingering(work.run, held)
            self._settle(work, survey)

    def _settle(self, work: Work, survey: Survey) -> None:
        """Store what a prune has left of the component."""
        name = work.module.name
        remaining = [*self._kept[name], *self._lingering[name]]
        if remaining or not self._is_disabled(work):
            self._store(work, remaining, survey.idle_usage.get(name, {}))
        elif name in self._stored:
            delete_inventory(work.run.kube, name)

    def _is_disabled(self, work: Work) -> bool:
        return work.module in self._rendering.blueprint.graph.disabled

    def _reason(self, work: Work) -> str:
        return "switched off" if self._is_disabled(work) else "no longer configured"

    def _held(self, work: Work) -> Iterable[Item]:
        """Return what the component has put in the cluster, and is this run's to prune."""
        inventory = self._stored.get(work.module.name)
        stored = inventory.items if inventory else ()
        if work.module.resolution == "delegated":
            # The inventory is that of the deploy which runs the script.
            theirs = {item.key for item in stored}
            return [item for item in found_by_label(work) if item.key not in theirs]
        if _is_delegating(work) and work.module.definition_folders():
            # A script that takes over definitions takes over their pruning.
            return [item for item in stored if not _comes_from_a_definition(item)]
        return stored or found_by_label(work)

    def _wanted_in_this_run(self) -> _Keys:
        return {item.key for work in self._components.values() for item in items_in(work.steps)}

    def _wanted_by_other_components(self) -> _Keys:
        others = [each for each in self._rendering.components if each.name not in self._components]
        return {item.key for component in others for item in items_in(component.steps)}

    def _doomed(self, work: Work) -> list[Item]:
        """Return what a prune of the component has to delete."""
        stale = self._stale(work)
        return deletable(work.run, stale) if stale else []

    def _stale(self, work: Work) -> list[Item]:
        """Return what the component holds and nothing wants any more; nothing while its own list is incomplete."""
        listed = items_in(work.steps)
        is_complete = all(executor_of(step).lists_all_items for step in work.steps) and not unknowns_in(listed)
        if not (is_complete and work.run.target.exists()):
            return []
        own = {item.key for item in listed}
        stale = [item for item in self._held(work) if item.key not in own]
        if not stale:
            return []
        # A definition that has moved to another module is that module's to take over.
        wanted = self._wanted_in_this_run() | self._wanted_by_other_components()
        return [item for item in stale if item.key not in wanted]

    def _awaiting_a_new_owner(self, work: Work) -> list[Item]:
        """Return the component's items that have moved to a component which has not taken them over yet."""
        others = [inventory for name, inventory in self._stored.items() if name != work.module.name]
        taken_over = {item.key for inventory in others for item in inventory.items}
        waiting = self._wanted_by_other_components() - taken_over
        return [item for item in self._held(work) if item.key in waiting]

    def _store(self, work: Work, items: Iterable[Item], idle: Mapping[str, float] | None) -> None:
        module = work.module
        inventory = Inventory(
            component=module.name,
            cluster=work.run.target.cluster.id,
            items=distinct(items),
            provides=tuple(sorted(module.lineage)),
            requires=module.spec.requires,
            startup_taint=module.spec.startup_taint or "",
            finalizes=tuple((each.api_version, each.kind) for each in module.spec.finalizes),
            idle=idle,
        )
        if inventory != self._stored.get(module.name) and module.resolution != "delegated":
            write_inventory(work.run.kube, inventory)
            self._stored[module.name] = inventory


def _comes_from_a_definition(item: Item) -> bool:
    """Tell whether an item is a pool, a scale set, or what goes with either."""
    if item.is_release:
        return arc.is_scale_set_release(item.name, item.namespace)
    if item.kind == "ConfigMap":
        return arc.is_hook(item.name, item.namespace)
    if (item.api_version, item.kind) in (POLICY, POLICY_BINDING):
        return item.name.startswith(AGENT_POLICY_PREFIX)
    return (item.api_version, item.kind) in (karpenter.POOL, karpenter.NODE_CLASS)


def _is_delegating(work: Work) -> bool:
    """Tell whether a module of pools or runners leaves their deploy to a script."""
    return bool(work.module.family) and has_script(work.steps)


def found_by_label(work: Work) -> list[Item]:
    """Find the pools and scale sets of the reference implementation or a delegate, which keep no inventory."""
    if not work.module.family or _is_delegating(work):
        return []
    kinds = ("v1", "ConfigMap"), POLICY, POLICY_BINDING, karpenter.NODE_CLASS, karpenter.POOL
    return [item for item in labelled_items(work.run.kube, work.module.name, kinds) if _comes_from_a_definition(item)]


def rebuild_inventories(
    target: Target, components: Mapping[str, Work], stored: Mapping[str, Inventory]
) -> dict[str, Inventory]:
    """Return an inventory for each component that has objects and no inventory, and note that in its journal."""
    # What a script has applied is the script's to prune.
    lacking = {
        name: work
        for name, work in components.items()
        if name not in stored and not has_script(work.steps) and work.module.resolution != "delegated"
    }
    # The search takes a request for every kind, so it is not made for what is new, or base and switched off.
    suspects = [work.module for work in lacking.values() if work.steps or not work.module.spec.base]
    if not (target.exists() and any(was_deployed(target.kube, module) for module in suspects)):
        return {}
    items = defaultdict(list)
    for live in target.kube.find_in_every_kind(selector=f"{names.MODULE_LABEL} in ({','.join(lacking)})"):
        component = labels_of(live)[names.MODULE_LABEL]
        if item := _item_of(live, component):
            items[component].append(item)
    for name, labelled in items.items():
        # What the reference implementation left has the label too, but another writer.
        labelled.extend(found_by_label(lacking[name]))
    rebuilt = {name: Inventory(name, target.cluster.id, distinct(found)) for name, found in items.items()}
    for name, inventory in rebuilt.items():
        found = count(len(inventory.items), "object")
        message = f"the inventory of {name} is missing, and is rebuilt from the labels of {found}"
        lacking[name].run.journal.note(Consequence("inventory-rebuilt", message))
    return rebuilt


def _item_of(live: Manifest, component: str) -> Item | None:
    if is_record(live):
        return Item.of_release(labels_of(live)["name"], live["metadata"]["namespace"])
    # A chart's definitions have our label, and are in no inventory.
    is_applied = FIELD_MANAGER in writers_of(live) and live["kind"] != "CustomResourceDefinition"
    return Item.of(live) if is_applied and belongs_to(live, component) else None
