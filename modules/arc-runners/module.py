from collections.abc import Iterator

from osdc_config import Finding
from osdc_generators import Context, Objects, OperatorSecret, ReleaseGroup, Step, names, runner_warnings

APP_KEYS = ("github_app_id", "github_app_installation_id", "github_app_private_key")
TOKEN_KEYS = ("github_token",)


def check(ctx: Context) -> Iterator[Finding]:
    for runner in ctx.runners:
        yield from runner_warnings(ctx.cluster, runner, ctx.blueprint.workspace.cluster_ids)


def steps(ctx: Context) -> Iterator[Step]:
    scale_sets = ctx.scale_sets(ctx.runners)
    if secret := ctx.cluster.arc_runners.github_secret_name:
        yield OperatorSecret(secret, names.RUNNER_NAMESPACE, (APP_KEYS, TOKEN_KEYS), "ARC's GitHub credentials")
    yield Objects([scale_set.hook_config_map for scale_set in scale_sets])
    yield ReleaseGroup([scale_set.release for scale_set in scale_sets])
