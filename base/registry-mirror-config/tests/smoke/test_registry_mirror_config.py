from osdc_smoke import assert_daemonset_healthy, assert_deployed


def test_is_deployed(component, all_helm_releases):
    assert_deployed(component, all_helm_releases)


def test_it_runs_on_the_nodes(all_daemonsets, all_nodes):
    assert_daemonset_healthy(all_daemonsets, all_nodes, "kube-system", "registry-mirror-config")
