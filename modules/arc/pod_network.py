"""The network of the pods on single-use nodes, which do without the VPC CNI.

Its token reads every pod, and root on the node would have it. So these pods get addresses that only their node knows,
from the standard plugins, and reach all else from the node's own address.
"""

import json

from osdc_generators import Context, IpFamily, Manifest, kube, names

NAME, NAMESPACE = "pod-network", "kube-system"
# Both are reserved for benchmarks, so no host has them. From a private IPv6 range, programs would prefer IPv4.
IPV4_RANGE, IPV6_RANGE = "198.19.0.0/24", "2001:2::/64"
_PLUGINS, _SETTINGS = "/opt/cni/bin", "/etc/cni/net.d"
# containerd takes the first file by name, and reads it as soon as it is there.
_WRITE = f"""cd /host{_SETTINGS}
printf %s "$1" >next
mv next 05-single-use.conflist
exec sleep infinity"""


def _settings(*, is_ipv6: bool) -> Manifest:
    """Give each pod an interface of its own on the node, which is what the jobs' firewall tells pods apart by."""
    # GitHub has no IPv6 address, so every pod needs IPv4.
    routes = {IPV6_RANGE: "::/0", IPV4_RANGE: "0.0.0.0/0"} if is_ipv6 else {IPV4_RANGE: "0.0.0.0/0"}
    addresses = {
        "type": "host-local",
        "ranges": [[{"subnet": subnet}] for subnet in routes],
        "routes": [{"dst": everywhere} for everywhere in routes.values()],
    }
    return {
        "cniVersion": "1.0.0",
        "name": "single-use",
        "plugins": [{"type": "ptp", "ipMasq": True, "ipam": addresses}],
    }


def pod_network(ctx: Context) -> Manifest:
    """Build the DaemonSet. A single-use node is NotReady until its pod has run."""
    is_ipv6 = IpFamily.of(ctx.cluster).is_ipv6
    # Its work is done before the job starts, so it takes no room from it.
    resources = {"requests": {"cpu": "0", "memory": "0"}, "limits": {"memory": "256Mi"}}
    # As on every other node of EKS's, this copies the plugins, and lets the node forward IPv6 and keep its own route.
    plugins = {
        "name": "plugins",
        "image": names.CNI_PLUGINS_IMAGE,
        "env": kube.env({"ENABLE_IPv6": "true" if is_ipv6 else "false"}),
        "resources": resources,
        "securityContext": {"privileged": True},
        "volumeMounts": [kube.mount("plugins", f"/host{_PLUGINS}")],
    }
    settings = {
        "name": "settings",
        "image": names.AMAZON_LINUX_IMAGE,
        "command": ["/bin/bash", "-euc", _WRITE, NAME, json.dumps(_settings(is_ipv6=is_ipv6))],
        "resources": resources,
        "securityContext": kube.hardened() | {"runAsNonRoot": False, "runAsUser": 0},
        "volumeMounts": [kube.mount("settings", f"/host{_SETTINGS}")],
    }
    pod = {
        "automountServiceAccountToken": False,
        "priorityClassName": "system-node-critical",
        "hostNetwork": True,
        "terminationGracePeriodSeconds": 1,
        "nodeSelector": {names.SINGLE_USE_LABEL: "true"},
        "tolerations": [{"operator": "Exists"}],
        "initContainers": [plugins],
        "containers": [settings],
        "volumes": [kube.host_volume("plugins", _PLUGINS), kube.host_volume("settings", _SETTINGS)],
    }
    strategy = kube.rolling("100%")
    return kube.workload("DaemonSet", NAME, NAMESPACE, selector={"app": NAME}, pod=pod, updateStrategy=strategy)
