"""Terraform roots."""

import shutil
import tempfile
from collections.abc import Iterable

from osdc_generators import Change, TerraformRoot, unknowns_in

from .._errors import DeployError, ToolError
from .._results import DESTROYS_DATA, Consequence
from .run import Run

_IRREPLACEABLE = ("aws_eks_cluster", "aws_vpc", "aws_s3_bucket", "aws_efs_file_system", "aws_kms_key")


def _destructive(changes: Iterable[Change]) -> list[Change]:
    return [change for change in changes if change.action in ("delete", "replace")]


def _will_change(run: Run, slot: str) -> bool:
    if slot not in run.terraform:
        return run.target.outputs(slot) is None
    pending = run.terraform[slot]
    return pending is None or bool(pending.changed_outputs)


def diff(run: Run, root: TerraformRoot) -> None:
    if awaited := [slot for slot in root.reads if _will_change(run, slot)] or unknowns_in(dict(root.variables)):
        is_new = run.target.outputs(root.slot) is None
        run.terraform[root.slot] = None
        detail = f"known after deploy of {', '.join(awaited)}"
        run.record(Change("create" if is_new else "update", "terraform", root.slot, detail=detail))
        return
    run.progress("planning terraform")
    saved = run.terraform[root.slot] = run.target.tofu(root).plan(root)
    run.changes += saved.changes
    for change in _destructive(saved.changes):
        if change.kind in _IRREPLACEABLE:
            run.consequences.append(Consequence(DESTROYS_DATA, f"{change.name} would be destroyed, with all it holds"))


def apply(run: Run, root: TerraformRoot) -> None:
    """Applies the saved plan, so that what was confirmed is what happens."""
    tofu, saved = run.target.tofu(root), run.terraform.get(root.slot)
    if saved is None:
        run.progress("planning terraform")
        saved = tofu.plan(root)
        if surprises := _destructive(saved.changes):
            listed = ", ".join(f"{change.action} {change.name}" for change in surprises)
            raise DeployError(f"the plan could not show that terraform would {listed}. Deploy again to review it")
    if saved.changes:
        run.progress(f"applying {len(saved.changes)} terraform changes")
        try:
            tofu.apply(saved, run.progress)
        except ToolError:
            if unsaved := tofu.unsaved_state():
                # The work folder is about to go, and this is the only record of what was created.
                kept = shutil.copy(unsaved, tempfile.mkdtemp(prefix="osdc-state-"))
                run.warn(f"the state of '{root.slot}' could not be uploaded; push {kept} with `tofu state push`")
            raise
        run.changes += saved.changes
    run.terraform.pop(root.slot, None)
    run.target.forget(root.slot)
