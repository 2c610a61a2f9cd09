from collections.abc import Iterator
from ipaddress import AddressValueError, IPv6Address

from osdc_config import OsdcError
from osdc_generators import Context, Manifest, Objects, Step, Unknown, kube, render_template

NAME = "node-local-dns"
NAMESPACE = "kube-system"
UPSTREAM = "kube-dns-upstream"
LOCAL_ADDRESS = "fd00::10"
COREDNS = {"k8s-app": "kube-dns"}
SELECTOR = {"k8s-app": NAME}
DNS_PORTS = (("dns", 53, "UDP"), ("dns-tcp", 53, "TCP"))
METRICS_PORTS = (("metrics", 9253, "TCP"), ("metrics-binary", 9353, "TCP"))


def steps(ctx: Context) -> Iterator[Step]:
    upstream = ctx.live.read("v1", "Service", UPSTREAM, NAMESPACE)
    if not isinstance(upstream, Unknown) and upstream["spec"].get("selector") != COREDNS:
        raise OsdcError(f"Service {NAMESPACE}/{UPSTREAM} exists but does not select CoreDNS; delete it if it is unused")
    cluster_dns = address(ctx.live.read("v1", "Service", "kube-dns", NAMESPACE))
    corefile = render_template(ctx.path("templates/Corefile.j2"), local_address=LOCAL_ADDRESS, cluster_dns=cluster_dns)
    # The Services come first: a pod learns its upstream's address only when it is created.
    yield objects(
        service(UPSTREAM, COREDNS, DNS_PORTS),
        kube.labelled(service(f"{NAME}-metrics", SELECTOR, METRICS_PORTS, clusterIP="None"), SELECTOR),
    )
    yield objects(
        kube.service_account(NAME, NAMESPACE) | {"automountServiceAccountToken": False},
        kube.config_map(NAME, NAMESPACE, {"Corefile": corefile}),
        daemon_set(cluster_dns, address(upstream)),
    )


def objects(*items: Manifest) -> Objects:
    return Objects([kube.labelled(item, {"app.kubernetes.io/managed-by": "osdc-base"}) for item in items])


def address(live: Manifest | Unknown) -> str:
    if isinstance(live, Unknown):
        return live
    try:
        return str(IPv6Address(live["spec"].get("clusterIP")))
    except AddressValueError:
        found = live["spec"].get("clusterIP")
        raise OsdcError(f"Service {live['metadata']['name']} has the address '{found}'; expected an IPv6 one") from None


def service(name: str, selector: dict[str, str], ports: tuple[tuple[str, int, str], ...], **more: str) -> Manifest:
    spec = {
        "selector": selector,
        "ipFamilyPolicy": "SingleStack",
        "ipFamilies": ["IPv6"],
        "ports": [{"name": key, "port": port, "protocol": protocol} for key, port, protocol in ports],
        **more,
    }
    return kube.manifest("v1", "Service", name, NAMESPACE, spec=spec)


def daemon_set(cluster_dns: str, upstream: str) -> Manifest:
    ports = DNS_PORTS + METRICS_PORTS
    container = {
        "name": "node-cache",
        "image": "registry.k8s.io/dns/k8s-dns-node-cache:1.26.8",
        "args": ["-localip", f"{LOCAL_ADDRESS},{cluster_dns}", "-conf", "/etc/Corefile", "-upstreamsvc", UPSTREAM],
        "ports": [{"name": key, "containerPort": port, "protocol": protocol} for key, port, protocol in ports],
        # No limits: an OOM kill leaves its iptables rules behind, and throttling is latency.
        "resources": {"requests": {"cpu": "25m", "memory": "100Mi"}},
        "securityContext": {"privileged": True},
        "livenessProbe": {
            "httpGet": {"host": LOCAL_ADDRESS, "port": 8080, "path": "/health"},
            "initialDelaySeconds": 60,
            "periodSeconds": 15,
            "timeoutSeconds": 5,
            "failureThreshold": 5,
        },
        "volumeMounts": [
            kube.mount("xtables-lock", "/run/xtables.lock"),
            kube.mount("kube-dns", "/etc/kube-dns"),
            kube.mount("config", "/etc/coredns"),
        ],
    }
    pod = {
        "serviceAccountName": NAME,
        "priorityClassName": "system-node-critical",
        "hostNetwork": True,
        # It must not depend on itself.
        "dnsPolicy": "Default",
        "terminationGracePeriodSeconds": 30,
        "tolerations": [{"operator": "Exists"}],
        "containers": [container],
        "volumes": [
            kube.host_volume("xtables-lock", "/run/xtables.lock", "FileOrCreate"),
            kube.config_map_volume("kube-dns", "kube-dns", optional=True),
            kube.config_map_volume("config", NAME, items=[{"key": "Corefile", "path": "Corefile.base"}]),
        ],
    }
    return kube.workload(
        "DaemonSet",
        NAME,
        NAMESPACE,
        selector=SELECTOR,
        pod=pod,
        # A recreated upstream Service has a new address, and so rolls the pods.
        pod_annotations={"osdc.io/upstream-address": upstream},
        updateStrategy=kube.rolling("1%"),
    )
