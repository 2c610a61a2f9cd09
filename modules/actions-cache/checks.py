"""Settings that contradict each other, and clusters whose jobs would gain nothing from the cache."""

from collections.abc import Iterator
from urllib.parse import urlsplit

from osdc_config import Finding
from osdc_generators import RuleContext
from osdc_generators.kit import is_bucket_name, parse_quantity

from .settings import Settings, bucket


def check_bucket(ctx: RuleContext) -> Iterator[Finding]:
    name = bucket(ctx)
    if not is_bucket_name(name):
        message = f"'{name}' is no valid bucket name: S3 takes 3 to 63 lower-case letters, digits, - and ."
        hint = "Set actions_cache.bucket_name."
        yield Finding.error("invalid-value", message, ctx.cluster.position("cluster_name"), hint)


def check_sizes(ctx: RuleContext) -> Iterator[Finding]:
    settings = ctx.settings(Settings)
    entry, repository = settings.max_entry_size, settings.max_repository_size
    if parse_quantity(entry) > parse_quantity(repository):
        message = f"an entry may have {entry}, but its whole repository only {repository}, so it would not be kept"
        key = "max_entry_size" if "max_entry_size" in settings.model_fields_set else "max_repository_size"
        hint = "Lower actions_cache.max_entry_size, or raise actions_cache.max_repository_size."
        yield Finding.error("invalid-value", message, settings.position(key), hint)
    if parse_quantity(repository) > parse_quantity(settings.max_size):
        message = f"a repository may have {repository}, but the whole cache only {settings.max_size}"
        key = "max_repository_size" if "max_repository_size" in settings.model_fields_set else "max_size"
        hint = "Lower actions_cache.max_repository_size, or raise actions_cache.max_size."
        yield Finding.error("invalid-value", message, settings.position(key), hint)


def check_jobs_can_use_it(ctx: RuleContext) -> Iterator[Finding]:
    cluster = ctx.cluster
    host = urlsplit(cluster.arc_runners.github_config_url or "").hostname
    if host not in (None, "github.com"):
        message = f"actions-cache serves only jobs from github.com, so those from {host} keep their own cache"
        position = cluster.position("arc-runners", "github_config_url")
        yield Finding.warning("no-effect", message, position, "Take actions-cache out of the cluster's modules.")
    if cluster.arc.hooks != "osdc" and all(each.has_job_pod for each in ctx.blueprint.definitions.all_runners):
        message = "all jobs keep GitHub's cache: in container mode, only OSDC's hooks point them at actions-cache"
        hint = "Set arc.hooks_source to osdc, or take actions-cache out of the cluster's modules."
        yield Finding.warning("no-effect", message, cluster.position("arc", "hooks_source"), hint)


def check_way_to_s3(ctx: RuleContext) -> Iterator[Finding]:
    base = ctx.cluster.base
    if base.ip_family == "ipv4" and not base.s3_endpoint and not base.vpc_id:
        message = "every byte of actions-cache would be paid for at the NAT gateway, on its way to S3"
        position = ctx.cluster.position("base", "ip_family")
        yield Finding.warning("cache-through-nat", message, position, "Set base.s3_endpoint to true, which is free.")
