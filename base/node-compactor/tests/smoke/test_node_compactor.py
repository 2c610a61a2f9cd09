from osdc_smoke import account_may, assert_deployed


def test_is_deployed(component, all_helm_releases):
    # Its end-to-end suite changes the settings, and may be running.
    assert_deployed(component, all_helm_releases, ignore=["env"])


def test_it_may_taint_nodes_but_never_remove_a_pod():
    assert account_may("node-compactor", "kube-system", "patch", "nodes")
    assert not account_may("node-compactor", "kube-system", "delete", "pods")
