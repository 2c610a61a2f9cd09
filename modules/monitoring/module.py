from collections.abc import Iterator
from pathlib import Path
from string import Template
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import Field

from osdc_config import Cluster, ConfigError, Finding, Model, Position
from osdc_generators import (
    Chart,
    Context,
    HelmRelease,
    Manifest,
    Objects,
    OperatorSecret,
    RuleContext,
    Step,
    kube,
    names,
)
from osdc_generators.kit import (
    DnsLabel,
    DnsName,
    LabelValue,
    OptionalUrl,
    Word,
    alloy_steps,
    destination_findings,
    matching,
    parse_documents,
    read_file,
    read_text,
    unused_findings,
)

REPOSITORY = "https://prometheus-community.github.io/helm-charts"
STACK = Chart(REPOSITORY, "kube-prometheus-stack", "82.10.3")
PUSHGATEWAY = Chart(REPOSITORY, "prometheus-pushgateway", "3.6.0")
PUSH_PATH = "/api/prom/push"


class Settings(Model):
    """Metrics and alert rules.

    Attributes:
        namespace: Of its releases, and of the Secret with the credentials.
        remote_write_url: Where metrics are pushed, on any Prometheus. The module needs this or `grafana_cloud_url`.
        credentials_secret: The Secret with the `username` and `password` for `remote_write_url`, if it needs any.
        tenant: The tenant (`X-Scope-OrgID`) at `remote_write_url`, if it has tenants.
        ruler_url: The address of your own Mimir, to which the alert rules are then uploaded.
        grafana_cloud_url: Where metrics are pushed, on Grafana Cloud. The alert rules go there too.
        grafana_cloud_read_url: Where smoke tests query them; without it, derived from `grafana_cloud_url`.
        alert_labels: Added to every alert, for routing.
    """

    namespace: DnsLabel = "monitoring"
    remote_write_url: OptionalUrl = ""
    credentials_secret: DnsName | None = None
    tenant: Word | None = None
    ruler_url: OptionalUrl = ""
    grafana_cloud_url: OptionalUrl = ""
    grafana_cloud_read_url: OptionalUrl = ""
    alert_labels: dict[Annotated[str, matching(r"[A-Za-z]\w*", "a Prometheus label name")], LabelValue] = Field(
        default_factory=dict
    )


def steps(ctx: Context) -> Iterator[Step]:
    settings = ctx.settings(Settings)
    namespace, on_base = settings.namespace, kube.on_base_nodes()
    yield Objects([kube.manifest("v1", "Namespace", namespace), *dcgm_exporter(ctx)])

    placement = {
        "prometheusOperator": on_base | {"admissionWebhooks": {"patch": on_base}},
        "kube-state-metrics": on_base,
    }
    values = ctx.values(placement, f"helm/{STACK.name}.yaml")
    yield HelmRelease(STACK.name, namespace, STACK, values, timeout_seconds=600, spans_fleet=True)
    values = ctx.values(on_base | {"containerSecurityContext": kube.hardened()}, f"helm/{PUSHGATEWAY.name}.yaml")
    yield HelmRelease(PUSHGATEWAY.name, namespace, PUSHGATEWAY, values, timeout_seconds=120)

    # The stack brings their definitions, which is why no other component can own its monitor.
    yield Objects([*monitors(ctx), *(alert_rules(ctx, group) for group in rule_groups(ctx))])

    is_own = bool(settings.remote_write_url)
    secret_name = settings.credentials_secret if is_own else "grafana-cloud-credentials"
    purpose = "without it no metric leaves the cluster and no alert can fire"
    yield from alloy_steps(
        ctx,
        "alloy",
        OperatorSecret(secret_name, namespace, (("username", "password"),), purpose) if secret_name else None,
        timeout_seconds=300,
        namespace=namespace,
        destination="own" if is_own else "grafana_cloud",
        url=settings.remote_write_url or settings.grafana_cloud_url,
        tenant=settings.tenant if is_own else None,
        ruler_url=settings.ruler_url if is_own else settings.grafana_cloud_url.removesuffix(PUSH_PATH),
        control_namespaces=control_namespaces(ctx),
    )


