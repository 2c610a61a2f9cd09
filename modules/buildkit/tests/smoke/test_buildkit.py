from osdc_smoke import assert_deployed, assert_nothing_stale


def test_is_deployed(component, all_helm_releases):
    assert_deployed(component, all_helm_releases)


def test_no_pool_has_outlived_its_instance_type(component):
    assert_nothing_stale(component, "nodepools.karpenter.sh", "ec2nodeclasses.karpenter.k8s.aws")
