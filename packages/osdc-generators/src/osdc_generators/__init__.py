"""OSDC's pure stage: configuration in, Kubernetes objects, Helm values and deploy steps out.

`osdc_generators.kube` has builders for common objects, and `osdc_generators.names` the shared label keys and names.
"""

from . import kube, names
from ._blueprint import Blueprint, owned_by
from ._buildkit import BuildKit, buildkit_warnings, generate_buildkit
from ._context import Context
from ._effective import runner_warnings
from ._gates import TaintRemover, gate_objects
from ._image import ARCHITECTURES, Download, Image
from ._instances import OVERRIDES_FILE, TABLE_FILE, InstanceFacts, InstanceType
from ._live import Change, LiveCluster, LiveValues, Manifest, Offline
from ._mirrors import MIRRORS, Mirror
from ._module_code import blaming
from ._node_scripts import read_node_script
from ._nodepools import NodePoolPair, generate_nodepools
from ._nodes import Daemon, Node, daemons_of
from ._render import Component, Rendering, render
from ._resources import HOOK_OVERHEAD, Resources, allocatable, job_request, pod_request, pods_per_node
from ._scale_sets import ScaleSet, generate_scale_sets
from ._steps import (
    Action,
    Chart,
    Deferred,
    EcrMirror,
    GeneratedSecret,
    HarborProjects,
    HelmRelease,
    ImageCopy,
    Kustomization,
    Objects,
    OperatorSecret,
    ReleaseGroup,
    Script,
    Step,
    TerraformRoot,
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
    "GeneratedSecret",
    "HarborProjects",
    "HelmRelease",
    "Image",
    "ImageCopy",
    "InstanceFacts",
    "InstanceType",
    "Kustomization",
    "LiveCluster",
    "LiveValues",
    "Manifest",
    "Mirror",
    "Node",
    "NodePoolPair",
    "Objects",
    "Offline",
    "OperatorSecret",
    "ReleaseGroup",
    "Rendering",
    "Resources",
    "ScaleSet",
    "Script",
    "Step",
    "TaintRemover",
    "TerraformRoot",
    "Unknown",
    "allocatable",
    "blaming",
    "buildkit_warnings",
    "daemons_of",
    "gate_objects",
    "generate_buildkit",
    "generate_nodepools",
    "generate_scale_sets",
    "job_request",
    "kube",
    "names",
    "owned_by",
    "pod_request",
    "pods_per_node",
    "read_node_script",
    "render",
    "render_template",
    "runner_warnings",
    "unknowns_in",
]
