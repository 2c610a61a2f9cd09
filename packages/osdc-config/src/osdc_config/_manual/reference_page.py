"""The reference of every key, as Markdown."""

from collections.abc import Iterator
from typing import Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from .._cluster import DERIVED_KEYS, Cluster, whole_cluster
from .._definitions.fleets import Fleet, FleetEntry, LegacyNodepool
from .._definitions.runners import Runner, ServiceResources
from .._definitions.warm_hours import WarmHours
from .._instance_overrides import InstanceOverride
from .._modules.module import DeclaredDaemonSet, DeclaredPods, FinalizedKind, ModuleSpec
from .._schema.model import Model, model_within
from .._settings.arc_runners import AdditionalOrg, RunnerModuleSettings
from .._settings.merge import CLUSTER_ONLY_KEYS
from .._settings.nodepools import NodepoolModuleSettings

_INTRODUCTION = """# Reference

Every key, with its built-in value. [Clusters](configuration.md) says how values merge, and
[Fleets and runners](definitions.md) how definitions work together. `osdc schema --markdown` prints this page.
"""
_FILES: dict[str, dict[str, type[Model]]] = {
    "clusters.yaml": {
        "A cluster": Cluster,
        "An entry of additional_orgs": AdditionalOrg,
        "nodepools-*": NodepoolModuleSettings,
        "arc-runners-*": RunnerModuleSettings,
    },
    "Definitions": {
        "fleet": Fleet,
        "A fleet's entry": FleetEntry,
        "nodepool": LegacyNodepool,
        "runner": Runner,
        "runner.service_resources": ServiceResources,
        "An entry of warm_hours": WarmHours,
    },
    "module.yaml": {
        "A module": ModuleSpec,
        "An entry of daemon_sets": DeclaredDaemonSet,
        "An entry of base_pods": DeclaredPods,
        "An entry of finalizes": FinalizedKind,
    },
    "instance-types.yaml": {"An entry of instance_types": InstanceOverride},
}


def _built_in(field: FieldInfo) -> str:
    """Format a field's default for its cell in the table."""
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    if value is None or value in ("", (), {}):
        return ""
    if isinstance(value, tuple):
        return f"`[{', '.join(value)}]`"
    if isinstance(value, bool):
        return f"`{str(value).lower()}`"
    return f"`{value}`"


def _sections(title: str, model: type[Model]) -> Iterator[str]:
    """Yield the lines of one model's table, then those of each block that it holds."""
    yield f"### {title}\n\n{model.purpose()}\n\n| Key | Built-in | Meaning |\n|---|---|---|"
    blocks = {}
    is_cluster = model is Cluster
    fields = (whole_cluster() if is_cluster else model).model_fields
    # Required keys come first.
    for name, field in sorted(fields.items(), key=lambda item: not item[1].is_required()):
        key = field.alias or name
        if is_cluster and key in DERIVED_KEYS:
            continue
        block = model_within(field.annotation)
        is_block = block is field.annotation
        if block and is_block:
            blocks[key if is_cluster else f"{title}.{key}"] = block
            continue
        meaning = model.describe(name)
        if get_origin(field.annotation) is Literal:
            meaning += f" One of {', '.join(f'`{choice}`' for choice in get_args(field.annotation))}."
        if is_cluster and key in CLUSTER_ONLY_KEYS:
            meaning += " Not under `defaults`."
        yield f"| `{key}` | {_built_in(field)} | {meaning} |"
    yield ""
    for key, block in blocks.items():
        yield from _sections(key, block)


def reference_page() -> str:
    """Return the text of `docs/reference.md`."""
    lines = [_INTRODUCTION]
    for file, models in _FILES.items():
        lines.append(f"## {file}\n")
        for title, model in models.items():
            lines += _sections(title, model)
    return "\n".join(lines)
