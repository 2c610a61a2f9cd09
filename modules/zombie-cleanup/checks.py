from collections.abc import Iterator

from osdc_config import Finding
from osdc_generators import RuleContext


def check_ages(ctx: RuleContext) -> Iterator[Finding]:
    settings = ctx.cluster.zombie_cleanup
    busy, running = settings.busy_max_age_hours, settings.running_max_age_hours
    if busy < running:
        message = (
            f"zombie_cleanup.busy_max_age_hours ({busy}) is below running_max_age_hours ({running}), "
            "so a runner with a job would be deleted sooner than an idle one"
        )
        written = "busy" if "busy_max_age_hours" in settings.model_fields_set else "running"
        hint = "Raise busy_max_age_hours or lower running_max_age_hours."
        yield Finding.error("invalid-value", message, settings.position(f"{written}_max_age_hours"), hint)
