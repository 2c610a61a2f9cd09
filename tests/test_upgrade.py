"""Clusters that earlier releases deployed, under today's code and with their files unchanged."""

import json
import os
import subprocess
import sys
from base64 import b64decode
from types import SimpleNamespace

import pytest

from osdc_config import Workspace
from osdc_config._yaml.load import load_tree
from osdc_deploy import deploy, plan, render
from osdc_deploy.rehearsal import Stack
from support import REPOSITORY, only, write
from support.live import aws
from support.runners import DOCKER, PRIVILEGED_FLEET, runner

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("upgrade")]

# Their `staging` has access entries and secondary NAT addresses. These modules add every terraform root.
CLUSTER, WITH_TERRAFORM = "staging", ["karpenter", "hf-cache", "pypi-cache"]
SLOTS = ("base", *WITH_TERRAFORM)
DEPLOY = f"""
import osdc_deploy, osdc_platform
from osdc_config import Workspace

with osdc_deploy.Target(Workspace.open(), {CLUSTER!r}) as target:
    osdc_deploy.bootstrap(target)
    osdc_deploy.deploy(target, confirm=lambda _: True)
print(osdc_deploy.__file__, osdc_platform.ROOT, sep="\\n")
"""


def files_of(commit, folder):
    archive = subprocess.run(["git", "archive", commit], cwd=REPOSITORY, capture_output=True)
    if archive.returncode:
        pytest.skip(f"the commit {commit} is not in this checkout: {archive.stderr.decode().strip()}")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder


