"""Settings of the base, the fleets and the optional modules that would fail or do nothing, each beside a sound one."""

import pytest

from osdc_config import Workspace
from osdc_generators import check
from support import clusters, consumer, only, write

ACCOUNT, OTHER = "123456789012", "210987654321"
NETWORK = {"vpc_id": "vpc-0123456789abcdef0", "private_subnet_ids": ["subnet-01234567", "subnet-89abcdef"]}
PRODUCTION = {"ci": {"stage": "production"}}
METRICS, LOGS = "https://a.example/api/v1/write", "https://a.example/loki/api/v1/push"
CLOUD = "https://a.example/api/prom/push"
PYPI = {
    "index_host": "a.example",
    "files_host": "b.example",
    "bucket": "acme-wheels",
    "cuda_versions": [],
    "python_versions": ["3.13"],
}


def role(account, partition="aws"):
    return f"arn:{partition}:iam::{account}:role/ci"


def boundary(account, partition="aws"):
    return base(permissions_boundary=f"arn:{partition}:iam::{account}:policy/boundary")


def base(**keys):
    return {"base": keys}


def module(name, *before, **keys):
    return {"modules": ["karpenter", *before, name], name.replace("-", "_"): keys}


def pool(karpenter=None, **keys):
    """A fleet of one pool, under a Kubernetes that every Karpenter here supports."""
    entry = {"type": "m7i.8xlarge", "weight": 1, "node_disk_size": 800, **keys}
    return {
        "modules": ["karpenter", "nodepools"],
        "files": {"modules/nodepools/defs/a.yaml": {"fleet": {"name": "a", "arch": "amd64", "instances": [entry]}}},
        **(base(eks_version="1.32") | {"karpenter": {"chart_version": karpenter}} if karpenter else {}),
    }


def legacy(**keys):
    return pool() | {"files": {"modules/nodepools/defs/a.yaml": {"nodepool": LEGACY | keys}}}


