import pytest

from osdc_generators import kube, names
from osdc_smoke import retry_with_backoff, run_kubectl


def test_cluster_is_active_on_ipv6_at_the_configured_version(aws, cluster):
    live = aws("eks").describe_cluster(name=cluster.cluster_name)["cluster"]
    assert (live["status"], live["version"]) == ("ACTIVE", cluster.base.eks_version)
    assert live["kubernetesNetworkConfig"]["ipFamily"] == "ipv6"
    assert live["identity"]["oidc"]["issuer"].startswith("https://")


@pytest.mark.parametrize("addon", ["vpc-cni", "coredns", "kube-proxy", "aws-ebs-csi-driver"])
def test_addon_has_not_failed(aws, cluster, addon):
    live = aws("eks").describe_addon(clusterName=cluster.cluster_name, addonName=addon)["addon"]
    assert not live["status"].endswith("FAILED")


def test_base_nodes_are_ready_and_tainted(cluster):
    def check():
        nodes = run_kubectl(["get", "nodes", f"--selector=role={names.BASE_ROLE}"])["items"]
        conditions = [condition for node in nodes for condition in node["status"]["conditions"]]
        assert (
            sum((each["type"], each["status"]) == ("Ready", "True") for each in conditions)
            >= cluster.base.base_node_count
        )
        assert all(kube.taint(names.BASE_TAINT) in node["spec"]["taints"] for node in nodes)

    retry_with_backoff(check)


@pytest.mark.needs("containers")
def test_coredns_runs_the_configured_replicas(cluster):
    def check():
        coredns = run_kubectl(["get", "deployment", "coredns"], "kube-system")
        assert coredns["status"].get("readyReplicas") == cluster.coredns.replicas

    retry_with_backoff(check)
