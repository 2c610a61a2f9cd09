"""The block `actions_cache`."""

from typing import Annotated

from pydantic import Field

from osdc_config import Model, Positive
from osdc_generators import Context, PermissionContext
from osdc_generators.kit import Bucket, DnsLabel, matching

Size = Annotated[str, matching(r"[1-9]\d{0,5}[MGT]i", "a size such as 500Mi or 10Gi")]


class Settings(Model):
    """The cache behind `actions/cache`.

    Attributes:
        namespace: Of its pods.
        bucket_name: Without it, the cluster's name and `-actions-cache`.
        replicas: Pods of the service. Every byte passes through one.
        unused_days: An entry is deleted when no job has restored it for this long.
        max_entry_size: A larger entry is refused.
        max_repository_size: Beyond it, a repository loses its least recently used entries.
        max_size: Of all repositories together. Beyond it, the largest lose theirs.
    """

    namespace: DnsLabel = "actions-cache"
    bucket_name: Bucket | None = None
    replicas: Annotated[Positive, Field(le=100)] = 2
    unused_days: Annotated[Positive, Field(le=3650)] = 7
    max_entry_size: Size = "10Gi"
    max_repository_size: Size = "100Gi"
    max_size: Size = "1Ti"


def bucket(ctx: Context | PermissionContext) -> str:
    """Name the cache's bucket."""
    derived = f"{ctx.cluster.cluster_name}-actions-cache".lower().replace("_", "-")
    return ctx.settings(Settings).bucket_name or derived
