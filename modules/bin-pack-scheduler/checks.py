from collections.abc import Iterator

from osdc_config import Finding
from osdc_generators import RuleContext


def check_replicas(ctx: RuleContext) -> Iterator[Finding]:
    settings, base = ctx.cluster.bin_pack_scheduler, ctx.cluster.base
    if settings.replicas > base.base_node_count:
        message = (
            f"bin_pack_scheduler.replicas ({settings.replicas}, {settings.origin('replicas')}) need a base node each, "
            f"and base_node_count is {base.base_node_count} ({base.origin('base_node_count')})"
        )
        hint = "Lower the one or raise the other."
        yield Finding.error("conflicting-values", message, settings.position("replicas"), hint)
