"""The suites that drive GitHub, against a stand-in for its API and a real git remote."""

import json
import os
import subprocess
import time
from collections import Counter

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML

from osdc_config import Workspace
from osdc_deploy import Target, integration_test, load_test
from support import FLEET_MODULES, GITHUB, SHARED, clusters, consumer, needs_shared, only, write
from support.git import commit, git
from support.github import CANARY, TOKEN, stand_in_github
from support.live import aws
from support.programs import actionlint

RUNNERS = GITHUB | {"runner_name_prefix": "ci-", "runner_group": "east"}
BRANCH = "osdc-integration-test-demo"
ECR = "123456789012.dkr.ecr.us-east-2.amazonaws.com"
ROLE = "arn:aws:iam::123456789012:role/writer"


def parse(text):
    return YAML(typ="safe", pure=True).load(text)


def findings_in(folder, files):
    """Our own labels are unknown to actionlint, as they would be without the canary's configuration of it."""
    config = {"self-hosted-runner": {"labels": ["ci-*"]}}
    written = {f".github/workflows/{name}": text for name, text in files.items()}
    return actionlint(write(folder, written | {".github/actionlint.yaml": config}))


@pytest.fixture
def github(tmp_path):
    with stand_in_github(tmp_path / "github") as stand_in:
        yield stand_in


@pytest.fixture
def suite(osdc, github, tmp_path):
    def run(command, *flags, canary=(), env=(), files=(), as_json=True, **settings):
        own = {"modules": FLEET_MODULES, "arc-runners": RUNNERS, "canary": {"repository": CANARY, **dict(canary)}}
        consumer(tmp_path / "root", files, **own | settings)
        arguments = [command, "demo", "--poll=0.01", *flags, *["--json"] * as_json]
        ran = osdc(*arguments, cwd=tmp_path / "root", env=github.environ | dict(env))
        ran.json = json.loads(ran.out) if as_json and ran.out else {"checks": []}
        ran.outcomes = {check["name"]: check["outcome"] for check in ran.json["checks"]}
        assert TOKEN not in ran.out + ran.err
        return ran

    return run


def assert_cleaned_up(github):
    assert github.branches() == ["main"]
    assert {pull["state"] for pull in github.pulls} <= {"closed"}
    assert {run["status"] for run in github.runs} <= {"completed"}


def test_it_passes_when_every_job_succeeds_and_leaves_nothing(suite, github):
    ran = suite("integration-test")
    assert (ran.code, ran.json["passed"]) == (0, True)
    assert ran.outcomes == dict.fromkeys(
        ["cpu-amd64", "cpu-arm64", "gpu-1", "gpu-4", "harbor-pull", "direct-install"], "success"
    )
    pull = only(github.pulls)
    assert (pull["title"], pull["head"]["ref"]) == ("[NO REVIEW][NO MERGE] ARC smoke tests (demo)", BRANCH)
    assert github.files(pull["head"]["sha"]) == [".github/workflows/osdc-integration-test.yml", "README.md"]
    assert "jobs: 6 success" in ran.err
    assert_cleaned_up(github)


def test_it_fails_when_no_run_appears(suite, github):
    github.starts_runs = False
    ran = suite("integration-test", "--timeout=0.05", as_json=False)
    assert ran.code == 1
    assert "GitHub started no run" in ran.out
    assert "FAILED" in ran.out
    assert_cleaned_up(github)


@pytest.mark.parametrize(
    ("outcome", "reported"), [("queued", "queued"), ("failure", "failure"), ("skipped", "skipped"), (None, "missing")]
)
def test_one_job_that_does_not_succeed_fails_the_run(suite, github, outcome, reported):
    github.outcome = lambda name: outcome if name == "gpu-4" else "success"
    ran = suite("integration-test", f"--timeout={0.05 if outcome == 'queued' else 60}")
    assert (ran.code, ran.outcomes["gpu-4"], ran.outcomes["gpu-1"]) == (1, reported, "success")
    assert ("no runner took ci-linux-l4-x4" in ran.out) == (outcome == "queued")
    assert_cleaned_up(github)


def test_jobs_that_another_cluster_ran_prove_nothing(suite, github):
    github.runner_group = "west"
    assert suite("integration-test").outcomes["runners"] == "missing"


