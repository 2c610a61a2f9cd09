"""The two Karpenter objects, as every generator builds them."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from osdc_config import Cluster
from osdc_config._internal import dump_yaml

from .. import kube, names
from ..kube import Manifest
from .locks import LATEST_AMI

BOUNDARY = "==BOUNDARY=="
MAX_USER_DATA_BYTES = 16384
# Not nodeadm's FastImagePull: that hands pulls to the SOCI snapshotter, which reads none of containerd's hosts.toml. It
# would fetch every layer past Harbor, and could not fetch Harbor's own images, which are served without TLS.
_PARALLEL_DOWNLOADS = """\
[plugins.'io.containerd.cri.v1.images']
max_concurrent_downloads = 20
"""


@cache
def user_data(
    topology_policy: str,
    topology_scope: str,
    script: str | None = None,
    *,
    fast_image_pull: bool = False,
    max_processes: int | None = None,
    hides_images: bool = False,
) -> str:
    """Build a node's MIME user data. Any changed byte makes Karpenter replace the nodes, so the layout is fixed."""
    prefers_closest = topology_policy in ("best-effort", "restricted")
    kubelet = {
        "cpuManagerPolicy": "static",
        "topologyManagerPolicy": topology_policy,
        "topologyManagerScope": topology_scope,
        "topologyManagerPolicyOptions": {"prefer-closest-numa-nodes": "true"} if prefers_closest else None,
        "podPidsLimit": max_processes,
        "nodeStatusMaxImages": 0 if hides_images else None,
    }
    return _user_data(kube.present(kubelet), script, fast_image_pull=fast_image_pull)


def plain_user_data() -> str:
    """Build the user data of nodes whose pods need no cores of their own."""
    return _user_data({}, None)


def _user_data(kubelet: Mapping[str, Any], script: str | None, *, fast_image_pull: bool = False) -> str:
    spec: Manifest = {"kubelet": {"config": {**kubelet, "containerLogMaxSize": "50Mi", "containerLogMaxFiles": 5}}}
    if fast_image_pull:
        spec["containerd"] = {"config": _PARALLEL_DOWNLOADS}
    node_config = dump_yaml({"apiVersion": "node.eks.aws/v1alpha1", "kind": "NodeConfig", "spec": spec})
    parts = [("application/node.eks.aws", node_config)]
    if script is not None:
        parts.append((f'text/x-shellscript; charset="{"us-ascii" if script.isascii() else "utf-8"}"', script))
    body = "".join(f"--{BOUNDARY}\nContent-Type: {kind}\n\n{content}\n" for kind, content in parts)
    return f'MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary="{BOUNDARY}"\n\n{body}--{BOUNDARY}--\n'


def disruption(policy: str, after: str, budget: str) -> Manifest:
    """Build a NodePool's `disruption`: when Karpenter may remove its nodes, and how many at once."""
    return {"consolidationPolicy": policy, "consolidateAfter": after, "budgets": [{"nodes": budget}]}


def node_pool(
    name: str,
    *,
    node_class: str,
    arch: str,
    instance_type: str,
    node_labels: Mapping[str, str],
    taints: Sequence[Manifest],
    capacity_type: str = "on-demand",
    startup_taints: Sequence[str] = (),
    labels: Mapping[str, str] | None = None,
    **spec: Any,
) -> Manifest:
    """Build a NodePool of one instance type. `spec` has further fields of its spec, such as `weight`."""
    node = {
        "nodeClassRef": {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": node_class},
        "requirements": [
            kube.requirement("kubernetes.io/arch", arch),
            kube.requirement("kubernetes.io/os", "linux"),
            kube.requirement("karpenter.sh/capacity-type", capacity_type),
            kube.requirement("node.kubernetes.io/instance-type", instance_type),
        ],
        "taints": list(taints),
        "startupTaints": [kube.taint(key) for key in startup_taints] or None,
    }
    template = {"metadata": {"labels": dict(node_labels)}, "spec": kube.present(node)}
    spec = kube.present(spec) | {"template": template}
    return kube.manifest("karpenter.sh/v1", "NodePool", name, labels=labels, spec=spec)


def _with_company_tags(own: Mapping[str, str], cluster: Cluster) -> dict[str, str]:
    """Add the cluster's `tags`. They also reach an instance profile, and IAM refuses keys that differ only in case."""
    taken = {key.lower() for key in cluster.tags}
    return {key: value for key, value in own.items() if key.lower() not in taken} | cluster.tags


def node_class(
    name: str,
    cluster: Cluster,
    *,
    disk_gib: int,
    iops: int,
    throughput: int,
    raid0: bool,
    boot: str,
    tags: Mapping[str, str],
    ami: Manifest | None = None,
    reservations: Sequence[str] = (),
    labels: Mapping[str, str] | None = None,
    role: str = "node-role",
    group_tags: Sequence[Mapping[str, str]] = (),
) -> Manifest:
    """Build an EC2NodeClass. `role` is the name of its nodes' IAM role, after the cluster's.

    `ami` is a selector term. Without one, nodes take the locked AL2023 image for the cluster's version.
    `group_tags` select security groups, in place of the cluster's own.
    """
    # gp3 allows 500 IOPS for each GiB, and 1 MiB/s for every 4 IOPS.
    iops = min(iops, max(3000, 500 * disk_gib))
    disk = {
        "volumeSize": f"{disk_gib}Gi",
        "volumeType": "gp3",
        "iops": iops,
        "throughput": min(throughput, iops // 4),
        "encrypted": True,
        "deleteOnTermination": True,
    }
    discovery = {names.DISCOVERY_TAG: cluster.cluster_name}
    subnets: list[Manifest] = [{"id": subnet} for subnet in cluster.base.private_subnet_ids]
    own_tags = {"Name": f"{cluster.cluster_name}-{name}", "ManagedBy": "karpenter", "NodePool": name, **tags}
    spec = {
        "amiFamily": "AL2023" if ami else None,
        "amiSelectorTerms": [ami or {"alias": LATEST_AMI}],
        # An existing network's subnets are not ours to tag, and may serve several clusters.
        "subnetSelectorTerms": subnets or [{"tags": discovery}],
        "securityGroupSelectorTerms": [{"tags": dict(each)} for each in group_tags or [discovery]],
        "role": f"{cluster.cluster_name}-{role}",
        "instanceStorePolicy": "RAID0" if raid0 else None,
        "capacityReservationSelectorTerms": [{"id": reservation} for reservation in reservations] or None,
        "blockDeviceMappings": [{"deviceName": "/dev/xvda", "ebs": disk}],
        "metadataOptions": {
            "httpEndpoint": "enabled",
            "httpProtocolIPv6": "enabled" if cluster.base.ip_family == "ipv6" else "disabled",
            # One hop keeps job pods from the node's credentials.
            "httpPutResponseHopLimit": 1,
            "httpTokens": "required",
        },
        "tags": _with_company_tags(own_tags, cluster),
        "userData": boot,
    }
    return kube.manifest("karpenter.k8s.aws/v1", "EC2NodeClass", name, labels=labels, spec=kube.present(spec))
