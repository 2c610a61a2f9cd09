"""What OSDC's other packages may import besides the public names. They are pinned to this version; others are not."""

from .._built_in.label_rules import label_findings
from .._built_in.network_rules import (
    addresses_at_the_caps,
    addresses_of_base_nodes,
    elastic_ip_warning,
    region_findings,
    subnet_findings,
)
from .._evaluate.blueprint import Blueprint, owned_by
from .._evaluate.check import render_each
from .._evaluate.fits import agent_fits, job_fits, prove
from .._instances.facts import OVERRIDES_FILE, TABLE_FILE
from .._instances.resources import pod_request
from .._model.admission import (
    NODE_OF_TOKEN,
    POD_OF_TOKEN,
    POLICY,
    POLICY_BINDING,
    admission_policy,
    cel,
    own_taint_policy,
)
from .._model.dated_facts import DATED_FACTS, Quota, format_version
from .._model.display import escape_markdown, format_table
from .._model.live import KubeApi, LiveValues, Offline, condition_of, is_ready, unknowns_in
from .._model.mirrors import Mirror
from .._model.network import bypassing_proxies, open_tunnel
from .._model.node_scripts import read_node_script
from .._model.steps import ARCHITECTURES, HarborKeyRotation, manifests_in, merged, releases_in
from .._model.templating import render_template
from .._runners.agent_policy import AGENT_POLICY_PREFIX, agent_policies
from .._runners.effective import runner_group
from .._runners.job_network import JobNetwork
from .._runners.job_pod_file import read_job_pod
from .._runners.job_role import trust_policy_of, web_identity_trust
from .._runners.registrations import Registration
from .._runners.single_use import HOST_CLAIM_PATH, authentication_mode
from .._runners.tools_image import has_stock_image
from .._scheduling.nodes import Daemon, Node, reading
from .._scheduling.placement import Placement, PoolFinder
from .._scheduling.proof import Fit, Proof

__all__ = [
    "AGENT_POLICY_PREFIX",
    "ARCHITECTURES",
    "DATED_FACTS",
    "HOST_CLAIM_PATH",
    "NODE_OF_TOKEN",
    "OVERRIDES_FILE",
    "POD_OF_TOKEN",
    "POLICY",
    "POLICY_BINDING",
    "TABLE_FILE",
    "Blueprint",
    "Daemon",
    "Fit",
    "HarborKeyRotation",
    "JobNetwork",
    "KubeApi",
    "LiveValues",
    "Mirror",
    "Node",
    "Offline",
    "Placement",
    "PoolFinder",
    "Proof",
    "Quota",
    "Registration",
    "addresses_at_the_caps",
    "addresses_of_base_nodes",
    "admission_policy",
    "agent_fits",
    "agent_policies",
    "authentication_mode",
    "bypassing_proxies",
    "cel",
    "condition_of",
    "elastic_ip_warning",
    "escape_markdown",
    "format_table",
    "format_version",
    "has_stock_image",
    "is_ready",
    "job_fits",
    "label_findings",
    "manifests_in",
    "merged",
    "open_tunnel",
    "own_taint_policy",
    "owned_by",
    "pod_request",
    "prove",
    "read_job_pod",
    "read_node_script",
    "reading",
    "region_findings",
    "releases_in",
    "render_each",
    "render_template",
    "runner_group",
    "subnet_findings",
    "trust_policy_of",
    "unknowns_in",
    "web_identity_trust",
]
