from osdc_generators import names
from osdc_smoke import account_may, assert_deployed


def test_is_deployed(component, all_helm_releases):
    assert_deployed(component, all_helm_releases)


def test_it_may_delete_pods_among_the_runners_and_nowhere_else():
    account = "zombie-cleanup", names.RUNNER_NAMESPACE
    assert account_may(*account, "delete", "pods", within=names.RUNNER_NAMESPACE)
    assert account_may(*account, "list", "ephemeralrunners.actions.github.com", within=names.RUNNER_NAMESPACE)
    assert not account_may(*account, "delete", "pods", within=names.ARC_NAMESPACE)
