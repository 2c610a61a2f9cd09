"""HAProxy in front of the builders, and who may reach either. A plain Service would stack builds on one pod."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from osdc_generators import Context, IpFamily, Manifest, kube, names
from osdc_generators.kit import render_template

from .sizing import Builders

BUILD_PORT, DEBUG_PORT, METRICS_PORT = 1234, 9090, 9404
METRICS_URL = f"http://buildkitd-lb-metrics.{names.BUILDKIT_NAMESPACE}.svc.cluster.local:{METRICS_PORT}/metrics"
BALANCER_PORTS = {"amd64": 3234, "arm64": 2234}
BUILDER_SELECTOR = {"app": "buildkitd"}
BUILDER_LABELS = {"app.kubernetes.io/name": "buildkitd", "app.kubernetes.io/component": "build-service"}

_SELECTOR = {"app": "buildkitd-lb"}
_LABELS = {"app.kubernetes.io/name": "buildkitd-lb", "app.kubernetes.io/component": "load-balancer"}
# Changing the slots restarts the balancer and cuts running builds, so they grow in large steps.
_SLOT_STEP = {"arm64": 40, "amd64": 400}

# HAProxy wants an IPv6 name server in brackets.
_START = """\
address=$(awk '$1 == "nameserver" { print $2; exit }' /etc/resolv.conf)
case "$address" in *:*) address="[$address]" ;; esac
NAMESERVER="$address:53" exec haproxy -W -db -f /usr/local/etc/haproxy/haproxy.cfg
"""


class _Backend(NamedTuple):
    """One address of the balancer, and the builders behind it. `slots` is the most that it can know of."""

    name: str
    service: str
    port: int
    slots: int
    selector: Mapping[str, str]


# It has an address and Services, but no slots: its builds go to one of the architectures.
_ANY = _Backend("all", "buildkitd", BUILD_PORT, 0, BUILDER_SELECTOR)


def _backends(all_builders: Sequence[Builders]) -> list[_Backend]:
    """Make a backend for each architecture."""
    backends = []
    for builders in all_builders:
        arch, step = builders.arch, _SLOT_STEP[builders.arch]
        slots = step * max(1, math.ceil(builders.most / step))
        backends.append(
            _Backend(arch, f"buildkitd-{arch}", BALANCER_PORTS[arch], slots, BUILDER_SELECTOR | {"arch": arch})
        )
    return backends


def _service(name: str, selector: Mapping[str, str], ports: Mapping[str, tuple[int, int]], **more: object) -> Manifest:
    """Build a Service. `ports` maps each port's name to its number and its target."""
    listed = [{"name": key, "port": port, "targetPort": target} for key, (port, target) in ports.items()]
    spec = {"selector": dict(selector), "ports": listed, **more}
    return kube.manifest("v1", "Service", name, names.BUILDKIT_NAMESPACE, spec=spec)


def _services(backends: Sequence[_Backend]) -> list[Manifest]:
    """Build the Services: for each backend, one that clients use and a headless one that lists its builders."""
    metrics = _service("buildkitd-lb-metrics", _SELECTOR, {"metrics": (METRICS_PORT, METRICS_PORT)})
    services = [kube.labelled(metrics, _LABELS)]
    for backend in backends:
        ports = {"buildkit": (BUILD_PORT, BUILD_PORT), "metrics": (DEBUG_PORT, DEBUG_PORT)}
        headless = _service(f"{backend.service}-pods", backend.selector, ports, clusterIP="None")
        # Only one of the three is labelled for monitoring, or every builder would be scraped twice.
        if backend is _ANY:
            headless = kube.labelled(headless, BUILDER_LABELS)
        services.append(headless)
        services.append(_service(backend.service, _SELECTOR, {"buildkit": (BUILD_PORT, backend.port)}))
    return services


