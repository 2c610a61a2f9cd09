import json

from osdc_generators import kube, names
from osdc_smoke import assert_deployed, assert_objects_live, run_kubectl


def test_is_deployed(component, all_helm_releases):
    assert_deployed(component, all_helm_releases)


def test_controller_is_ready():
    name = f"{names.ARC_RELEASE}-gha-rs-controller"
    assert_objects_live([kube.manifest("apps/v1", "Deployment", name, names.ARC_NAMESPACE)])


def test_runners_may_start_pods_and_jobs_may_not():
    def may_create_pods(account):
        attributes = {"namespace": names.RUNNER_NAMESPACE, "verb": "create", "resource": "pods"}
        spec = {"user": f"system:serviceaccount:{names.RUNNER_NAMESPACE}:{account}", "resourceAttributes": attributes}
        review = {"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "spec": spec}
        return run_kubectl(["create", "--validate=false", "--filename=-"], stdin=json.dumps(review))["status"][
            "allowed"
        ]

    assert may_create_pods(names.RUNNER_IDENTITY)
    assert not may_create_pods(names.JOB_IDENTITY)
