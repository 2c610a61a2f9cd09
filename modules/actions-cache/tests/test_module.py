"""What the module renders, and its rules."""

import pytest

from osdc_deploy import reach
from osdc_generators import check, deployer_policy, render
from support import GITHUB, consumer, only, variables
from support.iam import Request, allows

MODULES = ["karpenter", "arc", "actions-cache", "nodepools", "arc-runners"]


def cluster(root, **settings):
    return consumer(root, **{"modules": MODULES, "arc-runners": GITHUB, **settings})


def test_the_settings_reach_the_service_and_the_sweep(tmp_path):
    block = {"bucket_name": "ours", "unused_days": 3, "max_entry_size": "500Mi", "max_repository_size": "1Gi"}
    component = render(cluster(tmp_path, actions_cache=block), "demo").component("actions-cache")
    deployment = component.object("Deployment", "actions-cache")["spec"]
    job = component.object("CronJob", "actions-cache-sweep")["spec"]["jobTemplate"]["spec"]
    service, sweep = (variables(only(each["template"]["spec"]["containers"])) for each in (deployment, job))
    assert deployment["replicas"] == 2
    assert service["BUCKET"] == sweep["BUCKET"] == "ours"
    assert service["MAX_ENTRY_BYTES"] == "524288000"
    assert sweep["UNUSED_DAYS"] == "3"
    assert service["MAX_REPOSITORY_BYTES"] == sweep["MAX_REPOSITORY_BYTES"] == "1073741824"
    assert service["MAX_BYTES"] == sweep["MAX_BYTES"] == "1099511627776"


def test_jobs_reach_the_service_and_have_no_role(tmp_path):
    runner = only(reach(cluster(tmp_path), "demo", "linux-x64-small").to_dict()["runners"])
    assert "actions-cache" in str(runner["services"])
    assert runner["role"] is None


def test_the_deployer_manages_the_bucket_but_cannot_read_an_entry(tmp_path):
    policy, bucket = deployer_policy(cluster(tmp_path), "demo"), "arn:aws:s3:::acme-ci-actions-cache"
    assert allows(policy.documents, Request("s3:PutLifecycleConfiguration", bucket))
    assert allows(policy.documents, Request("iam:CreateRole", "arn:aws:iam::1:role/acme-ci-actions-cache-sweep"))
    assert not allows(policy.documents, Request("s3:GetObject", f"{bucket}/v1/blobs/a"))


LONG_NAME = {"state_bucket": "state", "harbor": {"bucket_name": "harbor"}, "cluster_name": "a" * 50}


@pytest.mark.parametrize(
    ("refused", "says", "accepted"),
    [
        (
            {"actions_cache": {"max_repository_size": "9Gi"}},
            "so it would not be kept",
            {"actions_cache": {"max_repository_size": "10Gi"}},
        ),
        ({"actions_cache": {"max_size": "99Gi"}}, "the whole cache only", {"actions_cache": {"max_size": "100Gi"}}),
        ({"actions_cache": {"max_entry_size": "10"}}, "a size such as", {"actions_cache": {"max_entry_size": "10Mi"}}),
        (LONG_NAME, "-actions-cache' is no valid bucket name", LONG_NAME | {"actions_cache": {"bucket_name": "ours"}}),
        (
            {"arc-runners": GITHUB | {"github_config_url": "https://git.example.com/acme"}},
            "those from git.example.com keep their own cache",
            {},
        ),
        ({"arc": {"hooks_source": "runner-image"}}, "keep GitHub's cache", {"arc": {"hooks_source": "osdc"}}),
        (
            {"base": {"ip_family": "ipv4"}},
            "paid for at the NAT gateway, on its way to S3",
            {"base": {"ip_family": "ipv4", "s3_endpoint": True}},
        ),
    ],
    ids=["sizes", "whole", "size", "bucket", "server", "hooks", "nat"],
)
def test_each_rule_finds_its_mistake_and_not_the_nearest_right_setting(tmp_path, refused, says, accepted):
    assert says in "\n".join(map(str, check(cluster(tmp_path / "refused", **refused))))
    assert says not in "\n".join(map(str, check(cluster(tmp_path / "accepted", **accepted))))
