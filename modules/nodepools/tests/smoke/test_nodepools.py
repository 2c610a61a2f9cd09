import pytest

from osdc_generators import names
from osdc_smoke import assert_deployed, assert_nothing_stale, is_ready, live_objects, retry_with_backoff, run_kubectl


def test_is_deployed(component, all_helm_releases):
    assert_deployed(component, all_helm_releases)


def test_no_pool_has_outlived_its_definition(component):
    assert_nothing_stale(component, "nodepools.karpenter.sh", "ec2nodeclasses.karpenter.k8s.aws")


def test_no_node_is_stranded_behind_a_startup_taint():
    def gated():
        nodes = run_kubectl(["get", "nodes"])["items"]
        taints = [(node["metadata"]["name"], each["key"]) for node in nodes for each in node["spec"].get("taints", ())]
        return {(node, key) for node, key in taints if key.startswith(names.STARTUP_TAINT_PREFIX)}

    # Nodes that start meanwhile are not counted, or a busy cluster would never pass.
    waiting = gated()

    def check():
        assert not waiting

    retry_with_backoff(check, lambda: waiting.intersection_update(gated()))


@pytest.mark.needs("containers")
def test_karpenter_accepts_every_pool(component):
    def check():
        for item in live_objects(component.objects):
            assert is_ready(item), f"{item['kind']} {item['metadata']['name']} is not ready: {item.get('status')}"

    retry_with_backoff(check)
