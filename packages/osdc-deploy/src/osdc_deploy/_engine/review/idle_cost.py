"""What a plan does to the bill of a cluster that runs no job."""

import math
from collections.abc import Iterator, Mapping

from ..._core.consequences import Consequence
from ..._target.audit import was_deployed
from ..survey import Survey

_Usage = Mapping[str, float]


def _deployed(survey: Survey, name: str, wanted: _Usage) -> _Usage:
    """Return what a planned component takes now. If it was deployed and that was not recorded, no change is claimed."""
    if inventory := survey.inventories.get(name):
        return wanted if inventory.idle is None else inventory.idle
    if wanted and survey.target.exists() and was_deployed(survey.target.kube, survey.components[name].module):
        return wanted
    return {}


def changed_idle_cost(survey: Survey) -> Iterator[Consequence]:
    """Say what the idle cluster costs before and after, and which components make the difference."""
    if not any(work.changes for work in survey.components.values()):
        return
    # Only a plan that changes something needs the capacity tools, which are slow to import.
    from osdc_generators._internal.capacity import usd_per_month
    from osdc_generators.capacity import Prices

    wanted = survey.idle_usage
    before = {name: _deployed(survey, name, wanted.get(name, {})) for name in survey.components}
    after = {name: wanted.get(name, {}) for name in survey.components}
    changed = [name for name in survey.components if before[name] != after[name]]
    if not changed:
        return
    prices = Prices.load()
    rises = {name: usd_per_month(after[name], prices) - usd_per_month(before[name], prices) for name in changed}
    if unpriced := [name for name, rise in rises.items() if math.isnan(rise)]:
        message = f"the idle cost changes in {', '.join(unpriced)}, where an instance type has no list price"
        yield Consequence("idle-cost", message)
        return
    parts = [f"{name} {'+' if rise > 0 else '-'}${abs(rise):,.0f}" for name, rise in rises.items() if round(rise)]
    if parts:
        rise = sum(rises.values())
        message = f"the idle cost {'falls' if rise < 0 else 'rises'} by ${abs(rise):,.0f} a month at list prices"
        if survey.is_first:
            message = f"while no job runs, this costs ${rise:,.0f} a month at list prices"
        yield Consequence("idle-cost", f"{message} ({', '.join(parts)})")
