"""The ledger's pod, with its accounts and their rights."""

from osdc_generators import Context, Manifest, kube, names

from .settings import Settings, bucket

NAME, SAMPLER = "job-ledger", "job-ledger-sampler"
# Not 8080, which single-use nodes reach for Harbor.
PORT = 9080


def rights(ctx: Context) -> list[Manifest]:
    """Build the accounts. The ledger only reads, and shows kubelets a token that is good for nothing but metrics."""
    namespace = ctx.settings(Settings).namespace
    ledger, follow = kube.account_subject(NAME, namespace), "list watch"
    of_jobs = [kube.rule("pods", follow), kube.rule("ephemeralrunners", follow, "actions.github.com")]
    of_nodes = [kube.rule("nodes", follow), kube.rule("nodeclaims", follow, "karpenter.sh")]
    token = kube.rule("serviceaccounts/token", "create") | {"resourceNames": [SAMPLER]}
    return [
        kube.service_account(NAME, namespace, ctx.output("role_arn")),
        kube.service_account(SAMPLER, namespace),
        *kube.grant(NAME, ledger, of_nodes),
        *kube.grant(f"{NAME}-jobs", ledger, of_jobs, names.RUNNER_NAMESPACE),
        # Events about nodes are in that namespace.
        *kube.grant(f"{NAME}-events", ledger, [kube.rule("events", follow)], "default"),
        *kube.grant(f"{NAME}-token", ledger, [token], namespace),
        *kube.grant(SAMPLER, kube.account_subject(SAMPLER, namespace), [kube.rule("nodes/metrics", "get")]),
    ]


def deployment(ctx: Context, image: str) -> Manifest:
    """Build the one replica. In a rollout the new pod takes the state over before the old one ends."""
    namespace = ctx.settings(Settings).namespace
    variables = {
        "BUCKET": bucket(ctx),
        "BUCKET_REGION": ctx.cluster.region,
        # The ordinary S3 endpoint has no IPv6 address.
        "AWS_USE_DUALSTACK_ENDPOINT": "true" if ctx.cluster.base.ip_family == "ipv6" else "false",
        "RUNNER_NAMESPACE": names.RUNNER_NAMESPACE,
        "OWN_NAMESPACE": namespace,
        "SAMPLER_ACCOUNT": SAMPLER,
        "CYCLE_SECONDS": 10,
        "PORT": PORT,
    }
    probe = {"httpGet": {"path": "/metrics", "port": "metrics"}, "timeoutSeconds": 10}
    container = {
        "name": "ledger",
        "image": image,
        "env": kube.env(variables),
        "ports": [{"name": "metrics", "containerPort": PORT}],
        "resources": {"requests": {"cpu": "25m", "memory": "128Mi"}, "limits": {"memory": "512Mi"}},
        "securityContext": kube.hardened(),
        "volumeMounts": [kube.mount("scratch", "/tmp")],
        "startupProbe": probe | {"periodSeconds": 2, "failureThreshold": 150},
        "livenessProbe": probe | {"periodSeconds": 30},
    }
    # For a day's objects and its table.
    volumes = [{"name": "scratch", "emptyDir": {}}]
    pod = {"serviceAccountName": NAME, **kube.on_base_nodes(), "containers": [container], "volumes": volumes}
    # By default it would stay on a dead node for five minutes, which is longer than the API server remembers.
    pod["tolerations"] += [
        {"key": f"node.kubernetes.io/{state}", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 10}
        for state in ("not-ready", "unreachable")
    ]
    selector = {"app.kubernetes.io/name": NAME}
    return kube.workload(
        "Deployment", NAME, namespace, selector=selector, pod=pod, replicas=1, strategy=kube.rolling(0, 1)
    )
