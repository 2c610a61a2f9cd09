import pytest

from osdc_smoke import assert_deployed, run_kubectl


def test_is_deployed(component, all_helm_releases):
    assert_deployed(component, all_helm_releases)


@pytest.mark.needs("containers")
def test_a_replica_leads():
    assert run_kubectl(["get", "lease", "bin-pack-scheduler"], "kube-system")["spec"]["holderIdentity"]
