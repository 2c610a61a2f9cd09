"""The settings, each read from the variable of its name in capitals."""

from collections.abc import Mapping
from typing import Self

from pydantic import BaseModel, PositiveFloat, model_validator


class Settings(BaseModel, frozen=True, alias_generator=str.upper, hide_input_in_errors=True):
    target_namespace: str = "arc-runners"
    pending_max_age_hours: PositiveFloat = 24
    running_max_age_hours: PositiveFloat = 24
    busy_max_age_hours: PositiveFloat = 48
    dry_run: bool = False
    pushgateway_url: str = ""
    # Without it, the pod's own account.
    kubeconfig: str = ""

    @model_validator(mode="after")
    def _busy_runners_outlive_idle_ones(self) -> Self:
        if self.busy_max_age_hours < self.running_max_age_hours:
            raise ValueError("BUSY_MAX_AGE_HOURS must be at least RUNNING_MAX_AGE_HOURS")
        return self

    @classmethod
    def from_environment(cls, environ: Mapping[str, str]) -> Self:
        """Raises ValueError, naming the variable."""
        return cls.model_validate(dict(environ))