LEGACY = {"name": "a", "instance_type": "m7i.8xlarge"}
OURS = {"aws_account_id": ACCOUNT}
ROLE_LABEL = {"extra_labels": {"node-role.kubernetes.io/ci": "a"}}
RESERVED = {"capacity_type": "reserved", "capacity_reservation_ids": ["cr-1"]}
SCALING = {"autoscaling": {"enabled": True}}
ON_BASE_NODES = {"instance_type": "", "nginx": {"cpu": 1, "memory_gi": 1}}
PAIRS = {
    "error wrong-account": [
        (OURS | boundary(OTHER), OURS | boundary("aws"), "aws_account_id puts the cluster in account 123456789012"),
        (OURS | {"ci": {"deploy_role": role(OTHER)}}, OURS | {"ci": {"deploy_role": role(ACCOUNT)}}, "ci.deploy_role"),
        (
            {"ci": {"deploy_role": role(ACCOUNT), "plan_role": role(OTHER)}},
            {"ci": {"deploy_role": role(OTHER), "plan_role": role(OTHER)}} | boundary("aws"),
            "ci.deploy_role puts the cluster",
        ),
    ],
    "error wrong-partition": [(boundary(ACCOUNT, "aws-cn"), boundary(ACCOUNT), "is in the partition aws")],
    "error conflicting-values": [
        (pool("1.8.6", **ROLE_LABEL), pool("1.9.0", **ROLE_LABEL), "Karpenter 1.8.6 refuses the label"),
        (
            pool("1.8.6", extra_labels={"a.k8s.io/b": "c"}),
            pool("1.8.6", extra_labels={"node-restriction.kubernetes.io/b": "c"}),
            "a.k8s.io/b",
        ),
        (pool("1.2.0", **RESERVED), pool("1.2.0"), "knows no reservations"),
    ],
    "warning conflicting-values": [(pool("1.5.0", **RESERVED), pool("1.6.0", **RESERVED), "feature gate")],
    "error invalid-value": [
        (
            pool(extra_labels={"topology.kubernetes.io/zone": "us-west-2a"}),
            pool(extra_labels={"topology.kubernetes.io/zone": "us-east-2a"}),
            "none is launched",
        ),
        (
            pool(extra_labels={"beta.kubernetes.io/arch": "arm64"}),
            pool(extra_labels={"beta.kubernetes.io/arch": "amd64"}),
            "none is launched",
        ),
    ],
    "warning ignored-setting": [
        (base(**NETWORK, vpc_cidr="10.9.0.0/16"), base(vpc_cidr="10.9.0.0/16"), "an existing network"),
        (base(**NETWORK, single_nat_gateway=True), base(**NETWORK, nat_secondary_ip_count=0), "an existing network"),
        (
            base(endpoint_access="private", public_access_cidrs=["52.1.0.0/16"]),
            base(public_access_cidrs=["52.1.0.0/16"]),
            "endpoint_access is private",
        ),
        (base(project_tag="a") | {"tags": {"project": "b"}}, base(project_tag="a"), "tags has a Project"),
        ({"state": {"bucket_prefix": "a-"}, "state_bucket": "abc"}, {"state": {"bucket_prefix": "a-"}}, "state_bucket"),
        (
            pool(topology_manager_policy="none", topology_manager_scope="pod"),
            pool(topology_manager_scope="pod"),
            "the policy none",
        ),
        (legacy(node_disk_size=500, disk_size=50), legacy(disk_size=50), "beside node_disk_size"),
        (
            module("buildkit", "keda", amd64_replicas=2, **SCALING),
            module("buildkit", "keda", amd64_replicas=2),
            "autoscaling is enabled",
        ),
        (
            module("buildkit", autoscaling={"amd64_max": 9}),
            module("buildkit", autoscaling={"amd64_max": 9, "enabled": False}),
            "it is not enabled",
        ),
        (
            module("logging", grafana_cloud_loki_url=LOGS, tenant="a"),
            module("logging", loki_url=LOGS, tenant="a"),
            "loki_url is not set",
        ),
        (
            module("monitoring", grafana_cloud_url=CLOUD, ruler_url="https://a.example"),
            module("monitoring", remote_write_url=METRICS, ruler_url="https://a.example"),
            "remote_write_url is not set",
        ),
        (
            module("monitoring", remote_write_url=METRICS, grafana_cloud_read_url="https://a.example"),
            module("monitoring", grafana_cloud_url=CLOUD, grafana_cloud_read_url="https://a.example"),
            "metrics go to remote_write_url",
        ),
        (
            module("pypi-cache", **PYPI, server={"cpu": 1}),
            module("pypi-cache", **PYPI, **ON_BASE_NODES, server={"cpu": "100m"}),
            "nodes of its own",
        ),
    ],
    "warning overlapping-ranges": [
        (base(private_access_cidrs=["10.0.8.0/24"]), base(private_access_cidrs=["10.0.0.0/8"]), "a part of vpc_cidr"),
        (
            module("logging", loki_url="http://172.20.1.1:3100/push") | base(ip_family="ipv4"),
            module("logging", loki_url="http://172.21.1.1:3100/push") | base(ip_family="ipv4"),
            "loki_url names 172.20.1.1",
        ),
    ],
    "warning shared-failure": [
        (PRODUCTION | base(single_nat_gateway=True), base(single_nat_gateway=True), "an outage of one zone"),
        (
            PRODUCTION | base(base_node_max_unavailable_percentage=100),
            PRODUCTION | base(base_node_max_unavailable_percentage=50),
            "all base nodes at once",
        ),
        (
            module("zombie-cleanup", "arc", busy_max_age_hours=5, running_max_age_hours=1),
            module("zombie-cleanup", "arc", busy_max_age_hours=6, running_max_age_hours=1),
            "ends every job",
        ),
    ],
    "warning unusual-url": [
        (module("logging", loki_url=METRICS), module("logging", loki_url=LOGS), "another kind of server"),
        (module("monitoring", remote_write_url=LOGS), module("monitoring", remote_write_url=CLOUD), "another kind"),
        (
            module("monitoring", remote_write_url="https://a.example/api/v1/query"),
            module("monitoring", remote_write_url="https://a.example/api/v1/push"),
            "a query",
        ),
        (
            module("monitoring", remote_write_url=METRICS, ruler_url=METRICS),
            module("monitoring", remote_write_url=METRICS, ruler_url="https://a.example/mimir"),
            "only Mimir's address",
        ),
        (
            module("zombie-cleanup", "arc", pushgateway_url="http://a.example/metrics"),
            module("zombie-cleanup", "arc", pushgateway_url="http://metrics.example"),
            "adds /metrics",
        ),
        (
            module("harbor-cache-recovery", harbor_url="http://a.example/api/v2.0"),
            module("harbor-cache-recovery", harbor_url="http://a.example/"),
            "only Harbor's address",
        ),
    ],
    "error unfit-image": [
        (module("hf-cache", rclone_image="alpine:3"), module("hf-cache", rclone_image="rclone/rclone:1"), "rclone"),
        (
            module("hf-cache", taint_remover_image="python:3-alpine"),
            module("hf-cache", taint_remover_image="python:3-slim"),
            "bash or Python",
        ),
        (
            module("pypi-cache", **PYPI, nginx_image="nginxinc/nginx-unprivileged:1.27-alpine-slim"),
            module("pypi-cache", **PYPI, nginx_image="nginxinc/nginx-unprivileged:1.27-alpine"),
            "lack njs",
        ),
        (module("pypi-cache", **PYPI, image="python:3"), module("pypi-cache", **PYPI, image="a/b"), "pypiserver"),
    ],
}


def found(root, settings):
    return check(consumer(root, defaults={"base_node_instance_type": "m7i.4xlarge"}, **settings))


@pytest.mark.parametrize(
    ("expected", "wrong", "sound", "words"), [(key, *pair) for key, pairs in PAIRS.items() for pair in pairs]
)
def test_a_setting_that_fails_or_does_nothing_is_found(tmp_path, expected, wrong, sound, words):
    finding = only(found(tmp_path / "wrong", wrong))
    assert f"{finding.severity} {finding.code}" == expected, finding
    assert words in str(finding)
    assert finding.hint
    assert finding.position.line
    assert found(tmp_path / "sound", sound) == ()


def two_clusters(root, defaults, **demo):
    content = clusters(defaults, **demo)
    content["clusters"]["other"] = {"region": "us-east-2", "cluster_name": "other"}
    return Workspace(write(root, {"clusters.yaml": content}))


def test_a_default_that_another_cluster_reads_is_not_called_ignored(tmp_path):
    assert check(two_clusters(tmp_path / "two", {"vpc_cidr": "10.9.0.0/16"}, **base(**NETWORK))) == ()
    alone = consumer(tmp_path / "one", defaults={"vpc_cidr": "10.9.0.0/16"}, **base(**NETWORK))
    assert only(check(alone)).code == "ignored-setting"


def test_a_cluster_that_only_inherits_another_accounts_role_can_still_be_deployed(tmp_path):
    finding = only(check(two_clusters(tmp_path, {"ci": {"deploy_role": role(OTHER)}}, **OURS)))
    assert (finding.severity, finding.code, finding.clusters) == ("warning", "wrong-account", ("demo",))
