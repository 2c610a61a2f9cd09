import pytest

from osdc_generators import render
from support import consumer, findings, named, only, variables


def workspace(root, **settings):
    return consumer(root, modules=["karpenter", "arc", "zombie-cleanup"], zombie_cleanup=settings)


@pytest.mark.parametrize("settings", [{"busy_max_age_hours": 23}, {"running_max_age_hours": 49}])
def test_a_busy_limit_under_the_idle_one_is_refused_where_it_is_written(tmp_path, settings):
    finding = only(findings(render, workspace(tmp_path, **settings), "demo"))
    assert "is below running_max_age_hours" in finding.message
    assert only(settings) in (tmp_path / "clusters.yaml").read_text().splitlines()[finding.position.line - 1]


@pytest.mark.parametrize("url", [None, "http://gateway.example.com"])
def test_without_monitoring_metrics_go_only_where_they_are_told_to(tmp_path, url):
    settings = {"busy_max_age_hours": 24, "dry_run": True} | ({"pushgateway_url": url} if url else {})
    objects = render(workspace(tmp_path, **settings), "demo").component("zombie-cleanup").objects
    pod = named(objects, "CronJob", "zombie-cleanup")["spec"]["jobTemplate"]["spec"]["template"]["spec"]
    given = variables(only(pod["containers"]))
    assert (given["PUSHGATEWAY_URL"], given["BUSY_MAX_AGE_HOURS"], given["DRY_RUN"]) == (url or "", "24", "true")
