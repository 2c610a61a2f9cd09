from osdc_smoke import assert_deployed


def test_is_deployed(component, all_helm_releases):
    assert_deployed(component, all_helm_releases)
