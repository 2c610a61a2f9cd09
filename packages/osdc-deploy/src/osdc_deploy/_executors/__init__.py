"""How each kind of step is compared with a cluster and applied to it. No component is known here by name."""

from collections.abc import Callable
from typing import Any, NamedTuple

from osdc_generators import (
    Action,
    HelmRelease,
    Objects,
    OperatorSecret,
    ReleaseGroup,
    Script,
    TerraformRoot,
)

from . import custom, objects, releases, terraform
from .run import Run


class Executor(NamedTuple):
    """Both record what they find in the Run; `diff` writes nothing."""

    diff: Callable[[Run, Any], None]
    apply: Callable[[Run, Any], None]


EXECUTORS: dict[type, Executor] = {
    TerraformRoot: Executor(terraform.diff, terraform.apply),
    Objects: Executor(objects.diff, objects.apply),
    OperatorSecret: Executor(objects.diff_secret, objects.require_secret),
    HelmRelease: Executor(releases.diff, releases.apply),
    ReleaseGroup: Executor(releases.diff_group, releases.apply_group),
    Script: Executor(custom.diff_script, custom.run_script),
    Action: Executor(custom.diff_action, custom.apply_action),
}
