"""What `isolation`, `seccomp` and `max_processes` render, prove and cost."""

import pytest

from osdc_generators import check, names, render
from osdc_generators._internal import prove
from support import named, only
from support.runners import DOCKER, runner, with_runners

ALONE = runner(name="alone", mode="direct", isolation="node")


def rendered(root, *runners, **settings):
    return render(with_runners(root, *runners, **settings), "demo")


def pod_of(rendering, name):
    return rendering.runner_pods[name].job.spec


def pools_of(rendering, name):
    return {fit.node.pool.name: fit.pods for fit in prove(rendering, rendering.runners_by_name[name]).job}


def node_class(rendering, name):
    return named(rendering.component("nodepools").objects, "EC2NodeClass", name)["spec"]


def test_a_docker_job_has_a_node_to_itself_unless_its_runner_says_pod(tmp_path):
    rendering = rendered(tmp_path, runner(name="a", **DOCKER), runner(name="b", isolation="pod", **DOCKER))
    assert pools_of(rendering, "a") == {"root-8xlarge-single": 1}
    assert pools_of(rendering, "b") == {"root-8xlarge": 6}


def test_one_fleet_serves_both_kinds_of_runner_from_different_pools(tmp_path):
    rendering = rendered(tmp_path, ALONE, runner(name="shared"))
    assert pools_of(rendering, "alone") == {"m7i-8xlarge-single": 1, "m7i-16xlarge-single": 1}
    assert pools_of(rendering, "shared").keys() == {"m7i-8xlarge", "m7i-16xlarge"}
    assert node_class(rendering, "m7i-8xlarge-single")["role"] == "acme-ci-single-use-node"
    assert node_class(rendering, "m7i-8xlarge")["role"] == "acme-ci-node-role"


def test_no_node_lists_its_images_where_a_job_may_be_root_on_another(tmp_path):
    with_one, without = rendered(tmp_path / "with", ALONE), rendered(tmp_path / "without", runner())
    for pool in ("m7i-8xlarge-single", "m7i-8xlarge", "g6-4xlarge"):
        assert "nodeStatusMaxImages: 0" in node_class(with_one, pool)["userData"]
    assert "nodeStatusMaxImages" not in node_class(without, "m7i-8xlarge")["userData"]


def test_karpenter_removes_a_used_node_at_once_and_the_compactor_leaves_it_alone(tmp_path):
    pool = named(rendered(tmp_path, ALONE).component("nodepools").objects, "NodePool", "m7i-8xlarge-single")
    expected = {"consolidationPolicy": "WhenEmpty", "consolidateAfter": "10s", "budgets": [{"nodes": "100%"}]}
    assert pool["spec"]["disruption"] == expected
    assert names.COMPACTOR_LABEL not in pool["metadata"]["labels"]


def test_a_runner_can_have_more_processes_and_every_system_call(tmp_path):
    rendering = rendered(tmp_path, runner(name="usual"), ALONE | {"max_processes": 100_000, "seccomp": "unconfined"})
    assert pod_of(rendering, "usual")["securityContext"] == {"seccompProfile": {"type": "RuntimeDefault"}}
    assert "securityContext" not in pod_of(rendering, "alone")
    assert "podPidsLimit: 32768" in node_class(rendering, "m7i-8xlarge")["userData"]
    assert "podPidsLimit: 100000" in node_class(rendering, "m7i-8xlarge-single")["userData"]


def test_the_cluster_takes_access_entries_once_it_has_single_use_nodes(tmp_path):
    def variables(folder, *runners):
        return only(rendered(tmp_path / folder, *runners).component("eks").steps).variables

    assert variables("a", ALONE)["authentication_mode"] == "API_AND_CONFIG_MAP"
    assert "authentication_mode" not in variables("b", runner())


UNSELECTIVE = """
from osdc_generators import patch_release
def steps(ctx):
    changes = {"template": {"spec": {"tolerations": [{"key": key, "operator": "Exists"} for key in KEYS]}}}
    return patch_release(ctx.inherited(), "arc-mine", changes)
KEYS = "instance-type", "node-fleet", "osdc.io/single-use"
"""
PATCHED = {"modules/arc-runners/module.py": UNSELECTIVE, "modules/arc-runners/module.yaml": {"extends": "arc-runners"}}


@pytest.mark.parametrize(
    ("mine", "settings", "words"),
    [
        (runner(), {"access_config": {"authentication_mode": "CONFIG_MAP"}}, "cannot join in the mode CONFIG_MAP"),
        (runner(isolation="node"), {"arc": {"hooks_source": "runner-image"}}, "needs OSDC's own hooks"),
        (runner(isolation="node"), {"arc": {"chart_version": "0.14.1-jeanschmidt.18"}}, "placeholders"),
        (runner(mode="direct"), {"files": PATCHED}, "kept for 'isolation: node'"),
        (runner(), {"base": {"eks_version": "1.31"}}, "can read the spec of every pod"),
        (runner(max_processes=2048), {}, "can only raise"),
        (runner(max_processes=10), {}, "1024"),
        (runner(isolation="vm"), {}, "node"),
    ],
)
def test_check_names_what_cannot_hold(tmp_path, mine, settings, words):
    assert words in str(check(with_runners(tmp_path, ALONE, mine, **settings)))


def test_a_single_use_node_has_its_twins_daemons_but_the_janitor(tmp_path):
    monitoring = {"grafana_cloud_url": "https://metrics.example.com/api/prom/push"}
    rendering = rendered(
        tmp_path, ALONE | {"node_fleet": "g6", "gpu": 1}, modules=["monitoring"], monitoring=monitoring
    )
    daemons = {node.pool.name: {each.name for each in node.daemons} for node in rendering.nodes}
    assert daemons["g6-4xlarge-single"] == daemons["g6-4xlarge"] - {"image-cache-janitor"} | {
        "node-sealer",
        "pod-network",
    }
