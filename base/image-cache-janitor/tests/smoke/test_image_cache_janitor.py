from osdc_generators import names
from osdc_smoke import assert_daemonset_healthy, assert_deployed


def test_is_deployed(component, all_helm_releases):
    # Its end-to-end suite changes the settings, and may be running.
    assert_deployed(component, all_helm_releases, ignore=["env"])


def test_it_runs_on_shared_runner_and_builder_nodes(all_daemonsets, all_nodes):
    nodes = {names.WORKLOAD_LABEL: [names.RUNNER_WORKLOAD, names.BUILDKIT_WORKLOAD]}
    shared = [each for each in all_nodes["items"] if names.SINGLE_USE_LABEL not in each["metadata"].get("labels", {})]
    assert_daemonset_healthy(
        all_daemonsets, {"items": shared}, "kube-system", "image-cache-janitor", node_selector=nodes
    )
