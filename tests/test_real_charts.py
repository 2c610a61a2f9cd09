"""Helm ignores keys that a chart does not read, so each of our values is changed to see that the output does.

These run where the real charts are at hand: in the chart cache (`osdc charts pull`) or in `$OSDC_CHARTS`.
"""

import copy
import json
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from osdc_config import Workspace
from osdc_deploy import Target, render
from support import FLEET_MODULES, GITHUB, REPOSITORY, consumer

# Release: the values that we set although they change nothing. docs/charts.md says why.
EXCEPTIONS = {}
# A hash of all values, which changes with any key; and what Harbor's chart makes up at random, with its hashes.
NOISE = re.compile(
    r"^ *(actions.github.com/values-hash|checksum/secret\S*|tls\.(key|crt)|secret|CSRF_KEY"
    r"|JOBSERVICE_SECRET|REGISTRY_HTTP_SECRET|REGISTRY_HTPASSWD): .*",
    re.MULTILINE,
)


def _examples():
    """One release of each chart with values; for scale sets, one that has a limit."""
    releases = [release for each in render(Workspace(REPOSITORY), "production").components for release in each.releases]
    releases.sort(key=lambda release: "maxRunners" in release.values)
    return list({release.chart.name: release for release in releases if release.values}.values())


def _leaves(value, path=()):
    if isinstance(value, dict | list) and value:
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(item, (*path, key))
    else:
        yield path


def _changed(values, path):
    parent = changed = copy.deepcopy(values)
    for key in path[:-1]:
        parent = parent[key]
    old = parent[path[-1]]
    parent[path[-1]] = (not old) if isinstance(old, bool) else old + ("1" if isinstance(old, str) else 1)
    return changed


def unread_values(platform, release):
    with Target(platform, "production") as target:
        chart, helm = target.charts.at_hand(release.chart), target.tools.path("helm")
    if chart is None:
        pytest.skip(f"the chart {release.chart.name} {release.chart.version} is not at hand; run `osdc charts pull`")

    def output(values):
        command = [
            helm,
            "template",
            release.name,
            chart,
            "-n",
            release.namespace,
            "--kube-version=1.35.0",
            "--values=-",
        ]
        result = subprocess.run(command, input=json.dumps(values), capture_output=True, text=True, env=os.environ)
        return result.returncode, NOISE.sub("", result.stdout)

    values = json.loads(re.sub("<known after deploy[^>]*>", "live", json.dumps(release.values))) | {
        "noChartReadsThis": "x"
    }
    baseline, paths = output(values), list(_leaves(values))
    assert baseline[0] == 0
    with ThreadPoolExecutor(2) as pool:
        outputs = pool.map(lambda path: output(_changed(values, path)), paths)
    unread = {".".join(map(str, path)) for path, changed in zip(paths, outputs, strict=True) if changed == baseline}
    assert "noChartReadsThis" in unread, "the output differs by itself, so this test would prove nothing"
    return unread - {"noChartReadsThis"}


@pytest.mark.parametrize("release", _examples(), ids=lambda release: release.chart.name)
def test_the_chart_reads_every_value(platform, release):
    assert unread_values(platform, release) == EXCEPTIONS.get(release.name, set())


def test_the_forks_values_are_read_by_the_chart_that_it_is_based_on(platform, tmp_path):
    settings = {"modules": FLEET_MODULES, "arc-runners": GITHUB, "arc": {"chart_version": "0.14.1-jeanschmidt.18"}}
    fork = render(consumer(tmp_path, **settings), "demo").component("arc-runners").releases[0]
    stock = render(platform, "demo").component("arc-runners").releases[0]
    assert unread_values(platform, replace(fork, chart=stock.chart)) == set()
