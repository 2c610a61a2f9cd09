import pytest

from osdc_generators import names
from osdc_smoke import assert_deployed, retry_with_backoff, run_kubectl


def test_is_deployed(component, all_helm_releases):
    assert_deployed(component, all_helm_releases)


def test_scale_sets_offer_their_configured_capacity(component):
    live = run_kubectl(["get", "autoscalingrunnersets"], names.RUNNER_NAMESPACE)["items"]
    offered = {each["spec"]["runnerScaleSetName"]: each["spec"].get("maxRunners") for each in live}
    configured = {each.values["runnerScaleSetName"]: each.values.get("maxRunners") for each in component.releases}
    assert configured.items() <= offered.items()


@pytest.mark.needs("containers", "github")
def test_every_scale_set_has_a_running_listener(component):
    def check():
        selector = "--selector=app.kubernetes.io/component=runner-scale-set-listener"
        pods = run_kubectl(["get", "pods", selector, "--field-selector=status.phase=Running"], names.ARC_NAMESPACE)
        listening = {pod["metadata"]["labels"]["actions.github.com/scale-set-name"] for pod in pods["items"]}
        assert {release.values["runnerScaleSetName"].replace("_", "-") for release in component.releases} <= listening

    retry_with_backoff(check)