def test_only_its_own_stale_pull_request_and_runs_are_ended(suite, github):
    github.ignores_head_filter = True
    title = "[NO REVIEW][NO MERGE] ARC smoke tests"
    stale, foreign = (github.add_pull(branch, title) for branch in (BRANCH, f"{BRANCH}-2"))
    stale_run, foreign_run = (github.add_run(branch) for branch in (BRANCH, f"{BRANCH}-2"))
    assert suite("integration-test", "--keep-pr").code == 0
    assert [pull["state"] for pull in (stale, foreign, github.pulls[-1])] == ["closed", "open", "open"]
    assert (stale_run["conclusion"], foreign_run["status"]) == ("cancelled", "queued")
    assert github.branches() == ["main", BRANCH]


def test_a_dry_run_prints_the_workflow_and_asks_github_nothing(suite, github):
    ran = suite("integration-test", "--dry-run", "--run-smoke", "--run-compactor", as_json=False, env={"GH_TOKEN": ""})
    job = parse(ran.out)["jobs"]["gpu-4"]
    assert (ran.code, github.requests) == (0, [])
    assert job["runs-on"] == {"group": "east", "labels": "ci-linux-l4-x4"}
    assert job["steps"][1]["env"] == {"GPUS": "4"}


def test_rate_limits_and_outages_are_waited_out(suite, github):
    github.interruptions = [
        ("POST", "/pulls", 403, {"Retry-After": 0}, "secondary rate limit"),
        ("GET", "/runs", 429, {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": int(time.time())}, ""),
        ("GET", "/jobs", 0, {}, ""),
        ("PATCH", "/pulls/1", 502, {}, "Bad Gateway"),
    ]
    ran = suite("integration-test")
    assert (ran.code, github.interruptions, ran.err.count("trying again")) == (0, [], 4)


@pytest.mark.parametrize(
    ("interruptions", "message"),
    [
        ([("POST", "/pulls", 502, {}, "Bad Gateway")], "HTTP 502 Bad Gateway"),
        ([("GET", "/jobs", 403, {}, "Resource not accessible")], "Resource not accessible"),
        ([("GET", "/jobs", 429, {"Retry-After": 0}, "slow down")] * 6, "slow down"),
        ([("GET", "/jobs", 200, {}, "<html>")], "did not answer with JSON"),
    ],
)
def test_a_refusal_is_an_error_and_the_branch_still_goes(suite, github, interruptions, message):
    github.interruptions = list(interruptions)
    ran = suite("integration-test")
    assert (ran.code, ran.out) == (1, "")
    assert message in ran.err.splitlines()[-1]
    assert_cleaned_up(github)


def test_a_failed_clean_up_is_reported_and_keeps_the_verdict(suite, github):
    github.interruptions = [("PATCH", "/pulls/1", 403, {}, "no")]
    ran = suite("integration-test")
    assert (ran.code, github.branches()) == (0, ["main"])
    assert "was not cleaned up" in ran.json["notes"][-1]


@pytest.mark.parametrize(
    ("command", "options", "message"),
    [
        ("integration-test", {"canary": {"repository": None}}, "set canary.repository"),
        ("integration-test", {"canary": {"repository": "acme/other"}}, "acme/other does not exist, or GH_TOKEN"),
        ("integration-test", {"canary": {"ecr_repository": f"{ECR}/ci"}}, "needs both"),
        ("integration-test", {"env": {"GH_TOKEN": "", "GITHUB_TOKEN": ""}}, "set GH_TOKEN"),
        ("integration-test", {"env": {"GH_TOKEN": "expired"}}, "Bad credentials"),
        ("integration-test", {"env": {"GH_TOKEN": f"{TOKEN}\n{TOKEN}"}}, "line break"),
        ("load-test", {"pause_runners": True}, "pause_runners"),
        ("load-test", {"modules": []}, "needs the module arc-runners"),
        ("workload-test", {"modules": []}, "needs the module arc-runners"),
        ("workload-test", {}, "set canary.source_repository"),
    ],
)
def test_what_is_missing_is_named_before_anything_is_pushed(suite, github, command, options, message):
    ran = suite(command, **options)
    assert (ran.code, github.writes) == (1, [])
    assert message in ran.err


def test_without_runners_a_hosted_job_runs_and_the_result_says_so(suite):
    ran = suite("integration-test", modules=[])
    assert ran.outcomes == {"no-op": "success"}
    assert "proves nothing" in only(ran.json["notes"])


def test_each_module_adds_jobs_that_actionlint_accepts(suite, tmp_path):
    placed = "nodepools", "hf-cache", "buildkit", "pypi-cache", "cache-enforcer", "agent-sandbox"
    # Only the names matter here.
    files = {f"modules/{name}/deploy.sh": "#!/bin/sh" for name in placed[-3:]}
    ran = suite(
        "integration-test",
        "--dry-run",
        files=files,
        modules=["karpenter", "arc", *placed, "arc-runners"],
        pypi_cache={"cuda_versions": ["12.8.1"]},
        canary={"hf_model": "acme/model", "hf_writer_role": ROLE},
    )
    groups = Counter(name.split()[0] for name in ran.outcomes)
    assert groups.keys() >= {
        "pypi-default",
        "pypi-cpu",
        "pypi-cu128",
        "cache-enforcer",
        "hf-gpu-read",
        "sandbox-health",
    }
    assert (groups["buildkit-arm64-burst"], groups["hf-sync"], groups["direct-install"]) == (8, 2, 0)
    assert findings_in(tmp_path / "canary", ran.json["files"]) == []


def test_release_runners_and_cpu_features_are_tested_where_they_exist(suite):
    entry = {"type": "m7i.8xlarge", "weight": 1, "node_disk_size": 200}
    runner = {"instance_type": "m7i.8xlarge", "vcpu": 2, "memory": "4Gi"}
    fleets = [
        {"name": name, "arch": "amd64", "instances": [entry], "release": [entry]} for name in ("m7i", "c7i-runner")
    ]
    files = {f"modules/nodepools/defs/{fleet['name']}.yaml": {"fleet": fleet} for fleet in fleets}
    files["modules/arc-runners/defs/rel.yaml"] = {"runner": runner | {"name": "rel", "runner_class": "release"}}
    ran = suite("integration-test", "--dry-run", files=files)
    assert (
        parse(only(ran.json["files"].values()))["jobs"]["release-amd64"]["runs-on"]["group"] == "east-release-runners"
    )
    assert "no ordinary CPU runner" in only(ran.json["notes"])

    files["modules/arc-runners/defs/amx.yaml"] = {"runner": runner | {"name": "x86.amx"}}
    ran = suite("integration-test", "--dry-run", files=files, ci={"stage": "production"})
    assert list(ran.outcomes) == ["cpu-amd64", "cpu-amx", "harbor-pull", "direct-install"]


@pytest.mark.parametrize(("quota", "memory", "code"), [(4, 14, 0), (8, 14, 1), (4, 13, 1)])
def test_the_size_step_fails_on_a_pod_of_another_size(suite, tmp_path, quota, memory, code):
    runner = {"name": "small", "instance_type": "m7i.8xlarge", "node_fleet": "m7i", "vcpu": 4, "memory": "14Gi"}
    ran = suite("integration-test", "--dry-run", files={"modules/arc-runners/defs/small.yaml": {"runner": runner}})
    step = only(parse(only(ran.json["files"].values()))["jobs"]["cpu-amd64"]["steps"])
    cgroup = write(tmp_path / "cgroup", {"cpu.max": f"{quota}00000 100000\n", "memory.max": f"{memory * 2**30}\n"})
    pod = {"CGROUP": str(cgroup), "TORCH_CI_MAX_MEMORY": str(14 * 2**30), "MACHINE": os.uname().machine}
    assert subprocess.run(["bash", "-c", step["run"]], env=os.environ | step["env"] | pod).returncode == code


def test_the_private_image_must_exist_unless_ecr_will_not_say(suite, github, bare_stack):
    source = github.folder / "acme/project"
    commit(source, {".ci/docker/Dockerfile": "FROM scratch"})
    tag = "linter-" + git(source, "rev-parse", "main:.ci/docker")
    canary = {"source_repository": "acme/project", "ecr_repository": f"{ECR}/canary-test"}
    endpoint = {"AWS_ENDPOINT_URL": bare_stack.environ["AWS_ENDPOINT_URL"]}

    def run(env=endpoint, **more):
        return suite("integration-test", "--dry-run", "--ecr-pull-image-name=linter", canary=canary | more, env=env)

    ecr = aws(bare_stack, "ecr")
    ecr.create_repository(repositoryName="canary-test")
    assert f"canary-test:{tag} does not exist" in run().err
    assert "has no folder .ci/other" in run(ecr_source_folder=".ci/other").err
    manifest = {"mediaType": "application/vnd.docker.distribution.manifest.v2+json", "layers": []}
    ecr.put_image(repositoryName="canary-test", imageTag=tag, imageManifest=json.dumps(manifest))
    assert parse(only(run().json["files"].values()))["jobs"]["ecr-pull"]["container"]["image"].endswith(tag)
    ecr.delete_repository(repositoryName="canary-test", force=True)

    github.interruptions = [("POST", "/", 400, {}, '{"__type": "AccessDeniedException"}')]
    unsure = run({"AWS_ENDPOINT_URL": github.url})
    assert (unsure.code, "cannot tell whether" in unsure.err) == (0, True)


def test_a_load_test_reads_every_page_of_a_split_matrix(suite, github, tmp_path):
    github.outcome = lambda name: "failure" if name == "load-linux-x64-small-part2 4" else "success"
    ran = suite("load-test", "--label=ci-linux-x64-small:260", "--label=linux-l4:1")
    assert Counter(ran.outcomes.values()) == {"success": 260, "failure": 2}
    assert (ran.code, ran.outcomes["load-linux-l4"], ran.outcomes["workflow run"]) == (1, "success", "failure")
    assert findings_in(tmp_path / "canary", ran.json["files"]) == []


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--jobs=3", "--label=linux-l4:1"], "either --jobs or --label"),
        (["--label=linux-l4"], "not LABEL:COUNT"),
        (["--label=linux-l4:0"], "not LABEL:COUNT"),
        (["--label=linux-l4:1", "--label=linux-l4:2"], "named twice"),
        (["--label=linux-l4:1", "--label=ci-linux-l4:2"], "named twice"),
        (["--label=linux-l5:1"], "Did you mean 'linux-l4'"),
    ],
)
def test_bad_flags_exit_2(suite, flags, message):
    ran = suite("load-test", *flags)
    assert ran.code == 2
    assert message in ran.err


