"""What `check` says of modes, roles, labels and patched pods. Each refusal stands beside the nearest sound input."""

import pytest

from osdc_generators import check, explain
from support import FLEET_MODULES, GITHUB, consumer, only
from support.runners import DOCKER, ENTRY, OFFICE_HOURS, PRIVILEGED_FLEET, ROLE, patching, runner, with_runners

FORK = {"arc": {"chart_version": "0.14.1-jeanschmidt.18"}}
GPU_FLEET = PRIVILEGED_FLEET | {"gpu": True, "instances": [ENTRY | {"type": "g6.8xlarge"}]}


def found(root, *runners, **options):
    return check(with_runners(root, *runners, **options))


@pytest.mark.parametrize(
    ("keys", "options"),
    [
        (DOCKER | {"iam_role": ROLE, "labels": ["linux", "mine"], "image": "example.com/r:1"}, {}),
        ({"mode": "direct", "min_runners": 5, "max_runners": 5, "warm_hours": [OFFICE_HOURS]}, {}),
        ({"service_resources": {"cpu": 2, "memory": "4Gi"}}, {}),
        ({"labels": ["linux"]}, {"arc": {"chart_version": "0.14.0"}}),
        ({"memory": "8Gi", "shm_size": "8Gi"}, {}),
        ({"memory": "1Gi"}, {}),
        # No runner here has an agent's pod.
        ({"mode": "direct"}, {"arc-runners": GITHUB | {"runner_fleet": "none"}}),
    ],
)
def test_sound_runners_pass(tmp_path, keys, options):
    assert found(tmp_path, runner(**keys), **options) == ()


@pytest.mark.parametrize(
    ("keys", "options", "code", "words"),
    [
        ({"mode": "docker"}, {}, "privileged-fleet", "'m7i' is not privileged"),
        ({"node_fleet": "root"}, {}, "privileged-fleet", "would share the privileged fleet 'root'"),
        ({"mode": "direct", "node_fleet": "root"}, {}, "privileged-fleet", "would share the privileged fleet"),
        ({}, {"arc-runners": GITHUB | {"runner_fleet": "root"}}, "privileged-fleet", "runner agents would run"),
        ({"mode": "direct", "node_fleet": "c7i-runner"}, {}, "reserved-fleet", "kept for runner agents"),
        ({"labels": ["linux"]}, {"arc": {"chart_version": "0.13.1"}}, "conflicting-values", "0.14.0 or later"),
        ({"node_fleet": "g6"}, {}, "no-matching-pool", "--gpu 1"),
        (DOCKER | {"vcpu": 32}, {}, "job-fits-no-pool", "32000m + 1000m for sidecars"),
        ({"service_resources": {"cpu": 60}}, {}, "job-fits-no-pool", "60320m for hooks and service"),
        ({"service_resources": {"memory": "512m"}}, {}, "invalid-value", "Mi or Gi"),
        ({"service_resources": {"cpu": 0}}, {}, "invalid-value", "100m or more"),
        ({"memory": "8Gi", "shm_size": "9Gi"}, {}, "conflicting-values", "shm_size (9Gi) is above memory"),
        ({"shm_size": "16"}, {}, "invalid-value", "which is 16 bytes"),
        ({"image": "example.com/r:1"}, {}, "ignored-setting", "image is ignored"),
        (DOCKER | {"service_resources": {"cpu": 1}}, {}, "ignored-setting", "service_resources is ignored"),
        ({"mode": "direct", "proactive_capacity": 1}, FORK, "ignored-setting", "Use min_runners"),
        (DOCKER | {"gpu": 1}, {"fleets": [GPU_FLEET]}, "ignored-setting", "containers do not"),
        ({"min_runners": 3, "max_runners": 2}, {}, "ignored-setting", "min_runners asks for more"),
        ({"warm_hours": [OFFICE_HOURS], "max_runners": 4}, {}, "ignored-setting", "warm_hours asks for more"),
        ({"min_runners": {"default": 0, "dmeo": 1}}, {}, "ignored-setting", "Did you mean 'demo'"),
    ],
)
def test_each_mistake_has_one_finding_with_a_remedy(tmp_path, keys, options, code, words):
    finding = only(found(tmp_path, runner(**keys), **options))
    assert finding.code == code, finding
    assert words in str(finding), finding
    assert finding.hint
    assert finding.position.line


def test_a_role_is_not_left_where_another_runners_jobs_are_root(tmp_path):
    shared = DOCKER | {"isolation": "pod"}
    trusted = runner(**shared, iam_role=ROLE)
    assert only(found(tmp_path / "a", trusted, runner(**shared, name="other"))).code == "role-exposed"
    assert found(tmp_path / "b", trusted, runner(**shared, name="other", iam_role=ROLE), runner(name="third")) == ()
    assert found(tmp_path / "c", runner(**DOCKER, iam_role=ROLE), runner(**shared, name="other")) == ()


def test_a_label_that_is_another_runners_name_is_pointed_out(tmp_path):
    assert only(found(tmp_path, runner(labels=["Other"]), runner(name="other"))).code == "shared-label"


def test_own_definitions_that_drop_the_agents_fleet_are_named_as_the_cause(tmp_path):
    files = {
        "modules/nodepools/defs/a.yaml": {"fleet": {"name": "m7i", "arch": "amd64", "instances": [ENTRY]}},
        "modules/arc-runners/defs/a.yaml": {"runner": runner()},
    }
    finding = only(check(consumer(tmp_path, files, modules=FLEET_MODULES, **{"arc-runners": GITHUB})))
    assert "runner agents run on fleet 'c7i-runner'" in finding.message
    assert f"Write 'defs: add' in {tmp_path / 'modules/nodepools/module.yaml'}" in finding.hint


