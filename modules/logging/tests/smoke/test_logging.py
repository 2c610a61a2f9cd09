import json
from dataclasses import replace

import pytest

from osdc_generators import Objects, kube
from osdc_smoke import (
    assert_deployed,
    assert_logs_fresh_in_loki,
    assert_objects_live,
    fetch_grafana_cloud_credentials,
    loki_read_url,
    run_kubectl,
)


@pytest.fixture
def namespace(cluster):
    """Of a cluster where Alloy should be running."""
    namespace = cluster.logging.namespace
    lookup = ["get", "secret", "grafana-cloud-credentials", "--ignore-not-found", "--output=name"]
    if not run_kubectl(lookup, namespace, json_output=False):
        pytest.skip(f"NO LOGS ARE SENT: Secret {namespace}/grafana-cloud-credentials does not exist")
    return namespace


def test_is_deployed(component):
    assert_objects_live(component.objects)


def test_both_collectors_are_ready(component, namespace, all_helm_releases):
    workloads = [
        kube.manifest("apps/v1", "DaemonSet", "alloy-logging", namespace),
        kube.manifest("apps/v1", "Deployment", "alloy-events", namespace),
    ]
    assert_deployed(replace(component, steps=[*component.releases, Objects(workloads)]), all_helm_releases)


def test_the_collectors_may_read_events_and_no_secret(namespace):
    def may_list(account, resource):
        attributes = {"verb": "list", "resource": resource}
        spec = {"user": f"system:serviceaccount:{namespace}:{account}", "resourceAttributes": attributes}
        review = {"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "spec": spec}
        answer = run_kubectl(["create", "--validate=false", "--filename=-"], stdin=json.dumps(review))
        return answer["status"]["allowed"]

    assert may_list("alloy-events", "events")
    assert not may_list("alloy-events", "secrets")
    assert not may_list("alloy-logging", "secrets")


@pytest.mark.needs("containers")
@pytest.mark.parametrize("matcher", ['unit="kubelet.service"', 'kind=~".+"'], ids=["journal", "events"])
def test_logs_arrive_in_loki(cluster, namespace, matcher):
    credentials = fetch_grafana_cloud_credentials(namespace, "loki-username", "loki-api-key-read")
    if not credentials:
        pytest.skip(f"Secret {namespace}/grafana-cloud-credentials has no loki-api-key-read")
    url, query = (
        loki_read_url(cluster.logging.grafana_cloud_loki_url),
        f'{{cluster="{cluster.cluster_name}", {matcher}}}',
    )
    # An idle cluster has little to say.
    assert_logs_fresh_in_loki(url, query, *credentials, max_staleness=3600)
