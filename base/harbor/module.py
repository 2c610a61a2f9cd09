from collections.abc import Iterator
from typing import Any

from osdc_config import BASE_SLOT
from osdc_generators import (
    MIRRORS,
    Chart,
    Context,
    EcrMirror,
    GeneratedSecret,
    HarborProjects,
    HelmRelease,
    ImageCopy,
    Manifest,
    Objects,
    Step,
    kube,
    names,
)

NAMESPACE = names.HARBOR_NAMESPACE
# The images are set to VERSION, so the mirror and the release cannot disagree. Change the two together.
CHART, VERSION = Chart("https://helm.goharbor.io", "harbor", "1.18.2"), "v2.14.2"
# Where the chart takes each image, and where it takes that pod's placement.
IMAGES = {
    "harbor-core": ("core", "core"),
    "harbor-jobservice": ("jobservice", "jobservice"),
    "harbor-portal": ("portal", "portal"),
    "registry-photon": ("registry.registry", "registry"),
    "harbor-registryctl": ("registry.controller", "registry"),
    "harbor-db": ("database.internal", "database.internal"),
    "redis-photon": ("redis.internal", "redis.internal"),
    "nginx-photon": ("nginx", "nginx"),
    "harbor-exporter": ("exporter", "exporter"),
}
DATABASE_SECRET, S3_SECRET = "harbor-db-password", "harbor-s3-credentials"
DATABASE_VOLUME = "database-data-harbor-database-0"


def steps(ctx: Context) -> Iterator[Step]:
    # Harbor cannot cache its own images.
    copies = [ImageCopy(f"docker.io/goharbor/{name}:{VERSION}", f"mirror/goharbor/{name}", VERSION) for name in IMAGES]
    yield EcrMirror(copies)
    yield Objects(identity(ctx))
    yield GeneratedSecret(names.HARBOR_ADMIN_SECRET, NAMESPACE, unlocks=DATABASE_VOLUME)
    yield GeneratedSecret(DATABASE_SECRET, NAMESPACE, unlocks=DATABASE_VOLUME)
    yield HelmRelease("harbor", NAMESPACE, CHART, ctx.values(values(ctx)), timeout_seconds=900, attempts=3)
    yield Objects(budgets(ctx))
    yield HarborProjects(MIRRORS)


def identity(ctx: Context) -> list[Manifest]:
    # Harbor's S3 driver cannot use the service account's role, so it gets a key too.
    key = {
        "REGISTRY_STORAGE_S3_ACCESSKEY": ctx.output("harbor_s3_access_key_id", slot=BASE_SLOT),
        "REGISTRY_STORAGE_S3_SECRETKEY": ctx.output("harbor_s3_secret_access_key", slot=BASE_SLOT),
    }
    return [
        kube.service_account("harbor-registry", NAMESPACE, ctx.output("harbor_role_arn", slot=BASE_SLOT)),
        kube.manifest("v1", "Secret", S3_SECRET, NAMESPACE, stringData=key),
    ]


def replicas(ctx: Context) -> dict[str, int]:
    settings = ctx.cluster.harbor
    return {"core": settings.core_replicas, "registry": settings.registry_replicas, "nginx": settings.nginx_replicas}


def budgets(ctx: Context) -> list[Manifest]:
    limit = ctx.cluster.harbor.pdb_max_unavailable
    selectors = {each: {"app": "harbor", "release": "harbor", "component": each} for each in replicas(ctx)}
    return [
        kube.disruption_budget(f"harbor-{each}", NAMESPACE, selector, int(limit) if limit.isdecimal() else limit)
        for each, selector in selectors.items()
    ]


def values(ctx: Context) -> dict[str, Any]:
    computed: dict[str, Any] = {}

    def block(path: str) -> dict[str, Any]:
        found = computed
        for key in path.split("."):
            found = found.setdefault(key, {})
        return found

    region, base = ctx.cluster.region, kube.on_base_nodes()
    prefer_base = [{"weight": 100, "preference": {"matchExpressions": [kube.requirement("role", names.BASE_ROLE)]}}]
    for name, (image, pod) in IMAGES.items():
        block(image)["image"] = {"repository": f"{ctx.live.ecr_registry()}/mirror/goharbor/{name}", "tag": VERSION}
        block(pod)["tolerations"] = base["tolerations"]
        block(pod)["affinity"] = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": prefer_base}}
    # Spreading keeps replicas from piling on the first node of a roll and starving the database, which is tied to a
    # zone. Without the selector other nodes count as empty, and without the label key old pods count: either deadlocks.
    spread = {"maxSkew": 1, "topologyKey": "kubernetes.io/hostname", "whenUnsatisfiable": "DoNotSchedule"}
    for pod in ("core", "portal", "nginx"):
        block(pod)["nodeSelector"] = base["nodeSelector"]
        block(pod)["topologySpreadConstraints"] = [spread | {"matchLabelKeys": ["pod-template-hash"]}]
    for pod, count in replicas(ctx).items():
        block(pod)["replicas"] = count
    block("persistence.imageChartStorage")["s3"] = {
        "bucket": ctx.output("harbor_s3_bucket", slot=BASE_SLOT),
        "region": region,
        # The plain endpoint has no IPv6 address.
        "regionendpoint": f"https://s3.dualstack.{region}.amazonaws.com",
        "existingSecret": S3_SECRET,
    }
    # The registry reads the key only when it starts.
    block("registry")["podAnnotations"] = {"osdc.io/s3-key-generation": str(ctx.cluster.harbor.access_key_generation)}
    block("database.internal")["password"] = ctx.secret(DATABASE_SECRET, NAMESPACE)
    return computed | {
        "externalURL": f"http://{names.HARBOR_ON_NODES}",
        "existingSecretAdminPassword": names.HARBOR_ADMIN_SECRET,
    }
