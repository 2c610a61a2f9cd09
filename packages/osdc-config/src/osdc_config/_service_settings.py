"""Settings of the cache, observability and housekeeping modules."""

from typing import Annotated, Literal

from pydantic import Field

from ._model import Model
from ._types import (
    Bucket,
    BucketPrefix,
    Count,
    DnsLabel,
    Image,
    LabelValue,
    OptionalUrl,
    Positive,
    Quantity,
    Region,
    Url,
    Word,
    matching,
)

# The cache's containers are unprivileged.
_Port = Annotated[Positive, Field(ge=1024, le=65535)]
_Host = Annotated[
    str,
    matching(
        r"([a-z0-9][a-z0-9-]*\.)+[a-z0-9-]*[a-z0-9](:[1-9]\d{0,4})?",
        "a lower-case host name such as index.example.com, without https:// or a path",
    ),
]


class HfCacheSettings(Model):
    """The Hugging Face model cache on runner nodes.

    Attributes:
        namespace: Of its DaemonSets.
        bucket_prefix: With the cluster's id, the bucket of models.
        rclone_image: The image that mounts the bucket.
        taint_remover_image: An image with bash and Python.
        vfs_cache_max_size: The cache on each node: a share of its disk, or a size such as `200G`.
        tcp_rmem_max: The largest TCP receive buffer, in bytes.
    """

    namespace: DnsLabel = "hf-cache"
    bucket_prefix: BucketPrefix = "pytorch-hf-model-cache-"
    rclone_image: Image = "rclone/rclone:1.69.1"
    taint_remover_image: Image = "public.ecr.aws/amazonlinux/amazonlinux:2023"
    vfs_cache_max_size: Annotated[str, matching(r"([1-9]\d?|100)%|[1-9]\d*[KMGT]i?", "1% to 100%, or 200G")] = "75%"
    tcp_rmem_max: Annotated[Count, Field(ge=4096)] = 524288


class PypiNginxSettings(Model):
    cpu: Positive = 4
    memory_gi: Positive = 64
    cache_size: Annotated[str, matching(r"\d+Gi", "a size such as 30Gi")] = "30Gi"


class PypiServerSettings(Model):
    cpu: Quantity = "500m"
    memory: Quantity = "768Mi"


class PypiCacheSettings(Model):
    index_host: _Host | None = None
    files_host: _Host | None = None
    torch_host: _Host | None = None
    bucket: Bucket = "pytorch-pypi-wheel-cache"
    bucket_region: Region = "us-east-2"
    efs_csi_version: Word = "v3.2.0-eksbuild.1"
    cuda_versions: tuple[Annotated[str, matching(r"\d+\.\d+(\.\d+)?", "X.Y or X.Y.Z")], ...] | None = None
    python_versions: tuple[Annotated[str, matching(r"3\.\d+t?", "a version such as 3.13 or 3.13t")], ...] | None = None
    target_architectures: tuple[Literal["x86_64", "aarch64"], ...] = ("x86_64", "aarch64")
    target_manylinux: Annotated[str, matching(r"2_\d\d?", "a glibc version such as 2_28")] = "2_28"
    log_max_age_days: Positive = 30
    namespace: DnsLabel = "pypi-cache"
    instance_type: Annotated[str, matching(r"([a-z0-9-]+\.[a-z0-9-]+)?", 'an instance type or ""')] = "r5d.12xlarge"
    replicas: Positive = 2
    workers: Positive = 24
    server_port: _Port = 8080
    internal_port: _Port = 8081
    image: Image = "pypiserver/pypiserver:v2.4.1"
    nginx_image: Image = "docker.io/nginxinc/nginx-unprivileged:1.27-alpine"
    storage_request: Quantity = "1Ti"
    nginx: PypiNginxSettings = Field(default_factory=PypiNginxSettings)
    server: PypiServerSettings = Field(default_factory=PypiServerSettings)


class MonitoringSettings(Model):
    namespace: DnsLabel = "monitoring"
    grafana_cloud_url: OptionalUrl = ""
    grafana_cloud_read_url: OptionalUrl = ""
    alert_labels: dict[Annotated[str, matching(r"[A-Za-z]\w*", "a Prometheus label name")], LabelValue] = Field(
        default_factory=dict
    )


class LoggingSettings(Model):
    namespace: DnsLabel = "logging"
    grafana_cloud_loki_url: OptionalUrl = ""


class ZombieCleanupSettings(Model):
    enabled: bool = True
    dry_run: bool = False
    pending_max_age_hours: Positive = 24
    running_max_age_hours: Positive = 24
    busy_max_age_hours: Positive = 48
    pushgateway_url: OptionalUrl = "http://prometheus-pushgateway.monitoring.svc.cluster.local:9091"


class HarborCacheRecoverySettings(Model):
    enabled: bool = True
    dry_run: bool = False
    schedule: Annotated[str, matching(r"@[a-z]+|\S+( +\S+){4}", "a cron schedule of five fields")] = "*/5 * * * *"
    min_pod_age_seconds: Count = 120
    harbor_url: Url = "http://harbor.harbor-system.svc.cluster.local:80"


class AgentSandboxSettings(Model):
    """Read through `osdc config` by a consumer's `agent-sandbox` module.

    Attributes:
        default_model_id: A Bedrock inference profile.
    """

    default_model_id: str | None = None