def _policies(ctx: Context, backends: Sequence[_Backend], *, serves_isolated: bool) -> list[Manifest]:
    """Build the NetworkPolicies: jobs reach only the balancer, and only the balancer reaches a builder's port."""

    def namespace(name: str) -> Manifest:
        return {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}}}

    def pods(selector: Mapping[str, str]) -> Manifest:
        return {"podSelector": {"matchLabels": dict(selector)}}

    def policy(name: str, target: Mapping[str, str], ports: list[int], *sources: Manifest) -> Manifest:
        ingress = [
            kube.present(
                {"from": list(sources) or None, "ports": [{"protocol": "TCP", "port": port} for port in ports]}
            )
        ]
        spec = {**pods(target), "policyTypes": ["Ingress"], "ingress": ingress}
        return kube.manifest("networking.k8s.io/v1", "NetworkPolicy", name, names.BUILDKIT_NAMESPACE, spec=spec)

    monitoring = namespace(ctx.cluster.block("monitoring").namespace)
    readers = monitoring, namespace("keda"), pods(BUILDER_SELECTOR)
    client_ports = [backend.port for backend in backends]
    # An isolated job comes from its node's address, which no selector names. No source means any.
    clients = [] if serves_isolated else [namespace(names.RUNNER_NAMESPACE)]
    return [
        policy("buildkitd-lb-ingress", _SELECTOR, client_ports, *clients),
        policy("buildkitd-ingress", BUILDER_SELECTOR, [BUILD_PORT], pods(_SELECTOR)),
        policy("buildkitd-lb-metrics-ingress", _SELECTOR, [METRICS_PORT], *readers),
        policy("buildkitd-metrics-ingress", BUILDER_SELECTOR, [DEBUG_PORT], monitoring),
    ]


def _deployment(config: str, backends: Sequence[_Backend]) -> Manifest:
    """Build the Deployment of HAProxy."""
    ports = [{"name": backend.name, "containerPort": backend.port} for backend in backends]
    container = {
        "name": "haproxy",
        "image": "haproxy:3.1-alpine",
        "command": ["/bin/sh", "-ec", _START],
        "ports": [*ports, {"name": "metrics", "containerPort": METRICS_PORT}],
        # On a build port a probe would count as a build.
        "readinessProbe": {"tcpSocket": {"port": METRICS_PORT}, "periodSeconds": 10},
        "livenessProbe": {"tcpSocket": {"port": METRICS_PORT}, "initialDelaySeconds": 10, "periodSeconds": 30},
        "resources": kube.resources(("100m", "128Mi"), ("500m", "256Mi")),
        "volumeMounts": [kube.mount("config", "/usr/local/etc/haproxy", read_only=True)],
    }
    pod = {
        "automountServiceAccountToken": False,
        "tolerations": [kube.toleration(names.BASE_TAINT)],
        "containers": [container],
        "volumes": [kube.config_map_volume("config", "buildkitd-lb-config")],
    }
    # One replica: `maxconn 1` is counted by each HAProxy on its own.
    return kube.workload(
        "Deployment",
        "buildkitd-lb",
        names.BUILDKIT_NAMESPACE,
        selector=_SELECTOR,
        labels=_LABELS,
        pod=pod,
        restart_on=[config],
        replicas=1,
    )


def balancer_objects(ctx: Context, all_builders: Sequence[Builders], *, serves_isolated: bool) -> list[Manifest]:
    """Build everything that the balancer needs: its configuration, Services, policies and Deployment."""
    backends = _backends(all_builders)
    # One DNS answer must hold every builder, at 28 bytes for each address.
    answer_bytes = 512 + 28 * max(backend.slots for backend in backends)
    config = render_template(
        ctx.path("templates/haproxy.cfg.j2"),
        backends=backends,
        family=IpFamily.of(ctx.cluster),
        namespace=names.BUILDKIT_NAMESPACE,
        build_port=BUILD_PORT,
        metrics_port=METRICS_PORT,
        dns_payload=min(65535, max(8192, answer_bytes)),
    )
    return [
        kube.config_map("buildkitd-lb-config", names.BUILDKIT_NAMESPACE, {"haproxy.cfg": config}),
        *_services([_ANY, *backends]),
        *_policies(ctx, [_ANY, *backends], serves_isolated=serves_isolated),
        _deployment(config, [_ANY, *backends]),
    ]