def control_namespaces(ctx: Context) -> str:
    """Build a regular expression for the namespaces whose pods are few and long-lived, and stop CI when they fail."""
    fixed = names.ARC_NAMESPACE, names.HOOKS_NAMESPACE, "karpenter", names.HARBOR_NAMESPACE, names.BUILDKIT_NAMESPACE
    return "|".join((*fixed, ctx.settings(Settings).namespace, ctx.cluster.block("logging").namespace))


def files_of(ctx: Context, kind: str) -> list[Path]:
    """List the `alerts` or the `monitors`: this module's, and those that any component has in `monitoring/<kind>/`.

    A consumer's folder that replaces this module's takes the place of them all.
    """
    folder = ctx.path(kind)
    files = dict(ctx.offered(f"monitoring/{kind}")) if folder.parent == Path(__file__).parent else {}
    files |= {file.name: file for file in folder.glob("*")}
    return [files[name] for name in sorted(files) if name.endswith((".yaml", ".yml"))]


def monitors(ctx: Context) -> Iterator[Manifest]:
    """Yield the monitors. One may name a namespace as `$<block>`, which stands for that block's `namespace`."""
    for file in files_of(ctx, "monitors"):
        for monitor in parse_documents(read_file(file), file):
            monitor["metadata"]["namespace"] = ctx.settings(Settings).namespace
            watched = monitor["spec"].get("namespaceSelector", {}).get("matchNames", [])
            for index, name in enumerate(watched):
                if name.startswith("$"):
                    watched[index] = ctx.cluster.block(name.removeprefix("$")).namespace
            yield monitor


def rule_groups(ctx: Context) -> Iterator[Manifest]:
    for file in files_of(ctx, "alerts"):
        for group in parse_documents(read_file(file), file):
            match group:
                case {"name": str(), "rules": [*rules]} if all("expr" in rule for rule in rules):
                    yield group
                case _:
                    message = "expected one Prometheus rule group: a name, and rules that each have an expr"
                    raise ConfigError(Finding.error("wrong-shape", message, Position(file)))


def alert_rules(ctx: Context, group: Manifest) -> Manifest:
    """Make a PrometheusRule of a rule group. Clusters share a tenant, so `$cluster` confines each selector."""
    cluster, settings = ctx.cluster, ctx.settings(Settings)
    words = {"cluster": f'cluster="{cluster.cluster_name}"', "control_namespaces": control_namespaces(ctx)}
    labels = {**settings.alert_labels, "cluster": cluster.cluster_name}
    rules = [
        rule | {"expr": Template(rule["expr"]).safe_substitute(words), "labels": labels | rule.get("labels", {})}
        for rule in group["rules"]
    ]
    name, spec = f"{group['name']}-alerts", {"groups": [group | {"rules": rules}]}
    return kube.manifest("monitoring.coreos.com/v1", "PrometheusRule", name, settings.namespace, spec=spec)


