from osdc_generators import kube
from osdc_smoke import assert_deployed, assert_objects_live


def test_is_deployed(component, all_helm_releases):
    assert_deployed(component, all_helm_releases)


def test_operator_is_ready():
    assert_objects_live([kube.manifest("apps/v1", "Deployment", "keda-operator", "keda")])
