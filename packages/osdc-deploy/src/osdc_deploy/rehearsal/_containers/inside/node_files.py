"""The files with which a real node boots: the settings of its programs, and stand-ins for what the kernel forbids."""

import json
import os
import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from osdc_generators import Manifest, names
from osdc_generators._internal import read_node_script

from ...._adapters.process import Processes
from ..._addresses import Addresses
from ..conventions import NODE_CORES, NODE_MEMORY_GIB, NODE_STAND_INS, PAUSE_IMAGE, TRUSTED_CERTIFICATES
from ..sandbox.layout import MACHINE, on_nodes
from .templating import TEMPLATES, render


@dataclass(frozen=True)
class NodeFiles:
    """What all real nodes have in common. `authority` is the certificate that the stand-in internet's chain to."""

    addresses: Addresses
    programs: Mapping[str, str]
    kubeconfig: Path
    authority: bytes

    def write(self, folder: Path, number: int, taints: list[Manifest], labels: Mapping[str, str]) -> None:
        """Fill the folder that `boot.sh` reads."""
        # The VPC CNI stays off such a node, so it gets no stand-in for it either.
        is_single_use = names.SINGLE_USE_LABEL in labels
        containerd = render(
            "containerd.toml.j2",
            pause_image=PAUSE_IMAGE,
            runc=on_nodes(self.programs["runc"]),
            cni_folder="/opt/cni/bin" if is_single_use else on_nodes(self.programs["cni-plugins"]),
        )
        files = {
            "etc/containerd/config.toml": containerd,
            "etc/containerd/base-spec.json": json.dumps(_base_spec()),
            "etc/kubernetes/kubeconfig": self.kubeconfig.read_text(encoding="utf-8"),
            "etc/kubernetes/kubelet.json": json.dumps(self._kubelet(number, taints)),
            "etc/kubernetes/kube-proxy.json": json.dumps(self._kube_proxy(number)),
            "etc/resolv.conf": f"nameserver {self.addresses.hub}\n",
            "etc/machine-id": f"{number:032x}\n",
            TRUSTED_CERTIFICATES.lstrip("/"): self.authority.decode(),
            **_overstated_hardware(),
            "drop_caches": "",
            "address": self.addresses.node(number),
        }
        if not is_single_use:
            files["etc/cni/net.d/10-pods.conflist"] = json.dumps(self._pod_network(number))
        if labels.get("role") == names.BASE_ROLE:
            files["user-data"] = read_node_script(TEMPLATES / "base-user-data.sh")
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text, encoding="utf-8")
        (folder / "stand-ins").mkdir()
        for program in NODE_STAND_INS:
            shutil.copyfile(TEMPLATES / "stand-in.sh", folder / "stand-ins" / program)
            (folder / "stand-ins" / program).chmod(0o755)

    def _kubelet(self, number: int, taints: list[Manifest]) -> Manifest:
        return {
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "address": self.addresses.node(number),
            "registerWithTaints": taints,
            "clusterDomain": "cluster.local",
            "clusterDNS": [self.addresses.hub],
            "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
            "authorization": {"mode": "AlwaysAllow"},
            "serializeImagePulls": False,
            "registryPullQPS": 0,
            # An agent's log holds the output of all its job's steps.
            "containerLogMaxSize": "200Mi",
            # The mapped user can make no control group and change no setting of the kernel's.
            # Without a pod's group, the kubelet crashes when it tries to resize the pod, as it may one just deleted.
            "featureGates": {"KubeletInUserNamespace": True, "InPlacePodVerticalScaling": False},
            "cgroupsPerQOS": False,
            "enforceNodeAllocatable": [],
            "oomScoreAdj": 0,
            "failSwapOn": False,
            "evictionHard": {"memory.available": "0%"},
            "makeIPTablesUtilChains": False,
            "volumePluginDir": "/var/lib/kubelet/volume-plugins",
        }

    def _kube_proxy(self, number: int) -> Manifest:
        return {
            "apiVersion": "kubeproxy.config.k8s.io/v1alpha1",
            "kind": "KubeProxyConfiguration",
            "clientConnection": {"kubeconfig": "/etc/kubernetes/kubeconfig"},
            "bindAddress": self.addresses.node(number),
            "mode": "iptables",
            # A pod can then reach itself through a Service.
            "iptables": {"masqueradeAll": True},
            # Zero leaves the kernel's settings alone.
            "conntrack": {"maxPerCore": 0, "tcpEstablishedTimeout": "0s", "tcpCloseWaitTimeout": "0s"},
            "oomScoreAdj": 0,
        }

    def _pod_network(self, number: int) -> Manifest:
        """As with the VPC CNI, each pod has an interface of its own on the node, which routes all its packets."""
        addresses = {
            "type": "host-local",
            "ranges": [[{"subnet": self.addresses.pods_of(number)}]],
            "routes": [{"dst": "::/0" if self.addresses.version == 6 else "0.0.0.0/0"}],
        }
        plugins: list[Manifest] = [{"type": "ptp", "ipam": addresses}]
        if self.addresses.version == 6:
            # Nobody shares a pod's link, so it need not take up to two seconds to see that its address is free.
            # `tuning` cannot be the first plugin.
            plugins[:0] = [
                {"type": "loopback"},
                {"type": "tuning", "sysctl": {"net.ipv6.conf.default.accept_dad": "0"}},
            ]
        return {"cniVersion": "1.0.0", "name": "pods", "plugins": plugins}


def _base_spec() -> Manifest:
    """containerd's own defaults for a container, and a mount of the programs that stand-in images link to."""
    spec: Manifest = json.loads(Processes(os.environ).output(["ctr", "oci", "spec"]))
    # containerd drops these only when it is given no base, and the kubelet sends its own.
    del spec["process"]["rlimits"], spec["linux"]["maskedPaths"], spec["linux"]["readonlyPaths"]
    del spec["linux"]["cgroupsPath"]
    spec["mounts"].append({"destination": str(MACHINE), "source": str(MACHINE), "type": "bind", "options": ["rbind"]})
    return spec


def _overstated_hardware() -> dict[str, str]:
    """What makes the kubelet report room for any pod, so that no manifest's requests need scaling down."""
    memory = Path("/proc/meminfo").read_text(encoding="utf-8")
    return {
        "meminfo": re.sub(r"(?<=MemTotal:)\s*\d+", f" {NODE_MEMORY_GIB << 20}", memory),
        "system/cpu/online": f"0-{NODE_CORES - 1}\n",
        **{f"system/cpu/cpu{core}/online": "1\n" for core in range(NODE_CORES)},
    }