def planned_load(workspace, cluster_id="demo", **options):
    with Target(workspace, cluster_id) as target:
        result = load_test(target, dry_run=True, **options)
    return Counter(each.name.split()[0].removeprefix("load-").split("-part")[0] for each in result.checks), result.notes


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(1, 700), st.integers(0, 10**6), st.integers(1, 10**6))
def test_jobs_are_shared_by_weight_after_one_each(tmp_path, total, large, small):
    canary = {"repository": CANARY, "load_weights": {"linux-x64-large": large, "linux-x64-small": small, "gone": 5}}
    modules = [*FLEET_MODULES, "nodepools-h100", "arc-runners-h100"]
    workspace = consumer(tmp_path, modules=modules, canary=canary, **{"arc-runners": RUNNERS})
    counts, notes = planned_load(workspace, jobs=total)
    assert (counts.total(), len(counts), counts["linux-h100"]) == (total, min(total, 6), 0)
    assert only(notes).endswith("take no part: gone")
    if total >= 6:
        assert abs(counts["linux-x64-small"] - 1 - (total - 6) * small / (large + small)) < 1


def test_without_weights_jobs_are_shared_equally(tmp_path):
    workspace = consumer(tmp_path, modules=FLEET_MODULES, canary={"repository": CANARY}, **{"arc-runners": RUNNERS})
    assert set(planned_load(workspace, jobs=60)[0].values()) == {10}


