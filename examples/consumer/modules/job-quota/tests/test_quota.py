import pytest

from osdc_config import ConfigError


def test_the_clusters_value_wins_over_the_default(render_module):
    assert render_module("job-quota").object("ResourceQuota", "jobs")["spec"]["hard"] == {"pods": "200"}


def test_half_a_job_is_refused(render_module):
    with pytest.raises(ConfigError, match="odd-quota"):
        render_module("job-quota", {"job-quota": {"max_pods": 7}})


def test_the_api_server_takes_it(deploy_module):
    deployed = deploy_module("job-quota", {"job-quota": {"max_pods": 8}})
    assert deployed.kube.get("v1", "ResourceQuota", "jobs", "arc-runners")["spec"]["hard"] == {"pods": "8"}