def deploy_with(release, stack):
    sources = [release / "src", *release.glob("packages/*/src")]
    environ = stack.environ | {"PYTHONPATH": os.pathsep.join(map(str, sources))}
    done = subprocess.run(
        [sys.executable, "-c", DEPLOY], cwd=stack.workspace.root, env=environ, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert [place.startswith(str(release)) for place in done.stdout.splitlines()] == [True, True]


def resource_ids(stack):
    """What each root's state holds, by type and id, since addresses may move."""
    s3, found = aws(stack, "s3", stack.cluster.state.region), {}
    for slot in SLOTS:
        state = json.load(s3.get_object(Bucket=stack.cluster.bucket, Key=stack.cluster.state_key(slot))["Body"])
        managed = [resource for resource in state["resources"] if resource["mode"] == "managed"]
        found[slot] = {(each["type"], one["attributes"]["id"]) for each in managed for one in each["instances"]}
    return found


def stored_objects(stack):
    """The claims, and the passwords without which Harbor's volumes are of no use."""
    with stack.target() as target:
        claims = target.kube.find("v1", "PersistentVolumeClaim")
        secrets = [
            target.kube.get("v1", "Secret", f"harbor-{each}-password", "harbor-system") for each in ("admin", "db")
        ]
    assert claims
    return {(each["metadata"]["name"], each["metadata"]["uid"], str(each.get("data"))) for each in claims + secrets}


def harbors_key(stack):
    with stack.target() as target:
        return b64decode(target.kube.get("v1", "Secret", "harbor-core", "harbor-system")["data"]["secretKey"]).decode()


def upgrade(commit, modules, definitions, folders, environ):
    """Deploy with that release and then with today's, and return what there was before and after."""
    release = files_of(commit, folders.mktemp("release").resolve())
    files = load_tree(release / "clusters.yaml")
    files["clusters"][CLUSTER]["modules"] = modules
    del files["clusters"][CLUSTER]["arc-runners"]["scheduler_name"]
    workspace = Workspace(write(folders.mktemp("upgrade"), definitions | {"clusters.yaml": files}))
    # Only so that the stack has the chart that the release installs by default.
    files["clusters"][CLUSTER]["karpenter"] = {"chart_version": "1.12.0"}
    as_released = Workspace(write(folders.mktemp("as-released"), definitions | {"clusters.yaml": files}))
    with Stack(workspace, CLUSTER, environ=environ) as stack:
        for each in (as_released, workspace):
            stack.prepare(render(each, CLUSTER, environ=stack.environ))
        deploy_with(release, stack)
        seen, shown = SimpleNamespace(ids_before=resource_ids(stack), stored_before=stored_objects(stack)), []
        seen.key_before = harbors_key(stack)
        with stack.target() as target:
            deploy(target, confirm=lambda planned: shown.append(planned) or True)
            seen.first_plan, seen.second_plan = only(shown), plan(target)
        seen.ids_after, seen.stored_after = resource_ids(stack), stored_objects(stack)
        seen.key_after = harbors_key(stack)
        seen.log_groups = aws(stack, "logs", stack.cluster.region).describe_log_groups()["logGroups"]
    return seen


@pytest.fixture(scope="module")
def from_3cd2582(tmp_path_factory, stand_ins_only):
    """The oldest release, for its terraform. It has no runners, which the later one tries."""
    return upgrade("3cd2582", WITH_TERRAFORM, {}, tmp_path_factory, stand_ins_only)


@pytest.fixture(scope="module")
def from_8df7f2c(tmp_path_factory, stand_ins_only):
    """The last release whose jobs were not kept apart. Two runners cost less to deploy than the samples."""
    modules = [*WITH_TERRAFORM, "arc", "nodepools", "nodepools-root", "arc-runners", "buildkit"]
    definitions = {
        "modules/arc-runners/defs/mine.yaml": {"runner": runner()},
        "modules/arc-runners/defs/docker.yaml": {"runner": runner(name="docker", **DOCKER)},
        "modules/nodepools-root/defs/root.yaml": {"fleet": PRIVILEGED_FLEET},
    }
    return upgrade("8df7f2c", modules, definitions, tmp_path_factory, stand_ins_only)


@pytest.fixture(params=["from_8df7f2c", pytest.param("from_3cd2582", marks=pytest.mark.long)])
def upgraded(request):
    return request.getfixturevalue(request.param)


def test_the_first_plan_deletes_and_replaces_nothing_in_aws_and_needs_no_flag(upgraded):
    planned = upgraded.first_plan
    in_aws = [change for changes in planned.changes.values() for change in changes if change.kind.startswith("aws_")]
    assert in_aws, "today's roots differ from that release's, so the plan cannot be empty"
    assert [change for change in in_aws if change.action in ("delete", "replace")] == []
    assert [each.message for each in planned.consequences if each.blocks] == []


def test_every_resource_of_every_root_is_still_the_same_one(upgraded):
    """This also covers a root that could be planned only once the base was applied."""
    before, after = upgraded.ids_before, upgraded.ids_after
    assert all(before.values())
    assert {slot: before[slot] - after[slot] for slot in SLOTS} == {slot: set() for slot in SLOTS}


def test_every_volume_and_secret_is_still_the_same_one(upgraded):
    assert upgraded.stored_before <= upgraded.stored_after


def test_no_role_changes_whom_it_trusts(upgraded):
    fields = [field.path for each in upgraded.first_plan.changes.values() for change in each for field in change.fields]
    assert [path for path in fields if path.startswith("assume_role_policy")] == []


def test_the_second_plan_only_takes_away_the_rights_that_the_old_agents_needed(from_8df7f2c):
    left = [str(change).partition(" (")[0] for each in from_8df7f2c.second_plan.changes.values() for change in each]
    assert sorted(left) == [
        "delete ClusterRole arc-runner-node-reader",
        "delete ClusterRoleBinding arc-runner-node-reader",
        "delete Role arc-runners/arc-runner",
        "delete RoleBinding arc-runners/arc-runner",
    ]


@pytest.mark.long
def test_without_runners_the_second_plan_is_empty(from_3cd2582):
    assert from_3cd2582.second_plan.is_empty, str(from_3cd2582.second_plan)


def test_a_harbor_with_a_key_of_its_own_keeps_it(from_8df7f2c):
    assert from_8df7f2c.key_after == from_8df7f2c.key_before != "not-a-secure-key"


@pytest.mark.long
def test_a_harbor_with_the_charts_public_key_gets_another(from_3cd2582):
    assert from_3cd2582.key_before == "not-a-secure-key"
    assert from_3cd2582.key_after != from_3cd2582.key_before


@pytest.mark.long
def test_the_log_group_that_eks_made_is_taken_over(from_3cd2582):
    assert "aws_cloudwatch_log_group" not in {kind for kind, _ in from_3cd2582.ids_before["base"]}
    assert only(from_3cd2582.log_groups)["retentionInDays"] == 365


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("hooks-change", " to `osdc` for new jobs of staging-mine"),
        ("network-closes", "can no longer reach other jobs"),
        ("network-closes", "`allow_networks`"),
        ("network-closes", "staging-docker can no longer reach BuildKit"),
        ("network-closes", "builds on buildkitd-amd64, buildkitd-arm64 can no longer reach private addresses"),
        ("jobs-isolated", "each new job of staging-docker waits for a new node"),
        ("jobs-confined", "seccomp"),
        ("mounts-limited", "bind-mounts"),
        ("processes-limited", "processes"),
        ("agents-confined", "agents"),
        ("ecr-narrowed", "ecr_repositories"),
        ("variables-vanish", "PIP_EXTRA_INDEX_URL"),
    ],
)
def test_the_first_plan_names_what_jobs_can_no_longer_do(from_8df7f2c, code, words):
    said = [each.message for each in from_8df7f2c.first_plan.consequences if each.code == code]
    assert words in " ".join(said), str(from_8df7f2c.first_plan.consequences)