@needs_shared
def test_pytorchs_runners_get_their_jobs(tmp_path):
    root = SHARED / "reference/pytorch"
    config = parse((root / "clusters.yaml").read_text())
    own = config["clusters"]["meta-prod-aws-ue2"] | {"modules": FLEET_MODULES, "canary": {"repository": CANARY}}
    file = write(
        tmp_path, {"clusters.yaml": clusters(**{key: own[key] for key in ("modules", "canary", "arc-runners")})}
    )
    workspace = Workspace(root, file=file / "clusters.yaml")
    counts, _ = planned_load(workspace)
    assert counts.total() == 400
    assert not [name for name in counts if "a100" in name or "arm64g2" in name]
    with Target(workspace, "demo") as target:
        jobs = parse(only(integration_test(target, dry_run=True).files.values()))["jobs"]
    assert [jobs[name]["runs-on"]["labels"] for name in ("cpu-amx", "gpu-1", "gpu-4")] == [
        "mt-l-x86iamx-8-16",
        "mt-l-x86iavx512-29-115-t4",
        "mt-l-x86iavx512-45-172-t4-4",
    ]


LINT = """
    on: {push: {branches: [main]}}
    jobs:
      pick:
        if: github.repository_owner == 'origin'
        uses: origin/project/.github/workflows/_runner-determinator.yml@main
        with: {actor: someone}
      windows: {runs-on: windows-latest, steps: [{run: dir}]}
      style:
        name: Style of ${{ github.sha }}
        if: ${{ github.repository == 'origin/project' }}
        needs: [pick, windows]
        runs-on: mt-linux-x64-small
        strategy: {matrix: {python: ["3.10", "3.11"]}}
        steps: [{run: "echo fmt-check mt-other", env: {MODE: on}}]
      types:
        needs: pick
        uses: ./.github/workflows/_job.yml
        with: {runner: "${{ needs.pick.outputs.label-type }}linux-x64-large"}
      docs: {if: github.event.pull_request.draft, needs: windows, uses: ./.github/workflows/_docs.yml}
"""
SOURCE = {
    "lint.yml": LINT,
    "nightly.yml": "on: pull_request\njobs: {build: {runs-on: mt-linux-l4}}",
    "_docs.yml": "on: workflow_call\njobs: {build: {runs-on: mt-linux-l4, steps: [{run: make}]}}",
    "_job.yml": """
        on: {pull_request: , workflow_call: {inputs: {runner: {type: string}}}}
        jobs: {run: {runs-on: "${{ inputs.runner }}", steps: [{run: make}]}}
    """,
    "_runner-determinator.yml": """
        on:
          workflow_call:
            inputs: {actor: {type: string}}
            outputs: {label-type: {value: "${{ jobs.real.outputs.type }}"}, other: {value: x}}
        jobs: {real: {runs-on: ubuntu-latest, steps: [{run: pick}]}}
    """,
}


