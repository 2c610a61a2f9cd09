from osdc_generators import EcrMirror, kube, names
from osdc_smoke import assert_deployed, assert_objects_live, live_objects, retry_with_backoff, run_kubectl


def test_is_deployed(component, all_helm_releases):
    assert_deployed(component, all_helm_releases)


def test_its_images_are_mirrored(aws, component):
    repositories = [copy.repository for step in component.steps if isinstance(step, EcrMirror) for copy in step.copies]
    assert len(aws("ecr").describe_repositories(repositoryNames=repositories)["repositories"]) == 9


def test_every_part_runs_and_has_its_passwords():
    secrets = names.HARBOR_ADMIN_SECRET, "harbor-db-password"
    assert_objects_live([kube.manifest("v1", "Secret", name, names.HARBOR_NAMESPACE) for name in secrets])

    def check():
        pods = run_kubectl(
            ["get", "pods", "--selector=app=harbor", "--field-selector=status.phase=Running"], names.HARBOR_NAMESPACE
        )
        running = {pod["metadata"]["labels"]["component"] for pod in pods["items"]}
        assert {"core", "registry", "jobservice", "portal", "nginx", "redis", "database"} <= running

    retry_with_backoff(check)


def test_each_budget_covers_its_replicas_and_allows_a_drain(cluster, component):
    def check():
        for budget in live_objects([item for item in component.objects if item["kind"] == "PodDisruptionBudget"]):
            part = budget["spec"]["selector"]["matchLabels"]["component"]
            assert budget["status"]["expectedPods"] == getattr(cluster.harbor, f"{part}_replicas")
            assert budget["status"]["disruptionsAllowed"] > 0

    retry_with_backoff(check)
