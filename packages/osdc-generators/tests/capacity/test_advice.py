import pytest

from osdc_config import Workspace
from osdc_generators import render
from osdc_generators.capacity import Prices, advise, model_cluster
from support import needs_shared, only, write
from support.capacity import definition, fleet, modelled, workspace
from support.pytorch import copy_pytorch

AWKWARD = (
    fleet("c7a", {"type": "c7a.4xlarge"}, release=[{"type": "c7a.4xlarge", "weight": 9, "node_disk_size": 300}])
    | fleet("m6id", {"type": "m6id.4xlarge", "has_nvme": True, "extra_labels": {"osdc.io/runner-class": "perf"}})
    | fleet("g5", {"type": "g5.48xlarge", "has_nvme": True}, gpu=True, exclude_regions=["us-west-1"])
    | definition("half-empty", "c7a.4xlarge", 8, "16Gi")
    | definition("release", "c7a.4xlarge", 8, "16Gi", runner_class="release")
    | definition("nvme", "m6id.4xlarge", 8, "16Gi", runner_class="perf")
    | definition("gpu", "g5.48xlarge", 28, "113Gi", gpu=1)
)


def take(root, suggestions):
    """Edit the definitions as the suggestions say."""
    runners = {
        each.name: each
        for each in render(Workspace(root), cluster_of(root)).blueprint.definitions.runners["arc-runners"]
    }
    for each in suggestions:
        runner = runners[each.runner]
        write(root, {runner.position().file: {"runner": runner.model_dump(exclude_unset=True) | each.runner_changes}})
        if each.fleet:
            write(root, {f"modules/nodepools/defs/{each.fleet['name']}.yaml": {"fleet": each.fleet}})


def cluster_of(root):
    return "demo" if "demo" in Workspace(root).cluster_ids else "meta-prod-aws-ue2"


def assert_every_suggestion_holds(make):
    """Each round takes one suggestion of every runner."""
    root = make("original")
    original = render(Workspace(root), cluster_of(root))
    remaining = advise(model_cluster(original)).suggestions
    assert {each.kind for each in remaining} == {"instance", "size"}
    while remaining:
        taken = list({each.runner: each for each in remaining}.values())
        remaining = [each for each in remaining if each not in taken]
        root = make(str(len(remaining)))
        take(root, taken)
        rendering = render(Workspace(root), cluster_of(root))
        assert {each.code for each in rendering.warnings} <= {each.code for each in original.warnings}
        jobs = {runner.name: runner.job for runner in model_cluster(rendering).runners}
        for each in taken:
            job = jobs[each.runner]
            assert Prices.load().of(job.pools[0].instance.name) / job.per_node == each.usd_per_hour


def test_every_suggestion_passes_check_and_saves_what_it_says(tmp_path):
    assert_every_suggestion_holds(lambda name: workspace(tmp_path / name, AWKWARD).root)


@needs_shared
def test_every_suggestion_for_pytorch_does_too(tmp_path):
    assert_every_suggestion_holds(lambda name: copy_pytorch(tmp_path / name))


def test_the_nearest_size_fits_one_more_and_other_types_are_compatible(tmp_path):
    advice = advise(modelled(tmp_path, AWKWARD))
    size = only(each for each in advice.suggestions if (each.runner, each.kind) == ("half-empty", "size"))
    assert (size.change, size.pods_per_node, size.saving_percent) == ("vcpu 8 to 6, memory 16Gi to 12Gi", 2, 50)
    families = {
        "half-empty": ("c7a.", "c8a."),
        "release": ("c7a.", "c8a."),
        "nvme": ("c6id.", "c8id."),
        "gpu": ("g5.",),
    }
    types = [each for each in advice.suggestions if each.kind == "instance"]
    assert {each.runner for each in types} == families.keys()
    assert all(each.runner_changes["instance_type"].startswith(families[each.runner]) for each in types)


@pytest.mark.parametrize(
    ("entry", "vcpu", "memory"),
    [
        ({"type": "c7a.4xlarge", "topology_manager_policy": "single-numa-node"}, 12, "20Gi"),
        ({"type": "c7a.4xlarge", "ami_selector_tags": {"Name": "tuned"}}, 12, "20Gi"),
        ({"type": "c7a.metal-48xl"}, 100, "200Gi"),
    ],
)
def test_hardware_that_was_chosen_on_purpose_is_left_alone(tmp_path, entry, vcpu, memory):
    advice = advise(modelled(tmp_path, fleet("c7a", entry) | definition("a", entry["type"], vcpu, memory)))
    assert str(advice) == "No other instance type or nearby size saves 2% for any runner."
