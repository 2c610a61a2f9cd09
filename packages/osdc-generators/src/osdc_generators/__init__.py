"""OSDC's pure stage: configuration in, Kubernetes objects, Helm values and deploy steps out.

`osdc_generators.kube` has builders for common objects, and `osdc_generators.names` the shared label keys and names.
"""

from . import kube, names
from ._alloy import alloy_steps, check_push_url
from ._blueprint import Blueprint, owned_by
from ._buildkit import BuildKit, buildkit_warnings, generate_buildkit
from ._check import Expander, check, render
from ._context import Context
from ._effective import runner_group
from ._explain import explain
from ._gates import TaintRemover, gate_objects
from ._image import ARCHITECTURES, Download, Image
from ._instances import OVERRIDES_FILE, TABLE_FILE, InstanceFacts, InstanceType
from ._live import Change, FieldChange, KubeApi, LiveCluster, LiveValues, Manifest, Offline
from ._mirrors import MIRRORS, Mirror
from ._module_code import blaming
from ._node_scripts import read_node_script
from ._nodepools import NodePoolPair, NodePools, generate_nodepools
from ._nodes import Daemon, Node, daemons_of, reading
from ._patching import merged, patch_object, patch_release
from ._placement import Placement
from ._proof import Fit, Proof, agent_fits, job_fits, prove
from ._pypi_cache import PypiCache, generate_pypi_cache
from ._pypi_sizing import pypi_slugs
from ._render import Component, Rendering
from ._resources import HOOK_OVERHEAD, Resources, allocatable, job_request, pod_request, pods_per_node
from ._rules import RuleContext
from ._scale_sets import ScaleSet, ScaleSets, generate_scale_sets
from ._steps import (
    Action,
    Chart,
    Deferred,
    EcrMirror,
    GeneratedSecret,
    HarborProjects,
    HarborRobot,
    HelmRelease,
    ImageCopy,
    Kustomization,
    Objects,
    OperatorSecret,
    ReleaseGroup,
    Script,
    Step,
    TerraformRoot,
    releases_in,
)
from ._templates import render_template
from ._unknown import Unknown, unknowns_in

__all__ = [
    "ARCHITECTURES",
    "HOOK_OVERHEAD",
    "MIRRORS",
    "OVERRIDES_FILE",
    "TABLE_FILE",
    "Action",
    "Blueprint",
    "BuildKit",
    "Change",
    "Chart",
    "Component",
    "Context",
    "Daemon",
    "Deferred",
    "Download",
    "EcrMirror",
    "Expander",
    "FieldChange",
    "Fit",
    "GeneratedSecret",
    "HarborProjects",
    "HarborRobot",
    "HelmRelease",
    "Image",
    "ImageCopy",
    "InstanceFacts",
    "InstanceType",
    "KubeApi",
    "Kustomization",
    "LiveCluster",
    "LiveValues",
    "Manifest",
    "Mirror",
    "Node",
    "NodePoolPair",
    "NodePools",
    "Objects",
    "Offline",
    "OperatorSecret",
    "Placement",
    "Proof",
    "PypiCache",
    "ReleaseGroup",
    "Rendering",
    "Resources",
    "RuleContext",
    "ScaleSet",
    "ScaleSets",
    "Script",
    "Step",
    "TaintRemover",
    "TerraformRoot",
    "Unknown",
    "agent_fits",
    "allocatable",
    "alloy_steps",
    "blaming",
    "buildkit_warnings",
    "check",
    "check_push_url",
    "daemons_of",
    "explain",
    "gate_objects",
    "generate_buildkit",
    "generate_nodepools",
    "generate_pypi_cache",
    "generate_scale_sets",
    "job_fits",
    "job_request",
    "kube",
    "merged",
    "names",
    "owned_by",
    "patch_object",
    "patch_release",
    "pod_request",
    "pods_per_node",
    "prove",
    "pypi_slugs",
    "read_node_script",
    "reading",
    "releases_in",
    "render",
    "render_template",
    "runner_group",
    "unknowns_in",
]
