"""Settings of the modules that provide nodes and run jobs."""

from typing import Annotated, Literal, NamedTuple, Self
from urllib.parse import urlsplit

from pydantic import Field, model_validator

from ._model import Model
from ._types import (
    Arch,
    Budget,
    ChartVersion,
    Count,
    DnsLabel,
    DnsName,
    Duration,
    Factor,
    Image,
    ImageTag,
    InstanceTypeName,
    OptionalUrl,
    Positive,
    Quantity,
    ReservationId,
    RunnerGroup,
    Url,
    Word,
    matching,
)


class KarpenterSettings(Model):
    chart_version: ChartVersion = "1.12.0"
    replicas: Positive = 2
    log_level: Literal["debug", "info", "error"] = "info"
    pdb_enabled: bool = True
    pdb_min_available: Count = 1


class ArcSettings(Model):
    chart_version: ChartVersion = "0.14.1"
    chart_repository: Annotated[str, matching(r"(oci|https)://\S+", "an oci:// or https:// address")] | None = None
    image_repository: Image | None = None
    image_tag: ImageTag = ""
    runner_image_repository: Image = "ghcr.io/actions/actions-runner"
    runner_image_tag: ImageTag = ""
    replica_count: Positive = 2
    log_level: Literal["debug", "info", "warn", "error"] = "info"
    controller_cpu_request: Quantity = "1"
    controller_cpu_limit: Quantity = "4"
    controller_memory_request: Quantity = "2Gi"
    controller_memory_limit: Quantity = "4Gi"
    hooks_version: Word = "0.8.18"
    hooks_url: Url = (
        "https://github.com/jeanschmidt/runner-container-hooks/releases/download"
        "/v{version}/actions-runner-hooks-k8s-{version}.zip"
    )
    hooks_sha256: Annotated[str, matching(r"([0-9a-f]{64})?", "64 hexadecimal digits")] = ""

    @property
    def is_fork(self) -> bool:
        """Whether the chart version selects the capacity-aware fork of ARC."""
        return "jeanschmidt" in self.chart_version

    @property
    def charts(self) -> str:
        return self.chart_repository or f"oci://ghcr.io/{self._owner()}/actions-runner-controller-charts"

    @property
    def controller_repository(self) -> str:
        return self.image_repository or f"ghcr.io/{self._owner()}/gha-runner-scale-set-controller"

    @property
    def controller_tag(self) -> str:
        return self.image_tag or self.chart_version

    def _owner(self) -> str:
        return "jeanschmidt" if self.is_fork else "actions"


class NodepoolModuleSettings(Model):
    """The block named after one `nodepools*` module."""

    capacity_reservation_ids: tuple[ReservationId, ...] = ()


class NodepoolsSettings(NodepoolModuleSettings):
    cpu_consolidate_after: Duration = "20m"
    gpu_consolidate_after: Duration = "3h"
    baremetal_consolidate_after: Duration | None = None
    cpu_disruption_budget: Budget = "100%"
    gpu_disruption_budget: Budget = "100%"


class RunnerModuleSettings(Model):
    """The block named after one `arc-runners*` module."""

    capacity_aware_fresh_multiplier: Factor = 1.0


_GitHubUrl = Annotated[
    str, matching(r"https://[\w.:-]+(/[\w.-]+){1,2}/?", "the URL of an organisation, enterprise or repository")
]


class RunnersSettings(RunnerModuleSettings):
    github_config_url: _GitHubUrl | None = None
    github_secret_name: DnsName | None = None
    runner_name_prefix: Annotated[str, matching(r"([a-z0-9][a-z0-9._-]*)?", "lower-case letters, digits and -._")] = ""
    runner_group: RunnerGroup = ""
    scheduler_name: Annotated[str, matching(r"[a-z0-9.-]*", "a scheduler's name")] = ""
    runner_fleet: DnsLabel = "c7i-runner"
    memory_variable: Annotated[str, matching(r"[A-Za-z_]\w*", "a variable name")] = "TORCH_CI_MAX_MEMORY"
    hud_api_url: OptionalUrl = "https://hud.pytorch.org/api/clickhouse/queued_jobs_aggregate"
    hud_token_secret: DnsName = "pytorch-hud-token"

    @property
    def github_path(self) -> list[str]:
        return urlsplit(self.github_config_url or "").path.strip("/").split("/")

    @property
    def is_repository(self) -> bool:
        """Whether the runners register with one repository, where runner groups do not exist."""
        return len(self.github_path) == 2 and self.github_path[0] != "enterprises"


class BinPackSchedulerSettings(Model):
    replicas: Positive = 3


class KedaSettings(Model):
    chart_version: ChartVersion = "2.16.1"


class ReplicaRange(NamedTuple):
    minimum: int
    maximum: int
    fallback: int


class BuildKitAutoscaling(Model):
    enabled: bool = False
    amd64_min: Count = 2
    amd64_max: Positive = 8
    amd64_fallback: Count = 0
    arm64_min: Count = 4
    arm64_max: Positive = 8
    arm64_fallback: Count = 0

    def range(self, arch: Arch) -> ReplicaRange:
        return ReplicaRange(*(getattr(self, f"{arch}_{bound}") for bound in ("min", "max", "fallback")))

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        for arch in ("amd64", "arm64"):
            low, high, _ = self.range(arch)
            if self.enabled and low > high:
                raise ValueError(f"{arch}_min ({low}) is above {arch}_max ({high}); lower the one or raise the other")
        return self


_PodsPerNode = Annotated[dict[InstanceTypeName, Positive], Field(min_length=1)]


class BuildKitSettings(Model):
    amd64_instance_types: _PodsPerNode | None = None
    arm64_instance_types: _PodsPerNode | None = None
    replicas_per_arch: Count = 4
    amd64_replicas: Count | None = None
    arm64_replicas: Count | None = None
    autoscaling: BuildKitAutoscaling = Field(default_factory=BuildKitAutoscaling)
    # The older form: one type for each architecture.
    amd64_instance_type: InstanceTypeName = "m6id.24xlarge"
    arm64_instance_type: InstanceTypeName = "m8gd.24xlarge"
    amd64_pods_per_node: Positive | None = None
    arm64_pods_per_node: Positive | None = None
    pods_per_node: Positive = 2

    def instance_types(self, arch: Arch) -> dict[str, int]:
        """Instance type to pods per node, in order of preference, from whichever form was written."""
        older = {getattr(self, f"{arch}_instance_type"): getattr(self, f"{arch}_pods_per_node") or self.pods_per_node}
        return getattr(self, f"{arch}_instance_types") or older

    def replicas(self, arch: Arch) -> int:
        """The fixed number of builders, used when autoscaling is off."""
        replicas: int | None = getattr(self, f"{arch}_replicas")
        return self.replicas_per_arch if replicas is None else replicas