@pytest.fixture
def workload(suite, github):
    def run(*flags, workflows=(), date=None, **canary):
        files = {f".github/workflows/{name}": text for name, text in (SOURCE | dict(workflows)).items()}
        commit(github.folder / "origin/project", files | {"setup.py": str(time.time())}, date=date)
        return suite("workload-test", *flags, canary={"source_repository": "origin/project", **canary})

    return run


def test_a_workload_is_rewritten_for_the_canary_and_the_cluster(workload, github, tmp_path):
    github.outcome = lambda name: "skipped" if name.startswith("docs") else "success"
    ran = workload(date="2020-01-01T00:00:00Z")
    assert (ran.code, ran.outcomes) == (0, dict.fromkeys(["pick", "style", "types"], "success") | {"docs": "optional"})
    assert "hours old" in ran.err
    assert only(ran.json["notes"]).endswith("elsewhere: windows")
    pushed = [path.rpartition("/")[2] for path in github.files(only(github.pulls)["head"]["sha"])]
    assert (pushed, len(github.runs)) == (
        ["_docs.yml", "_job.yml", "_runner-determinator.yml", "lint.yml", "setup.py"],
        1,
    )
    files = {name: parse(text) for name, text in ran.json["files"].items()}
    style = files["lint.yml"]["jobs"]["style"]
    assert (style["if"], style["needs"]) == ("${{ github.repository_owner == 'acme' }}", ["pick"])
    assert style["runs-on"] == {"group": "east", "labels": "ci-linux-x64-small"}
    assert style["steps"] == [{"run": "echo fmt-check mt-other", "env": {"MODE": "on"}}]
    assert files["_runner-determinator.yml"]["jobs"]["stand-in"]["outputs"]["label-type"] == "ci-"
    assert findings_in(tmp_path / "canary", ran.json["files"]) == []


@pytest.mark.parametrize(("job", "outcome"), [("style", "skipped"), ("style (3.11)", "queued"), ("docs /", "failure")])
def test_a_workload_fails_with_any_job(workload, github, job, outcome):
    github.outcome = lambda name: outcome if name.startswith(job) else "success"
    ran = workload(f"--timeout={0.05 if outcome == 'queued' else 60}")
    assert (ran.code, ran.outcomes[job.split()[0]]) == (1, outcome)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"source_branches": ["stable"]}, "has none of the branches stable"),
        ({"source_workflow": "other.yml"}, "has no .github/workflows/other.yml"),
        ({"workflows": {"lint.yml": "jobs: ["}}, "lint.yml is not valid YAML"),
        ({"workflows": {"lint.yml": "on: push"}}, "lint.yml has no jobs"),
        ({"workflows": {"lint.yml": "jobs: {a: {runs-on: macos-latest}}"}}, "no job of lint.yml runs on a runner of"),
    ],
)
def test_a_workload_that_cannot_run_says_why(workload, github, options, message):
    ran = workload(**options)
    assert (ran.code, github.writes) == (1, [])
    assert message in ran.err
