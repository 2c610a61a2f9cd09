"""OSDC's configuration: `clusters.yaml`, definitions and modules, as typed values that know their file and line."""

from ._catalog import Catalog
from ._cluster import BASE_SLOT, Cluster
from ._definition_files import load_definitions, load_fleets, load_runners
from ._definitions import RELEASE_CLASS, RUNNER_CLASS_LABEL, Fleet, FleetEntry, LegacyNodepool, Pool, Runner
from ._errors import ConfigError, OsdcError, UnknownClusterError, raise_for_errors
from ._findings import Finding, Position, did_you_mean
from ._graph import ComponentGraph
from ._lookup import format_value, lookup, tfvars
from ._model import Model, validate
from ._module import KUSTOMIZE_PHASE, NODEPOOLS, RUNNERS, SCRIPT_PHASE, TERRAFORM_PHASE, Module
from ._quantity import parse_quantity
from ._types import Arch, Count, Positive, is_bucket_name
from ._workspace import Workspace, find_root
from ._yaml_dump import dump_yaml, reads_as_text
from ._yaml_load import load_tree, parse_documents, read_file

__all__ = [
    "BASE_SLOT",
    "KUSTOMIZE_PHASE",
    "NODEPOOLS",
    "RELEASE_CLASS",
    "RUNNERS",
    "RUNNER_CLASS_LABEL",
    "SCRIPT_PHASE",
    "TERRAFORM_PHASE",
    "Arch",
    "Catalog",
    "Cluster",
    "ComponentGraph",
    "ConfigError",
    "Count",
    "Finding",
    "Fleet",
    "FleetEntry",
    "LegacyNodepool",
    "Model",
    "Module",
    "OsdcError",
    "Pool",
    "Position",
    "Positive",
    "Runner",
    "UnknownClusterError",
    "Workspace",
    "did_you_mean",
    "dump_yaml",
    "find_root",
    "format_value",
    "is_bucket_name",
    "load_definitions",
    "load_fleets",
    "load_runners",
    "load_tree",
    "lookup",
    "parse_documents",
    "parse_quantity",
    "raise_for_errors",
    "read_file",
    "reads_as_text",
    "tfvars",
    "validate",
]
