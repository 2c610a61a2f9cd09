"""One runner module's scale sets as files, for scripts that install them."""

from pathlib import Path

from osdc_config import RUNNERS, load_definitions, load_runners, raise_for_errors
from osdc_generators import Blueprint, Context

from ._errors import DeployError
from ._executors.run import Run
from ._export import replace_output
from ._target import Target


def generate_arc_runners(target: Target) -> list[Path]:
    """Write one runner module's scale sets, two documents each. Honours the `ARC_RUNNERS_*` location variables.

    Unless `arc.runner_image_tag` is set, this reads the cluster's runner-image lock and may add to it.
    """
    environ, workspace = target.environ, target.workspace
    if (template := environ.get("ARC_RUNNERS_TEMPLATE")) and Path(template).is_file():
        hint = "Change the values in a module.py that wraps arc-runners."
        raise DeployError(f"ARC_RUNNERS_TEMPLATE is not supported: scale sets are built as data, not text. {hint}")
    module = workspace.catalog.get(environ.get("ARC_RUNNERS_MODULE_NAME") or RUNNERS)
    folders = [folder.path / "defs" for folder in module.definition_folders() or module.folders[:1]]
    if chosen := environ.get("ARC_RUNNERS_DEFS_DIR"):
        folders = [Path(chosen)]
    output = Path(environ.get("ARC_RUNNERS_OUTPUT_DIR") or workspace.root / "modules" / module.name / "generated")
    if output.resolve() in [folder.resolve() for folder in folders]:
        raise DeployError(f"the output would overwrite the definitions in {output}")
    blueprint = Blueprint(workspace, target.cluster.id)
    runners, findings = load_definitions(folders, load_runners)
    # A broken fleet file could hide a region exclusion.
    raise_for_errors([*findings, *blueprint.definitions.findings])
    context = Context(blueprint, module, Run(target, module, is_applying=True))
    return replace_output(output, {f"{each.runner.name}.yaml": each.to_yaml() for each in context.scale_sets(runners)})
