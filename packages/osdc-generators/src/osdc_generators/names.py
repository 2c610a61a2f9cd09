"""Label keys, taints and names that several components must agree on."""

import re

from osdc_config._internal import RUNNER_CLASS_LABEL

MODULE_LABEL = "osdc.io/module"
COMPACTOR_LABEL = "osdc.io/node-compactor"
PRIVILEGED_LABEL = "osdc.io/privileged"
# A label and a taint of the nodes that run only one job, and a label of the pods of those jobs.
SINGLE_USE_LABEL = "osdc.io/single-use"
FLEET_LABEL = "node-fleet"
INSTANCE_TYPE_LABEL = "instance-type"
WORKLOAD_LABEL = "workload-type"
GPU_LABEL = "nvidia.com/gpu"
GPU_COUNT_LABEL = "karpenter.k8s.aws/instance-gpu-count"
ENI_CONFIG_LABEL = "ipam.osdc.internal/eni-config"
DISCOVERY_TAG = "karpenter.sh/discovery"
WARM_HOURS_ANNOTATION = "osdc.io/warm-hours"
NETWORK_ANNOTATION = "osdc.io/network"
DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"

RUNNER_WORKLOAD = "github-runner"
BUILDKIT_WORKLOAD = "buildkit"

BASE_TAINT = "CriticalAddonsOnly"
BASE_ROLE = "base-infrastructure"
STARTUP_TAINT_PREFIX = "node-init.osdc.io/"

SYSTEM_NAMESPACE = "osdc-system"
ARC_NAMESPACE = "arc-systems"
RUNNER_NAMESPACE = "arc-runners"
BUILDKIT_NAMESPACE = "buildkit"

ARC_RELEASE = "arc"
# The DaemonSet that puts our own container hooks on the nodes. Agents may enter it, so it has a namespace to itself.
HOOKS_INSTALLER, HOOKS_NAMESPACE = "job-hooks", "arc-nodes"
# The DaemonSet that filters jobs' traffic.
JOB_FIREWALL = "job-firewall"
# The service account and the priority class of runner pods, and of job pods.
RUNNER_IDENTITY = "arc-runner"
JOB_IDENTITY = "arc-workflow"
# The service account of a runner pod with our own hooks, which need fewer rights than the others.
AGENT_IDENTITY = "arc-agent"

# Where a node keeps our own container hooks, and where it keeps those of an archive.
HOST_JOB_HOOKS_PATH = "/var/lib/osdc/job-hooks"
HOST_HOOKS_PATH = "/mnt/runner-container-hooks"
# A node has this folder once its firewall for jobs stands.
HOST_FIREWALL_PATH = "/run/osdc/job-firewall"
# Where the node bootstrap mounts the instance store's RAID0 array.
INSTANCE_STORE_PATH = "/mnt/k8s-disks/0"

HARBOR_NAMESPACE = "harbor-system"
HARBOR_SERVICE = "harbor"
HARBOR_ADMIN_SECRET = "harbor-admin-password"
HARBOR_KEY_SECRET = "harbor-encryption-key"
HARBOR_OWN_PROJECT = "osdc"
HARBOR_ON_NODES = "harbor:30002"
HARBOR_IN_PODS = "harbor.harbor-system.svc.cluster.local"
# Both addresses lead to this port of the chart's nginx.
HARBOR_POD_PORT = 8080

# All that is not the internet, whichever the company: private, shared, link-local, special and multicast addresses.
PRIVATE_RANGES = (
    *("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "169.254.0.0/16"),
    *("0.0.0.0/8", "127.0.0.0/8", "192.0.0.0/24", "198.18.0.0/15", "224.0.0.0/3"),
    *("fc00::/7", "fe80::/9", "64:ff9b:1::/48", "ff00::/8"),
)

# These must be pullable before any mirror exists.
ALPINE_IMAGE = "public.ecr.aws/docker/library/alpine:3.24"
STATIC_SHELL_IMAGE = "public.ecr.aws/docker/library/busybox:1.37.0-musl"
AMAZON_LINUX_IMAGE = "public.ecr.aws/amazonlinux/amazonlinux:2023"
# The VPC CNI's first container, which brings the standard network plugins. EKS's AMI has none.
CNI_PLUGINS_IMAGE = "public.ecr.aws/eks/amazon-k8s-cni-init:v1.20.4-eksbuild.1"


# By their form, so that a new version needs no release of OSDC. `-4-cores` is how GitHub names its larger runners.
_GITHUB_LABEL = re.compile(
    r"(ubuntu|windows|macos|xcode)-(latest|slim|\d+(\.\d+)?)(-(arm|intel|large|xlarge|vs\d{4}|\d+-?cores?))*",
    re.IGNORECASE,
)


def is_label_of_github(label: str) -> bool:
    """Tell whether GitHub's own machines have this `runs-on` label, such as `ubuntu-latest`."""
    return bool(_GITHUB_LABEL.fullmatch(label))


def github_address(url: str | None) -> str:
    """Spell a `github_config_url` so that two of the same organisation are equal. GitHub ignores case."""
    return (url or "").lower().rstrip("/")


# In the runners' namespace, where `arc-runners.github_ca_certificate` is set.
GITHUB_CA_CONFIG_MAP = "github-ca"
GITHUB_CA_KEY = "github-ca.crt"


__all__ = [
    "AGENT_IDENTITY",
    "ALPINE_IMAGE",
    "AMAZON_LINUX_IMAGE",
    "ARC_NAMESPACE",
    "ARC_RELEASE",
    "BASE_ROLE",
    "BASE_TAINT",
    "BUILDKIT_NAMESPACE",
    "BUILDKIT_WORKLOAD",
    "COMPACTOR_LABEL",
    "DISCOVERY_TAG",
    "DO_NOT_DISRUPT",
    "ENI_CONFIG_LABEL",
    "FLEET_LABEL",
    "GITHUB_CA_CONFIG_MAP",
    "GITHUB_CA_KEY",
    "GPU_COUNT_LABEL",
    "GPU_LABEL",
    "HARBOR_ADMIN_SECRET",
    "HARBOR_IN_PODS",
    "HARBOR_KEY_SECRET",
    "HARBOR_NAMESPACE",
    "HARBOR_ON_NODES",
    "HARBOR_OWN_PROJECT",
    "HARBOR_SERVICE",
    "HOST_HOOKS_PATH",
    "HOST_JOB_HOOKS_PATH",
    "INSTANCE_STORE_PATH",
    "INSTANCE_TYPE_LABEL",
    "JOB_IDENTITY",
    "MODULE_LABEL",
    "PRIVILEGED_LABEL",
    "RUNNER_CLASS_LABEL",
    "RUNNER_IDENTITY",
    "RUNNER_NAMESPACE",
    "RUNNER_WORKLOAD",
    "SINGLE_USE_LABEL",
    "STARTUP_TAINT_PREFIX",
    "STATIC_SHELL_IMAGE",
    "SYSTEM_NAMESPACE",
    "WARM_HOURS_ANNOTATION",
    "WORKLOAD_LABEL",
    "github_address",
    "is_label_of_github",
]
