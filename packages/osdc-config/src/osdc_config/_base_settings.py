"""Settings of what every cluster gets. Each built-in default is written here and nowhere else."""

from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from ._model import Model
from ._types import Bucket, BucketPrefix, Cidr, Count, InstanceTypeName, Percent, Positive, Region, Word, matching


class StateSettings(Model):
    """Where OpenTofu keeps its state. The defaults name what the reference implementation stored."""

    region: Region = "us-west-2"
    lock_table: Word = "ciforge-terraform-locks"
    bucket_prefix: BucketPrefix = "ciforge-tfstate-"
    key_prefix: Annotated[str, matching(r"([\w.-]+/)*", "folders that each end in '/'")] = ""


class AccessConfig(Model):
    authentication_mode: Literal["CONFIG_MAP", "API", "API_AND_CONFIG_MAP"] = "CONFIG_MAP"
    cluster_admin_role_names: tuple[Annotated[str, matching(r"[\w+=.@/-]+", "an IAM role name")], ...] = ()

    @model_validator(mode="after")
    def _entries_need_the_api(self) -> Self:
        if self.cluster_admin_role_names and self.authentication_mode == "CONFIG_MAP":
            raise ValueError("cluster_admin_role_names needs authentication_mode API or API_AND_CONFIG_MAP")
        return self


class BaseSettings(Model):
    """Written under a cluster's `base:`, or at the top level of `defaults:`."""

    vpc_cidr: Cidr = "10.0.0.0/16"
    single_nat_gateway: bool = False
    base_node_count: Positive = 3
    base_node_instance_type: InstanceTypeName = "m5.xlarge"
    base_node_max_unavailable_percentage: Percent = 33
    base_node_ami_version: Annotated[str, matching(r"v(\*|\d{8})", "'v*', or 'v' and eight digits")] = "v*"
    eks_version: Annotated[str, matching(r"1\.\d\d", "a Kubernetes version such as 1.35")] = "1.35"
    availability_zones: Annotated[tuple[Word, ...], Field(max_length=3)] = ()
    nat_secondary_ip_count: Annotated[Count, Field(le=7)] = 7
    public_access_cidrs: Annotated[tuple[Cidr, ...], Field(min_length=1)] = ("0.0.0.0/0",)
    enable_network_policy: bool = False
    addon_versions: dict[Literal["vpc-cni", "coredns", "kube-proxy", "aws-ebs-csi-driver"], Word] = Field({})
    project_tag: Word = "ciforge"

    @field_validator("vpc_cidr")
    @classmethod
    def _room_for_subnets(cls, cidr: str) -> str:
        # Public subnets take 8 more bits, and AWS allows /16 to /28.
        if not 16 <= int(cidr.partition("/")[2]) <= 20:
            raise ValueError("expected a range from /16 to /20")
        return cidr


class CoreDnsSettings(Model):
    # One replica would deadlock its own disruption budget.
    replicas: Annotated[Count, Field(ge=2)] = 6


class HarborSettings(Model):
    core_replicas: Positive = 2
    registry_replicas: Positive = 2
    nginx_replicas: Positive = 3
    pdb_max_unavailable: Annotated[str, matching(r"[1-9]\d*|([1-9]\d?|100)%", "1 or more, or 1% to 100%")] = "1"
    bucket_name: Bucket | None = None
    access_key_generation: Count = 0


class NodeCompactorSettings(Model):
    enabled: bool = True
    interval_seconds: Positive = 20
    max_uptime_hours: Positive = 48
    min_nodes: Count = 1
    dry_run: bool = False
    min_node_age_seconds: Count = 900
    capacity_reservation_nodes: Count = 0


class JanitorSettings(Model):
    limit_gi: Positive = 500
    target_gi: Count = 400
    interval_seconds: Positive = 300

    @model_validator(mode="after")
    def _target_below_limit(self) -> Self:
        if self.target_gi >= self.limit_gi:
            raise ValueError(f"target_gi ({self.target_gi}) must be below limit_gi ({self.limit_gi})")
        return self


class MitigationSettings(Model):
    """Each switch covers a kernel mitigation's DaemonSet and its startup taint together."""

    algif: bool = True
    dirtyfrag: bool = True
