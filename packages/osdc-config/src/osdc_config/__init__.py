"""OSDC's configuration: `clusters.yaml`, definitions and modules, as typed values that know their file and line."""

from ._catalog import Catalog
from ._cluster import BASE_SLOT, Cluster
from ._definition_files import load_definitions, load_fleets, load_runners
from ._definitions import RELEASE_CLASS, RUNNER_CLASS_LABEL, Fleet, FleetEntry, LegacyNodepool, Pool, Runner
from ._errors import ConfigError, OsdcError, UnknownClusterError, raise_for_errors
from ._findings import Finding, Position, did_you_mean, group_findings
from ._graph import ComponentGraph, build_graph
from ._instance_overrides import InstanceTypesFile
from ._lookup import format_value, lookup, tfvars
from ._model import Model
from ._module import KUSTOMIZE_PHASE, NODEPOOLS, RUNNERS, SCRIPT_PHASE, TERRAFORM_PHASE, Folder, Module, ModuleSpec
from ._quantity import parse_duration, parse_quantity
from ._reference import reference_page
from ._schema import json_schemas, write_schemas
from ._types import Arch, Count, Positive, is_bucket_name, is_dns_label, is_dns_name, is_label_value
from ._validation import load_model, validate
from ._workspace import Workspace, find_root
from ._yaml_dump import dump_yaml, reads_as_text
from ._yaml_load import is_written, load_tree, parse_documents, read_file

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
    "Folder",
    "InstanceTypesFile",
    "LegacyNodepool",
    "Model",
    "Module",
    "ModuleSpec",
    "OsdcError",
    "Pool",
    "Position",
    "Positive",
    "Runner",
    "UnknownClusterError",
    "Workspace",
    "build_graph",
    "did_you_mean",
    "dump_yaml",
    "find_root",
    "format_value",
    "group_findings",
    "is_bucket_name",
    "is_dns_label",
    "is_dns_name",
    "is_label_value",
    "is_written",
    "json_schemas",
    "load_definitions",
    "load_fleets",
    "load_model",
    "load_runners",
    "load_tree",
    "lookup",
    "parse_documents",
    "parse_duration",
    "parse_quantity",
    "raise_for_errors",
    "read_file",
    "reads_as_text",
    "reference_page",
    "tfvars",
    "validate",
    "write_schemas",
]
