from collections.abc import Iterator

from osdc_generators import Context, Objects, OperatorSecret, ReleaseGroup, Step, names

APP_KEYS = ("github_app_id", "github_app_installation_id", "github_app_private_key")
TOKEN_KEYS = ("github_token",)


def steps(ctx: Context) -> Iterator[Step]:
    scale_sets = ctx.scale_sets(ctx.runners)
    if secret := ctx.cluster.arc_runners.github_secret_name:
        yield OperatorSecret(secret, names.RUNNER_NAMESPACE, (APP_KEYS, TOKEN_KEYS), "ARC's GitHub credentials")
    yield Objects([scale_set.hook_config_map for scale_set in scale_sets])
    yield ReleaseGroup([scale_set.release for scale_set in scale_sets])
