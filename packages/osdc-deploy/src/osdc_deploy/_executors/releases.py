"""Helm releases."""

import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from osdc_generators import Change, HelmRelease, ReleaseGroup

from .._adapters import helm
from .._errors import DeployError, ToolError
from .objects import changed_fields, summarise
from .run import Run
from .secrets import is_withheld

_KIND = "HelmRelease"


def _change(run: Run, release: HelmRelease) -> Change | None:
    if is_withheld(run, release):
        return None
    live = helm.installed_release(run.kube, release.name, release.namespace) if run.target.exists() else None
    if live is None:
        return Change("create", _KIND, release.name, release.namespace)
    reasons = []
    # A failed or pending revision already holds the wanted values, so the status is read first.
    if live.status != "deployed":
        reasons.append(f"status is {live.status}")
    if (live.chart, live.version.lstrip("v")) != (release.chart.name, release.chart.version.lstrip("v")):
        reasons.append(f"chart {live.chart} {live.version} to {release.chart.name} {release.chart.version}")
    reasons += changed_fields(live.values, json.loads(json.dumps(dict(release.values))), "values")
    if run.environ.get("HELM_FORCE_UPGRADE") == "1":
        reasons.append("forced")
    return Change("update", _KIND, release.name, release.namespace, summarise(reasons)) if reasons else None


def diff(run: Run, release: HelmRelease) -> None:
    if change := _change(run, release):
        run.record(change)


def apply(run: Run, release: HelmRelease) -> None:
    if change := _change(run, release):
        target = run.target
        run.progress(f"waiting for release {release.name}")
        chart = target.charts.obtain(release.chart)
        for remaining in reversed(range(max(1, release.attempts))):
            try:
                helm.upgrade(target.processes, target.tools.path("helm"), target.kubeconfig, release, chart)
                break
            except ToolError as error:
                if not remaining:
                    raise
                run.warn(f"trying {release.name} again in 30 s: {error}")
                target.processes.pause(30)
        run.record(change)


def _fan_out(run: Run) -> int:
    setting = run.environ.get("ARC_RUNNERS_MAX_PARALLEL") or "10"
    if not setting.isdecimal() or int(setting) < 1:
        raise DeployError(f"ARC_RUNNERS_MAX_PARALLEL is '{setting}'; expected a whole number from 1")
    return int(setting)


def diff_group(run: Run, group: ReleaseGroup) -> None:
    with ThreadPoolExecutor(_fan_out(run)) as pool:
        run.changes += filter(None, pool.map(lambda release: _change(run, release), group.releases))


def apply_group(run: Run, group: ReleaseGroup) -> None:
    run.attempt_all({each.name: partial(apply, run, each) for each in group.releases}, "releases", _fan_out(run))