def on_fleet(fleet, cpu):
    container = {"name": "runner", "resources": {"limits": {"cpu": cpu}}}
    tolerations = [{"key": "node-fleet", "value": fleet}, {"key": "instance-type", "operator": "Exists"}]
    return {"nodeSelector": {"node-fleet": fleet}, "tolerations": tolerations, "containers": [container]}


def patched(root, call, module="arc-runners", **keys):
    files = {
        f"modules/{module}/module.py": patching(call),
        f"modules/{module}/module.yaml": {"extends": module} | ({"defs": "add"} if module == "nodepools" else {}),
    }
    return with_runners(root, runner(**keys), files=files)


@pytest.mark.parametrize(
    ("mode", "spec", "code", "words"),
    [
        ("container", on_fleet("m7g", 400), "agent-fits-no-pool", "fleet 'm7g'. On m7g.8xlarge, cpu: it needs 400000m"),
        ("container", on_fleet("root", 1), "privileged-fleet", "runner agents would run on fleet 'root'"),
        ("direct", on_fleet("m7g", 400), "job-fits-no-pool", "Correct that patch"),
        ("direct", {"tolerations": [{"operator": "Exists"}]}, "privileged-fleet", "would share"),
        ("container", {"nodeSelector": {"disk": "fast"}}, "agent-fits-no-pool", "do not match"),
        ("direct", on_fleet("m7i", "lots"), "invalid-object", "'lots' is no Kubernetes quantity"),
    ],
)
def test_the_proof_reads_a_patched_release(tmp_path, mode, spec, code, words):
    call = f"patch_release(inherited, 'arc-mine', {{'template': {{'spec': {spec!r}}}}})"
    finding = only(check(patched(tmp_path, call, mode=mode)))
    assert finding.code == code, finding
    assert words in str(finding), finding


def test_the_proof_finds_a_pool_that_the_hooks_are_not_installed_on(tmp_path):
    spec = {"template": {"spec": {"nodeSelector": {"node-fleet": "c7i-runner"}}}}
    call = f"patch_object(inherited, 'DaemonSet', 'job-hooks', {{'spec': {spec!r}}})"
    finding = only(check(patched(tmp_path, call, "arc")))
    assert finding.code == "hooks-missing"
    assert "m7i-8xlarge" in finding.message
    assert "c7i-runner" not in finding.message


def test_a_patch_that_fits_passes_and_is_what_explain_shows(tmp_path):
    call = f"patch_release(inherited, 'arc-mine', {{'template': {{'spec': {on_fleet('m7g', 40)!r}}}}})"
    workspace = patched(tmp_path, call, mode="direct")
    proof = explain(workspace, "demo", "mine")
    assert check(workspace) == ()
    assert [(fit.node.pool.name, fit.pods) for fit in proof.job] == [("m7g-8xlarge", 0), ("m7g-16xlarge", 1)]
    assert proof.can_run is True
    assert proof.has_agent is False
    assert proof.agent == []


def test_the_proof_reads_a_patched_job_pod(tmp_path):
    job = {"name": "$job", "resources": {"limits": {"memory": "9Ti"}}}
    data = {"job-pod.yaml": str({"spec": on_fleet("m7i", 1) | {"containers": [job]}})}
    call = f"patch_object(inherited, 'ConfigMap', 'arc-runner-hook-mine', {{'data': {data!r}}})"
    assert "memory: it needs 9437184Mi" in only(check(patched(tmp_path, call))).message


@pytest.mark.parametrize(
    ("kind", "spec", "words"),
    [
        ("EC2NodeClass", {"blockDeviceMappings": [{"ebs": {"volumeSize": "50Gi"}}]}, "disk: it needs"),
        ("NodePool", {"template": {"spec": {"taints": [{"key": "a", "effect": "NoSchedule"}]}}}, "has none"),
    ],
)
def test_the_proof_reads_patched_pools(tmp_path, kind, spec, words):
    call = f"patch_object(inherited, {kind!r}, 'm7i-*', {{'spec': {spec!r}}})"
    assert words in only(check(patched(tmp_path, call, "nodepools"))).message


@pytest.mark.parametrize(("instance_type", "words"), [("m7i.large", "On m7i.large"), ("m7i.huge", "is unknown")])
def test_the_proof_reads_a_patched_instance_type(tmp_path, instance_type, words):
    requirement = {"key": "node.kubernetes.io/instance-type", "operator": "In", "values": [instance_type]}
    spec = {"template": {"spec": {"requirements": [requirement]}}}
    call = f"patch_object(inherited, 'NodePool', 'm7i-*', {{'spec': {spec!r}}})"
    assert words in only(check(patched(tmp_path, call, "nodepools"))).message


@pytest.mark.parametrize("keys", [{"iam_role": ROLE}, {"warm_hours": [OFFICE_HOURS]}])
def test_a_module_that_yields_only_releases_cannot_drop_what_a_key_needs(tmp_path, keys):
    call = "[each.release for each in ctx.scale_sets(ctx.runners)]"
    assert (
        f"the objects that {only(keys)} of 'mine' needs" in only(check(patched(tmp_path / "a", call, **keys))).message
    )
    assert check(patched(tmp_path / "b", call)) == ()
