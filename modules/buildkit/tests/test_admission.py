"""Which runners may reach the builders, whose caches all their clients share."""

import pytest

from osdc_config import Runner
from osdc_generators import Context, check, render
from osdc_generators._internal import Blueprint, Offline
from support import FLEET_MODULES, GITHUB, consumer, only
from support.runners import DOCKER, PARTNER, runner

RELEASE = {"runner_class": "release"}


def workspace(root, keys=(), **buildkit):
    runners = {"arc-runners": GITHUB | {"additional_orgs": [PARTNER]}}
    files = {"modules/arc-runners/defs/mine.yaml": {"runner": runner(**dict(keys))}}
    return consumer(root, files, modules=[*FLEET_MODULES, "buildkit"], buildkit=buildkit, **runners)


@pytest.mark.parametrize(
    ("keys", "is_partners", "allowed", "is_admitted"),
    [
        ({}, False, {}, True),
        (RELEASE, False, {}, False),
        (RELEASE, False, {"allow_runners": ["other"]}, False),
        (RELEASE, False, {"allow_runners": ["mi*"]}, True),
        (DOCKER, False, {}, False),
        ({"isolation": "node"}, False, {}, False),
        (DOCKER, False, {"allow_runners": ["mine"]}, True),
        ({}, True, {"allow_runners": ["*"]}, False),
        ({}, True, {"allow_orgs": ["pa"]}, True),
        (RELEASE, True, {"allow_orgs": ["pa"]}, False),
    ],
)
def test_a_runner_that_is_kept_apart_is_admitted_only_by_name(tmp_path, keys, is_partners, allowed, is_admitted):
    blueprint = Blueprint(workspace(tmp_path, **allowed), "demo")
    services = (
        Context(blueprint, blueprint.workspace.catalog.get("buildkit"), Offline()).inherited_job_additions().services
    )
    org = only(blueprint.cluster.arc_runners.additional_orgs) if is_partners else None
    assert {service.admits(Runner(**runner(**keys)), org) for service in services} == {is_admitted}


@pytest.mark.parametrize(("allowed", "is_open"), [([], False), (["mine"], True)])
def test_the_network_policy_names_no_source_only_if_an_isolated_runner_is_admitted(tmp_path, allowed, is_open):
    rendering = render(workspace(tmp_path, {"isolation": "node"}, allow_runners=allowed), "demo")
    rule = only(rendering.component("buildkit").object("NetworkPolicy", "buildkitd-lb-ingress")["spec"]["ingress"])
    assert ("from" not in rule) == is_open


def test_a_name_that_the_cluster_lacks_is_reported(tmp_path):
    found = check(workspace(tmp_path, allow_runners=["mine", "rel-*", "mien"], allow_orgs=["pa"]))
    assert "allow_runners names 'mien'" in only(found).message
