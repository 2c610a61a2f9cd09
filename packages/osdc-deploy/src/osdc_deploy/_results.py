"""What `plan` and `apply` return. Text and JSON are both views of these."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

from osdc_config import Finding
from osdc_generators import Change

if TYPE_CHECKING:
    from ._adapters.tofu import TofuPlan

DESTROYS_DATA = "destroys-data"
"""The code of a consequence that `apply` refuses without `allow_destroy`."""


@dataclass(frozen=True)
class Consequence:
    """Something about a plan that the list of changes does not say by itself."""

    code: str
    message: str


def _records(changes: Mapping[str, Sequence[Change]]) -> list[dict[str, Any]]:
    return [{"component": name, **asdict(change)} for name, listed in changes.items() for change in listed]


@dataclass(frozen=True)
class Plan:
    """`changes` has an entry for every planned component, in deploy order. It applies only to its own Target."""

    cluster_id: str
    changes: Mapping[str, Sequence[Change]]
    consequences: Sequence[Consequence] = ()
    warnings: Sequence[Finding] = ()
    terraform: Mapping[str, "TofuPlan | None"] = field(default_factory=dict, repr=False)

    @property
    def is_empty(self) -> bool:
        """Scripts do not count: they always run, and nothing is known of their effect."""
        return all(change.action == "run" for changes in self.changes.values() for change in changes)

    @property
    def changes_terraform(self) -> bool:
        return any(saved is None or saved.changes for saved in self.terraform.values())

    def to_dict(self) -> dict[str, Any]:
        return {"changes": _records(self.changes), "consequences": [asdict(each) for each in self.consequences]}


@dataclass(frozen=True)
class Report:
    """What was changed, for each component that was reached."""

    cluster_id: str
    changes: Mapping[str, Sequence[Change]]
    seconds: float

    def to_dict(self) -> dict[str, Any]:
        return {"cluster": self.cluster_id, "changes": _records(self.changes), "seconds": round(self.seconds, 1)}