def dcgm_exporter(ctx: Context) -> list[Manifest]:
    name, namespace, port = "dcgm-exporter", ctx.settings(Settings).namespace, 9400
    selector = {"app.kubernetes.io/name": name}
    fields = read_text(ctx.path("dcgm/custom-metrics.csv"))
    variables = {
        "DCGM_EXPORTER_KUBERNETES": "true",
        "DCGM_EXPORTER_LISTEN": f":{port}",
        # Otherwise it sizes itself for the node's 192 CPUs, and runs out of memory.
        "GOMAXPROCS": 2,
        "GOMEMLIMIT": "410MiB",
    }
    # The kubelet's socket there tells which pod holds a GPU.
    pod_resources = "/var/lib/kubelet/pod-resources"
    container = {
        "name": name,
        "image": "nvcr.io/nvidia/k8s/dcgm-exporter:4.5.2-4.8.1-distroless",
        "args": ["-f", "/etc/dcgm-fields/custom-metrics.csv", "--collect-interval=60000"],
        "env": [*kube.env(variables), kube.env_from_field("NODE_NAME", "spec.nodeName")],
        "ports": [{"name": "metrics", "containerPort": port}],
        "resources": kube.resources(("100m", "256Mi"), ("200m", "512Mi")),
        "securityContext": {"runAsUser": 0, "capabilities": {"add": ["SYS_ADMIN"]}},
        "volumeMounts": [
            kube.mount("fields", "/etc/dcgm-fields", read_only=True),
            kube.mount("pod-resources", pod_resources, read_only=True),
        ],
    }
    pod = {
        "automountServiceAccountToken": False,
        # On a single-use node, only the node's own address can be scraped.
        "hostNetwork": True,
        "nodeSelector": {names.GPU_LABEL: "true"},
        "tolerations": [
            kube.toleration(key)
            for key in (names.GPU_LABEL, names.INSTANCE_TYPE_LABEL, names.FLEET_LABEL, names.SINGLE_USE_LABEL)
        ],
        "containers": [container],
        "volumes": [
            kube.config_map_volume("fields", f"{name}-metrics"),
            kube.host_volume("pod-resources", pod_resources),
        ],
    }
    service = {"clusterIP": "None", "selector": selector, "ports": [{"name": "metrics", "port": port}]}
    return [
        kube.config_map(f"{name}-metrics", namespace, {"custom-metrics.csv": fields}),
        kube.workload(
            "DaemonSet",
            name,
            namespace,
            selector=selector,
            pod=pod,
            restart_on=[fields],
            updateStrategy=kube.rolling("25%"),
        ),
        kube.manifest("v1", "Service", name, namespace, labels=selector, spec=service),
    ]


def check_url(ctx: RuleContext) -> Iterator[Finding]:
    settings = ctx.settings(Settings)
    yield from destination_findings(
        settings, "monitoring", "remote_write_url", "grafana_cloud_url", suffix="/api/prom/push"
    )
    if "@" in urlsplit(settings.ruler_url).netloc:
        message = "'monitoring.ruler_url' holds credentials, which would be stored in a ConfigMap"
        yield Finding.error("invalid-value", message, settings.position("ruler_url"), "Name a credentials_secret.")
    elif "/v1/" in urlsplit(settings.ruler_url).path:
        message = f"'monitoring.ruler_url' is {settings.ruler_url}, and Alloy adds the API's path by itself"
        yield Finding.warning("unusual-url", message, settings.position("ruler_url"), "Give only Mimir's address.")


def has_own_server(cluster: Cluster) -> bool:
    return bool(cluster.block("monitoring").remote_write_url)


def uses_grafana_cloud(cluster: Cluster) -> bool:
    return not has_own_server(cluster)


def check_unused(ctx: RuleContext) -> Iterator[Finding]:
    keys = ("monitoring.credentials_secret", "monitoring.tenant", "monitoring.ruler_url")
    hint = "Remove it. Grafana Cloud's login is in the Secret grafana-cloud-credentials."
    yield from unused_findings(ctx, keys, has_own_server, reason="remote_write_url is not set", hint=hint)
    reason = "metrics go to remote_write_url"
    yield from unused_findings(ctx, ["monitoring.grafana_cloud_read_url"], uses_grafana_cloud, reason=reason)


def check_alert_labels(ctx: RuleContext) -> Iterator[Finding]:
    settings = ctx.settings(Settings)
    for label in sorted(settings.alert_labels.keys() & {"alertname", "cluster", "severity"}):
        message = f"monitoring.alert_labels cannot set '{label}', which every alert has already"
        yield Finding.error("invalid-value", message, settings.position("alert_labels", label), "Use another name.")
