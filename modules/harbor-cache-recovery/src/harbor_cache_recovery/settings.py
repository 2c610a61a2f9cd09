"""The settings, each read from the variable of its name in capitals."""

from collections.abc import Mapping
from typing import Self

from pydantic import BaseModel, Field, Json, NonNegativeInt


class Settings(BaseModel, frozen=True, alias_generator=str.upper, hide_input_in_errors=True):
    harbor_url: str
    harbor_user: str
    harbor_password: str = Field(min_length=1, repr=False)
    # Harbor's project for each registry that it caches.
    cache_projects: Json[dict[str, str]]
    min_pod_age_seconds: NonNegativeInt = 120
    dry_run: bool = False
    # Without it, the pod's own account.
    kubeconfig: str = ""

    @classmethod
    def from_environment(cls, environ: Mapping[str, str]) -> Self:
        """Raises ValueError, naming the variable but never a value."""
        return cls.model_validate(dict(environ))
