"""Filling the local copies of outside facts: charts, container hooks and instance types."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from osdc_config import Workspace
from osdc_config._internal import ENVIRON
from osdc_generators import Chart, InstanceFacts
from osdc_generators._internal import Blueprint, render_each

from .._adapters.aws import Aws
from .._adapters.charts import Charts
from .._adapters.process import Processes
from .._adapters.releases import hooks_release, runner_release
from .._adapters.toolchain import Toolchain


def pull_charts(
    workspace: Workspace, cluster_ids: Iterable[str], *, environ: Mapping[str, str] = ENVIRON
) -> dict[Chart, Path]:
    """Put every chart that these clusters use into the chart cache."""
    charts = Charts(environ, Toolchain(environ), Processes(environ))
    wanted = [chart for rendering in render_each(workspace, cluster_ids) for chart in rendering.charts]
    return {chart: charts.pull(chart) for chart in wanted}


def pull_hooks(
    workspace: Workspace, cluster_ids: Iterable[str], *, environ: Mapping[str, str] = ENVIRON
) -> dict[str, Path]:
    """Put the container hooks of those clusters that do not use ours into the cache, and give each file by its URL.

    Only a rehearsal with containers uses them. Raises DeployError if one cannot be had or has the wrong checksum.
    """
    releases = [hooks_release(each.cluster) for each in _with_runners(workspace, cluster_ids)]
    return {release.url: release.pull(environ) for release in releases if release}


def pull_runner(
    workspace: Workspace, cluster_ids: Iterable[str], *, environ: Mapping[str, str] = ENVIRON
) -> dict[str, Path]:
    """Put GitHub's runner into the cache, as `pull_hooks` does the hooks, if one of those clusters has runners."""
    release = runner_release()
    return {release.url: release.pull(environ)} if _with_runners(workspace, cluster_ids) else {}


def _with_runners(workspace: Workspace, cluster_ids: Iterable[str]) -> list[Blueprint]:
    blueprints = [Blueprint(workspace, cluster_id) for cluster_id in cluster_ids]
    return [each for each in blueprints if each.definitions.all_runners]


def fetch_instance_facts(regions: Iterable[str], *, environ: Mapping[str, str] = ENVIRON) -> InstanceFacts:
    """Fetch the instance types that EC2 offers in any of the regions."""
    aws = Aws(environ)
    described = []
    for region in regions:
        described += aws.collect("ec2", region, "describe_instance_types", "InstanceTypes")
    return InstanceFacts.from_ec2(described)
