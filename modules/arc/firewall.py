"""The DaemonSet that filters the traffic of jobs and of their builds, on each node that runs them.

NetworkPolicies would not do. The VPC CNI applies none to a pod without an owner, or to an IPv6 pod's IPv4 traffic.
"""

from osdc_generators import Context, Manifest, Unknown, kube, names
from osdc_generators.kit import read_node_script

from .pod_network import IPV6_RANGE

_HOST = "/proc/1/root"


def _private_ranges(ctx: Context) -> list[str]:
    """Return what is closed to jobs. The VPC's IPv6 range is a global one, and an IPv4 range of its may be."""
    base, vpc = ctx.cluster.base, ctx.live.vpc()
    written = [*([] if base.vpc_id else [base.vpc_cidr]), *ctx.cluster.arc_runners.private_networks]
    return [*names.PRIVATE_RANGES, IPV6_RANGE, *written, *([vpc] if isinstance(vpc, Unknown) else vpc.ranges)]


def job_firewall(ctx: Context) -> list[Manifest]:
    """Build the DaemonSet and its script."""
    # Not among the runners: their account may enter any pod there.
    name, namespace = names.JOB_FIREWALL, names.ARC_NAMESPACE
    script = read_node_script(ctx.path("scripts/job_firewall.py"))
    # The image has no iptables, and only the node's is sure to match its kernel.
    in_host = f"{_HOST}/usr/bin/nsenter --target 1 --mount --"
    container = {
        "name": "firewall",
        "image": names.AMAZON_LINUX_IMAGE,
        "command": ["python3", "-u", "/scripts/job_firewall.py", f"--host-root={_HOST}", f"--in-host={in_host}"],
        "args": _private_ranges(ctx),
        # It requests nothing, so that it fits beside the jobs that fill a node, and takes no room from any runner.
        "resources": {"requests": {"cpu": "0", "memory": "0"}, "limits": {"memory": "256Mi"}},
        "securityContext": {"privileged": True},
        "volumeMounts": [kube.mount("script", "/scripts", read_only=True)],
    }
    nodes = kube.requirement(names.WORKLOAD_LABEL, names.RUNNER_WORKLOAD, names.BUILDKIT_WORKLOAD)
    pod = {
        "automountServiceAccountToken": False,
        "priorityClassName": "system-node-critical",
        "hostNetwork": True,
        "hostPID": True,
        # It must get the answers that jobs get.
        "dnsPolicy": "ClusterFirstWithHostNet",
        "terminationGracePeriodSeconds": 1,
        # It starts beside the gates, so that a new node's first job does not wait for it.
        "tolerations": [{"operator": "Exists"}],
        "affinity": {"nodeAffinity": kube.required_nodes(nodes)},
        "containers": [container],
        "volumes": [kube.config_map_volume("script", name)],
    }
    daemon_set = kube.workload(
        "DaemonSet",
        name,
        namespace,
        selector={"app": name},
        pod=pod,
        restart_on=[script],
        updateStrategy=kube.rolling("25%"),
    )
    return [kube.config_map(name, namespace, {"job_firewall.py": script}), daemon_set]
