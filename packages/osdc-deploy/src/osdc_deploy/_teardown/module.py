"""Removing one module from a cluster."""

import time
from collections.abc import Callable, Mapping

from osdc_config._internal import BASE_SLOT

from .._builtin import karpenter
from .._core.consequences import ALLOW_DESTROY, Consequence
from .._core.errors import Cancelled, DeployError
from .._core.plan import Plan
from .._core.report import Report
from .._engine.deletion import await_gone, deletable, delete_all, deletion_of, labelled_items, labelled_releases
from .._engine.executors import terraform
from .._engine.executors.run import Run
from .._engine.review import review
from .._engine.survey import Survey, Work, survey_of
from .._target.audit import forget_module
from .._target.identity import verify_identity
from .._target.inventory import Item, delete_inventory, distinct, read_inventories
from .._target.lease import exclusive, operation
from .._target.lost import lost_by
from .._target.target import Target
from .terraform import module_named, plan_teardown, tear_down

_CRD = "apiextensions.k8s.io/v1", "CustomResourceDefinition"
# What a script or the reference implementation may have labelled, in the order in which they would be applied.
_SWEPT = {
    "v1": "Namespace ServiceAccount ConfigMap Secret PersistentVolumeClaim LimitRange ResourceQuota Service",
    "rbac.authorization.k8s.io/v1": "ClusterRole ClusterRoleBinding Role RoleBinding",
    "storage.k8s.io/v1": "StorageClass",
    "scheduling.k8s.io/v1": "PriorityClass",
    "node.k8s.io/v1": "RuntimeClass",
    "networking.k8s.io/v1": "NetworkPolicy",
    "policy/v1": "PodDisruptionBudget",
    "apps/v1": "Deployment DaemonSet StatefulSet",
    "batch/v1": "CronJob Job",
    "admissionregistration.k8s.io/v1": "ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding",
}
_SWEPT_KINDS = [(version, kind) for version, kinds in _SWEPT.items() for kind in kinds.split()]
_DELETION_SECONDS = 900


def _dependent(run: Run, item: Item, others: Mapping[Item, str]) -> str | None:
    """Name a component that has something in this Namespace, or of this definition. `others` are by their items."""
    if item.kind == "Namespace":
        return next((name for theirs, name in others.items() if theirs.namespace == item.name), None)
    if item.kind == _CRD[1] and (definition := run.kube.get(*item)):
        defined_kind = definition["spec"]["group"], definition["spec"]["names"]["kind"]
        return next((name for theirs, name in others.items() if theirs.key[:2] == defined_kind), None)
    return None


def _belongings(survey: Survey, run: Run) -> list[Item]:
    """Return what to delete: the module's inventory and whatever has its label, less what others still use."""
    stored = survey.inventories.get(run.module.name)
    listed = stored.items if stored else ()
    listed_keys = {item.key for item in listed}
    labelled = labelled_items(run.kube, run.module.name, [*_SWEPT_KINDS, _CRD, karpenter.NODE_CLASS, karpenter.POOL])
    if not stored:
        labelled += labelled_releases(run.kube, run.module.name)
    unlisted = [item for item in labelled if item.key not in listed_keys]
    others = {item: name for name, held in survey.inventories.items() if name != run.module.name for item in held.items}
    holders = {item.key: name for item, name in others.items()}
    items = []
    for item in deletable(run, distinct([*unlisted, *listed])):
        if user := holders.get(item.key) or _dependent(run, item, others):
            run.journal.note(Consequence("kept", f"{item.kind} {item.name} stays, because {user} uses it"))
        else:
            items.append(item)
    return items


def plan_removal(target: Target, module: str) -> Plan:
    """Work out what `remove_module` would delete. The module need not be listed or on disk. Writes nothing."""
    run = Run.start(target, module_named(target.workspace, module), is_applying=False)
    if run.module.spec.base or module == BASE_SLOT:
        raise DeployError(f"'{module}' is part of the base, which goes only with the cluster")
    verify_identity(target)
    survey = Survey(target, {module: Work(run)}, read_inventories(target))
    survey.doomed[module] = _belongings(survey, run) if target.exists() else []
    run.journal.record(*map(deletion_of, survey.doomed[module]))
    plan_teardown(run, module, lost_by(target, module))
    run.journal.note(*terraform.losses(run.journal.changes))
    if not (run.journal.changes or run.module.folders or module in survey.inventories):
        raise DeployError(f"there is no module '{module}', on disk or in {target.cluster.id}")
    if module in target.cluster.modules:
        run.journal.note(Consequence("still-listed", f"{module} is still listed, so the next deploy restores it"))
    if run.module.spec.on_removal:
        run.journal.note(Consequence("after-removal", run.module.spec.on_removal))
    return Plan(target.cluster.id, {module: run.journal.changes}, review(survey), survey=survey)


def remove_module(
    target: Target, module: str, *, confirm: Callable[[Plan], bool], allow_destroy: bool = False
) -> Report:
    """Delete a module's releases and objects, then destroy its terraform. After a failure, call it again.

    Raises Refused if something that stays needs it, or if data or another's object would go without `allow_destroy`.
    """
    with exclusive(target, "remove-module"):
        planned = plan_removal(target, module)
        started = time.monotonic()
        planned.require_allowed([ALLOW_DESTROY] if allow_destroy else [])
        if not confirm(planned):
            raise Cancelled("cancelled; nothing was changed")
        survey = survey_of(planned)
        items = survey.doomed[module]
        # With those that an earlier removal or prune has deleted, and that have not gone yet.
        earlier = survey.inventories[module].items if module in survey.inventories else ()
        objects = [*distinct([*items, *earlier]), *survey.doomed_release_objects()]
        run = Run.start(target, survey.components[module].module, is_applying=True)
        try:
            with operation(target, f"remove-module-{module}"):
                delete_all(run, items)
                # Their controllers may need what terraform is about to destroy.
                await_gone(run, objects, _DELETION_SECONDS)
                tear_down(run, module, planned.changes[module])
                if target.exists():
                    delete_inventory(target.kube, module)
                    forget_module(target.kube, module)
        except DeployError as error:
            error.report = Report(target.cluster.id, {module: run.journal.changes}, time.monotonic() - started)
            error.add_note(f"with {module} partially removed")
            raise
    return Report(target.cluster.id, {module: run.journal.changes}, time.monotonic() - started)
