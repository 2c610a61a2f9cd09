"""From a merged map to a Cluster, deciding what each top-level block is."""

from typing import Any

from ._catalog import Catalog
from ._cluster import Cluster
from ._errors import ConfigError
from ._findings import Finding, did_you_mean
from ._fleet_settings import NodepoolModuleSettings, RunnerModuleSettings
from ._merge import BASE_KEYS
from ._model import Model, model_within, validate
from ._module import NODEPOOLS, RUNNERS, Module
from ._tree import Tree

_DERIVED = ("id", "nodepool_variants", "runner_variants", "other_blocks")
_VARIANTS: dict[str | None, tuple[str, type[Model]]] = {
    NODEPOOLS: ("nodepool_variants", NodepoolModuleSettings),
    RUNNERS: ("runner_variants", RunnerModuleSettings),
}
_KEYS = [key for key in Cluster.keys_in_file() if key not in _DERIVED]


def _blocks_holding(key: str) -> list[str]:
    blocks = []
    for name, field in Cluster.model_fields.items():
        block = model_within(field.annotation)
        if block and name not in _DERIVED and key in block.keys_in_file():
            blocks.append(field.alias or name)
    return blocks


def _unknown_block(key: str, tree: Tree, catalog: Catalog) -> Finding:
    position = tree.origins.get(key)
    if blocks := _blocks_holding(key):
        hint = f"Move it under {' or '.join(repr(block) for block in blocks)}."
        return Finding.error("misplaced-key", f"'{key}' is not read at this level", position, hint)
    if near := did_you_mean(key, {*_KEYS, *BASE_KEYS, *catalog.names()} - {key}, cutoff=0.8):
        return Finding.error("unknown-key", f"unknown key '{key}'", position, near)
    hint = "Name it after its module, or set 'config_block' in that module's module.yaml."
    return Finding.warning("unknown-block", f"nothing in OSDC reads '{key}'", position, hint)


def _variant(model: type[Model], key: str, block: Any, module: Module, tree: Tree) -> Model:
    if not isinstance(block, Tree):
        raise ConfigError(Finding.error("invalid-value", f"'{key}' must hold keys and values", tree.origins.get(key)))
    if module.has_own_phase:
        # The module's own code may read further keys.
        ours = Tree(block.start)
        ours.take(block, [name for name in block if name in model.model_fields])
        block = ours
    return validate(model, block, key)


def resolve_cluster(cluster_id: str, merged: Tree, catalog: Catalog) -> tuple[Cluster | None, list[Finding]]:
    """The cluster, or None if it cannot be built, and everything that was found on the way."""
    findings: list[Finding] = []
    tree = Tree(merged.start)
    tree.take(merged, [key for key in merged if key in _KEYS])
    tree.update(id=cluster_id, nodepool_variants={}, runner_variants={}, other_blocks={})
    for key, block in merged.items():
        if key in _KEYS:
            continue
        tree["other_blocks"][key] = block
        respelt = key.replace("-", "_") in _KEYS or key.replace("_", "-") in _KEYS
        module = None if respelt else catalog.owner_of_block(key)
        if module is None:
            findings.append(_unknown_block(key, merged, catalog))
        elif module.family in _VARIANTS:
            field, model = _VARIANTS[module.family]
            try:
                tree[field][module.name] = _variant(model, key, block, module, merged)
            except ConfigError as error:
                findings += error.findings
    try:
        return validate(Cluster, tree), findings
    except ConfigError as error:
        return None, [*findings, *error.findings]
